/*
 * Wraps the pthread calls that can wait for another thread, and those that end such a wait. Each
 * returns what the C library returns. A lock is tried first, so that a free one writes nothing.
 */
#include <dlfcn.h>
#include <errno.h>
#include <pthread.h>

#include "hooks/waits/waiters.h"

#define EXPORT __attribute__((visibility("default")))

/* The mutex comes first: a failed look-up allocates, and an allocator may lock one. */
/* clang-format off */
#define REAL_FUNCTIONS(X) \
	X(mutex_lock) X(mutex_trylock) X(mutex_unlock) X(mutex_timedlock) X(mutex_clocklock) \
	X(rwlock_rdlock) X(rwlock_tryrdlock) X(rwlock_timedrdlock) X(rwlock_clockrdlock) \
	X(rwlock_wrlock) X(rwlock_trywrlock) X(rwlock_timedwrlock) X(rwlock_clockwrlock) \
	X(rwlock_unlock) X(cond_wait) X(cond_timedwait) X(cond_clockwait) X(cond_signal) \
	X(cond_broadcast) X(create) X(join) X(timedjoin_np) X(clockjoin_np)
/* clang-format on */

static struct {
/* NOLINTNEXTLINE(bugprone-macro-parentheses) */
#define DECLARE(name) __typeof__(pthread_##name) *_Atomic name;
	REAL_FUNCTIONS(DECLARE)
} real;

/* An older glibc's dlsym() gives the condition variables of before 2003. */
static void *find_newest(const char *name)
{
	void *function = dlsym(RTLD_NEXT, name);
	if (function && function == dlvsym(RTLD_NEXT, name, "GLIBC_2.2.5")) {
		void *newer = dlvsym(RTLD_NEXT, name, "GLIBC_2.3.2");
		return newer ? newer : function;
	}
	return function;
}

static void find_real(void)
{
	int saved_errno = errno;
#define FIND(name) real.name = dlsym(RTLD_NEXT, "pthread_" #name);
	REAL_FUNCTIONS(FIND)
	real.cond_wait = find_newest("pthread_cond_wait");
	real.cond_timedwait = find_newest("pthread_cond_timedwait");
	real.cond_signal = find_newest("pthread_cond_signal");
	real.cond_broadcast = find_newest("pthread_cond_broadcast");
	dlerror();
	errno = saved_errno;
}

/* Another library's constructor may call a wrapper before ours has run. */
#define REAL(name) (__builtin_expect(!real.name, 0) ? find_real() : (void)0, real.name)

static void cancel_wait(void *wait)
{
	st_wait_end(wait, false);
}

static int end_wait(const StWait *wait, int result)
{
	st_wait_end(wait, !result);
	return result;
}

/* Returns from the wrapper with the result of `call`, in which the thread may be cancelled. */
#define RETURN_AFTER_WAIT(cause, object, call) \
	do { \
		int result; \
		StWait wait = st_wait_begin(cause, (uintptr_t)(object), false); \
		pthread_cleanup_push(cancel_wait, &wait); \
		result = (call); \
		pthread_cleanup_pop(false); \
		return end_wait(&wait, result); \
	} while (0)

/* A bad deadline is an error even where the lock is free, so it must reach the C library. */
static bool is_valid(clockid_t clock, const struct timespec *deadline)
{
	return (clock == CLOCK_REALTIME || clock == CLOCK_MONOTONIC) &&
	       (!deadline || (deadline->tv_nsec >= 0 && deadline->tv_nsec < 1000000000));
}

static unsigned lock_word(pthread_mutex_t *mutex)
{
	return __atomic_load_n(&mutex->__data.__lock, __ATOMIC_RELAXED);
}

/*
 * Returns whether the mutex is contended; if not, it may have been `taken`. Trying one that is
 * robust or has a priority protocol is not quite the same as locking it, so those are only read.
 */
static bool is_contended(pthread_mutex_t *mutex, bool *taken)
{
	enum { ROBUST_OR_PRIORITY = 16 | 32 | 64, OWNER_MASK = 0x7ffff };
	if (mutex->__data.__kind & ROBUST_OR_PRIORITY) {
		*taken = false;
		return lock_word(mutex) & OWNER_MASK;
	}
	*taken = !REAL(mutex_trylock)(mutex);
	return !*taken;
}

#define LOCK_MUTEX(mutex, may_try, call) \
	do { \
		bool taken = false; \
		if (!(may_try) || !is_contended(mutex, &taken)) \
			return taken ? 0 : (call); \
		StWait wait = st_wait_begin(ST_WAIT_MUTEX, (uintptr_t)(mutex), false); \
		return end_wait(&wait, call); \
	} while (0)

#define LOCK_RWLOCK(lock, is_reader, may_try, call) \
	do { \
		if (!(may_try)) \
			return (call); \
		if (!((is_reader) ? REAL(rwlock_tryrdlock) : REAL(rwlock_trywrlock))(lock)) \
			return 0; \
		StWait wait = st_wait_begin(ST_WAIT_RWLOCK, (uintptr_t)(lock), is_reader); \
		return end_wait(&wait, call); \
	} while (0)

/* Only a lock word above 1 makes glibc wake a thread. One that slipped in between wakes none. */
static void release_mutex(pthread_mutex_t *mutex)
{
	if (lock_word(mutex) > 1)
		st_waiters_release((uintptr_t)mutex, ST_RELEASE_TO_ALL);
}

/* NOLINTBEGIN(readability-inconsistent-declaration-parameter-name) */
EXPORT int pthread_mutex_lock(pthread_mutex_t *mutex)
{
	LOCK_MUTEX(mutex, true, REAL(mutex_lock)(mutex));
}

EXPORT int pthread_mutex_timedlock(pthread_mutex_t *mutex, const struct timespec *deadline)
{
	LOCK_MUTEX(mutex, true, REAL(mutex_timedlock)(mutex, deadline));
}

EXPORT int pthread_mutex_clocklock(pthread_mutex_t *mutex, clockid_t clock,
				   const struct timespec *deadline)
{
	LOCK_MUTEX(mutex, is_valid(clock, deadline), REAL(mutex_clocklock)(mutex, clock, deadline));
}

EXPORT int pthread_mutex_unlock(pthread_mutex_t *mutex)
{
	release_mutex(mutex);
	return REAL(mutex_unlock)(mutex);
}

EXPORT int pthread_rwlock_rdlock(pthread_rwlock_t *lock)
{
	LOCK_RWLOCK(lock, true, true, REAL(rwlock_rdlock)(lock));
}

EXPORT int pthread_rwlock_wrlock(pthread_rwlock_t *lock)
{
	LOCK_RWLOCK(lock, false, true, REAL(rwlock_wrlock)(lock));
}

EXPORT int pthread_rwlock_timedrdlock(pthread_rwlock_t *lock, const struct timespec *deadline)
{
	LOCK_RWLOCK(lock, true, is_valid(CLOCK_REALTIME, deadline),
		    REAL(rwlock_timedrdlock)(lock, deadline));
}

EXPORT int pthread_rwlock_timedwrlock(pthread_rwlock_t *lock, const struct timespec *deadline)
{
	LOCK_RWLOCK(lock, false, is_valid(CLOCK_REALTIME, deadline),
		    REAL(rwlock_timedwrlock)(lock, deadline));
}

EXPORT int pthread_rwlock_clockrdlock(pthread_rwlock_t *lock, clockid_t clock,
				      const struct timespec *deadline)
{
	LOCK_RWLOCK(lock, true, is_valid(clock, deadline),
		    REAL(rwlock_clockrdlock)(lock, clock, deadline));
}

EXPORT int pthread_rwlock_clockwrlock(pthread_rwlock_t *lock, clockid_t clock,
				      const struct timespec *deadline)
{
	LOCK_RWLOCK(lock, false, is_valid(clock, deadline),
		    REAL(rwlock_clockwrlock)(lock, clock, deadline));
}

EXPORT int pthread_rwlock_unlock(pthread_rwlock_t *lock)
{
	bool is_writer = __atomic_load_n(&lock->__data.__cur_writer, __ATOMIC_RELAXED);
	st_waiters_release((uintptr_t)lock, is_writer ? ST_RELEASE_TO_ALL : ST_RELEASE_TO_WRITERS);
	return REAL(rwlock_unlock)(lock);
}

/* Waiting for a condition lets go of its mutex. */
EXPORT int pthread_cond_wait(pthread_cond_t *condition, pthread_mutex_t *mutex)
{
	RETURN_AFTER_WAIT(ST_WAIT_CONDITION, condition,
			  (release_mutex(mutex), REAL(cond_wait)(condition, mutex)));
}

EXPORT int pthread_cond_timedwait(pthread_cond_t *condition, pthread_mutex_t *mutex,
				  const struct timespec *deadline)
{
	RETURN_AFTER_WAIT(ST_WAIT_CONDITION, condition,
			  (release_mutex(mutex), REAL(cond_timedwait)(condition, mutex, deadline)));
}

EXPORT int pthread_cond_clockwait(pthread_cond_t *condition, pthread_mutex_t *mutex,
				  clockid_t clock, const struct timespec *deadline)
{
	RETURN_AFTER_WAIT(
		ST_WAIT_CONDITION, condition,
		(release_mutex(mutex), REAL(cond_clockwait)(condition, mutex, clock, deadline)));
}

EXPORT int pthread_cond_signal(pthread_cond_t *condition)
{
	st_waiters_release((uintptr_t)condition, ST_SIGNAL_TO_ONE);
	return REAL(cond_signal)(condition);
}

EXPORT int pthread_cond_broadcast(pthread_cond_t *condition)
{
	st_waiters_release((uintptr_t)condition, ST_SIGNAL_TO_ALL);
	return REAL(cond_broadcast)(condition);
}

/* A thread that has ended has no clock, and joining it does not wait. */
#define JOIN(thread, call) \
	do { \
		if (pthread_getcpuclockid(thread, &(clockid_t){0})) \
			return (call); \
		RETURN_AFTER_WAIT(ST_WAIT_JOIN, thread, call); \
	} while (0)

EXPORT int pthread_join(pthread_t thread, void **value)
{
	JOIN(thread, REAL(join)(thread, value));
}

EXPORT int pthread_timedjoin_np(pthread_t thread, void **value, const struct timespec *deadline)
{
	JOIN(thread, REAL(timedjoin_np)(thread, value, deadline));
}

EXPORT int pthread_clockjoin_np(pthread_t thread, void **value, clockid_t clock,
				const struct timespec *deadline)
{
	JOIN(thread, REAL(clockjoin_np)(thread, value, clock, deadline));
}

/* A key's destructor runs however its thread ends. */
static pthread_key_t end_key;
static atomic_bool has_end_key;

static void release_joiner(void *unused __attribute__((unused)))
{
	st_waiters_release((uintptr_t)pthread_self(), ST_RELEASE_TO_ALL);
}

/* What a new thread is to run. It is handed over here, as malloc() is the program's to call. */
typedef struct {
	void *(*_Atomic function)(void *); /* NULL while the place is free. */
	void *argument;
} Start;

static Start starts[1024];

static void *run_thread(void *data)
{
	Start *start = data;
	void *(*function)(void *) = start->function;
	void *argument = start->argument;
	start->function = NULL;
	pthread_setspecific(end_key, starts);
	return function(argument);
}

EXPORT int pthread_create(pthread_t *thread, const pthread_attr_t *attributes,
			  void *(*function)(void *), void *argument)
{
	for (size_t i = 0; has_end_key && i < sizeof(starts) / sizeof(*starts); i++) {
		void *(*none)(void *) = NULL;
		if (!atomic_compare_exchange_strong(&starts[i].function, &none, function))
			continue;
		starts[i].argument = argument;
		int result = REAL(create)(thread, attributes, run_thread, &starts[i]);
		if (result)
			starts[i].function = NULL;
		return result;
	}
	return REAL(create)(thread, attributes, function, argument);
}
/* NOLINTEND(readability-inconsistent-declaration-parameter-name) */

__attribute__((constructor)) static void begin(void)
{
	find_real();
	st_waiters_connect();
	has_end_key = !pthread_key_create(&end_key, release_joiner);
	if (has_end_key)
		pthread_setspecific(end_key, starts);
}
