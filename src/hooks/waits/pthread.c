/*
 * Wraps the pthread and semaphore calls that can wait for another thread, and those that end such a
 * wait. Each returns what the C library returns. A lock is tried first, so that a free one writes
 * nothing.
 */
#include <pthread.h>
#include <semaphore.h>

#include "hooks/real.h"
#include "hooks/thread-ends.h"
#include "hooks/waits/waiters.h"

/* An older glibc's dlsym() gives the condition variables of before 2003. */
static void *find_newest(void *where, const char *name)
{
	void *function = dlsym(where, name);
	if (function && function == dlvsym(where, name, "GLIBC_2.2.5")) {
		void *newer = dlvsym(where, name, "GLIBC_2.3.2");
		return newer ? newer : function;
	}
	return function;
}

/* The mutex comes first: a failed look-up allocates, and an allocator may lock one. */
ST_REAL(pthread_mutex_lock)
ST_REAL(pthread_mutex_trylock)
ST_REAL(pthread_mutex_unlock)
ST_REAL(pthread_mutex_timedlock)
ST_REAL(pthread_mutex_clocklock)
ST_REAL(pthread_rwlock_rdlock)
ST_REAL(pthread_rwlock_tryrdlock)
ST_REAL(pthread_rwlock_timedrdlock)
ST_REAL(pthread_rwlock_clockrdlock)
ST_REAL(pthread_rwlock_wrlock)
ST_REAL(pthread_rwlock_trywrlock)
ST_REAL(pthread_rwlock_timedwrlock)
ST_REAL(pthread_rwlock_clockwrlock)
ST_REAL(pthread_rwlock_unlock)
ST_REAL(pthread_cond_clockwait)
ST_REAL(pthread_join)
ST_REAL(pthread_timedjoin_np)
ST_REAL(pthread_clockjoin_np)
ST_REAL(sem_wait)
ST_REAL(sem_timedwait)
ST_REAL(sem_clockwait)
ST_REAL(sem_post)
ST_REAL_FOUND_BY(pthread_cond_wait, find_newest)
ST_REAL_FOUND_BY(pthread_cond_timedwait, find_newest)
ST_REAL_FOUND_BY(pthread_cond_signal, find_newest)
ST_REAL_FOUND_BY(pthread_cond_broadcast, find_newest)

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
	*taken = !real_pthread_mutex_trylock()(mutex);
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
		if (!((is_reader) ? real_pthread_rwlock_tryrdlock() \
				  : real_pthread_rwlock_trywrlock())(lock)) \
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
ST_EXPORT int pthread_mutex_lock(pthread_mutex_t *mutex)
{
	LOCK_MUTEX(mutex, true, real_pthread_mutex_lock()(mutex));
}

ST_EXPORT int pthread_mutex_timedlock(pthread_mutex_t *mutex, const struct timespec *deadline)
{
	LOCK_MUTEX(mutex, true, real_pthread_mutex_timedlock()(mutex, deadline));
}

ST_EXPORT int pthread_mutex_clocklock(pthread_mutex_t *mutex, clockid_t clock,
				      const struct timespec *deadline)
{
	LOCK_MUTEX(mutex, is_valid(clock, deadline),
		   real_pthread_mutex_clocklock()(mutex, clock, deadline));
}

ST_EXPORT int pthread_mutex_unlock(pthread_mutex_t *mutex)
{
	release_mutex(mutex);
	return real_pthread_mutex_unlock()(mutex);
}

ST_EXPORT int pthread_rwlock_rdlock(pthread_rwlock_t *lock)
{
	LOCK_RWLOCK(lock, true, true, real_pthread_rwlock_rdlock()(lock));
}

ST_EXPORT int pthread_rwlock_wrlock(pthread_rwlock_t *lock)
{
	LOCK_RWLOCK(lock, false, true, real_pthread_rwlock_wrlock()(lock));
}

ST_EXPORT int pthread_rwlock_timedrdlock(pthread_rwlock_t *lock, const struct timespec *deadline)
{
	LOCK_RWLOCK(lock, true, is_valid(CLOCK_REALTIME, deadline),
		    real_pthread_rwlock_timedrdlock()(lock, deadline));
}

ST_EXPORT int pthread_rwlock_timedwrlock(pthread_rwlock_t *lock, const struct timespec *deadline)
{
	LOCK_RWLOCK(lock, false, is_valid(CLOCK_REALTIME, deadline),
		    real_pthread_rwlock_timedwrlock()(lock, deadline));
}

ST_EXPORT int pthread_rwlock_clockrdlock(pthread_rwlock_t *lock, clockid_t clock,
					 const struct timespec *deadline)
{
	LOCK_RWLOCK(lock, true, is_valid(clock, deadline),
		    real_pthread_rwlock_clockrdlock()(lock, clock, deadline));
}

ST_EXPORT int pthread_rwlock_clockwrlock(pthread_rwlock_t *lock, clockid_t clock,
					 const struct timespec *deadline)
{
	LOCK_RWLOCK(lock, false, is_valid(clock, deadline),
		    real_pthread_rwlock_clockwrlock()(lock, clock, deadline));
}

ST_EXPORT int pthread_rwlock_unlock(pthread_rwlock_t *lock)
{
	bool is_writer = __atomic_load_n(&lock->__data.__cur_writer, __ATOMIC_RELAXED);
	st_waiters_release((uintptr_t)lock, is_writer ? ST_RELEASE_TO_ALL : ST_RELEASE_TO_WRITERS);
	return real_pthread_rwlock_unlock()(lock);
}

/* Waiting for a condition lets go of its mutex. */
ST_EXPORT int pthread_cond_wait(pthread_cond_t *condition, pthread_mutex_t *mutex)
{
	RETURN_AFTER_WAIT(ST_WAIT_CONDITION, condition,
			  (release_mutex(mutex), real_pthread_cond_wait()(condition, mutex)));
}

ST_EXPORT int pthread_cond_timedwait(pthread_cond_t *condition, pthread_mutex_t *mutex,
				     const struct timespec *deadline)
{
	RETURN_AFTER_WAIT(
		ST_WAIT_CONDITION, condition,
		(release_mutex(mutex), real_pthread_cond_timedwait()(condition, mutex, deadline)));
}

ST_EXPORT int pthread_cond_clockwait(pthread_cond_t *condition, pthread_mutex_t *mutex,
				     clockid_t clock, const struct timespec *deadline)
{
	RETURN_AFTER_WAIT(ST_WAIT_CONDITION, condition,
			  (release_mutex(mutex),
			   real_pthread_cond_clockwait()(condition, mutex, clock, deadline)));
}

ST_EXPORT int pthread_cond_signal(pthread_cond_t *condition)
{
	st_waiters_release((uintptr_t)condition, ST_SIGNAL_TO_ONE);
	return real_pthread_cond_signal()(condition);
}

ST_EXPORT int pthread_cond_broadcast(pthread_cond_t *condition)
{
	st_waiters_release((uintptr_t)condition, ST_SIGNAL_TO_ALL);
	return real_pthread_cond_broadcast()(condition);
}

/* The value is only read: a wait is a cancellation point, and trying is none. */
#define TAKE_SEMAPHORE(semaphore, call) \
	do { \
		int value = 0; \
		if (sem_getvalue(semaphore, &value) || value > 0) \
			return (call); \
		RETURN_AFTER_WAIT(ST_WAIT_SEMAPHORE, semaphore, call); \
	} while (0)

ST_EXPORT int sem_wait(sem_t *semaphore)
{
	TAKE_SEMAPHORE(semaphore, real_sem_wait()(semaphore));
}

ST_EXPORT int sem_timedwait(sem_t *semaphore, const struct timespec *deadline)
{
	TAKE_SEMAPHORE(semaphore, real_sem_timedwait()(semaphore, deadline));
}

ST_EXPORT int sem_clockwait(sem_t *semaphore, clockid_t clock, const struct timespec *deadline)
{
	TAKE_SEMAPHORE(semaphore, real_sem_clockwait()(semaphore, clock, deadline));
}

ST_EXPORT int sem_post(sem_t *semaphore)
{
	st_waiters_release((uintptr_t)semaphore, ST_SIGNAL_TO_ONE);
	return real_sem_post()(semaphore);
}

/* A thread that has ended has no clock, and joining it does not wait. */
#define JOIN(thread, call) \
	do { \
		if (pthread_getcpuclockid(thread, &(clockid_t){0})) \
			return (call); \
		RETURN_AFTER_WAIT(ST_WAIT_JOIN, thread, call); \
	} while (0)

ST_EXPORT int pthread_join(pthread_t thread, void **value)
{
	JOIN(thread, real_pthread_join()(thread, value));
}

ST_EXPORT int pthread_timedjoin_np(pthread_t thread, void **value, const struct timespec *deadline)
{
	JOIN(thread, real_pthread_timedjoin_np()(thread, value, deadline));
}

ST_EXPORT int pthread_clockjoin_np(pthread_t thread, void **value, clockid_t clock,
				   const struct timespec *deadline)
{
	JOIN(thread, real_pthread_clockjoin_np()(thread, value, clock, deadline));
}
/* NOLINTEND(readability-inconsistent-declaration-parameter-name) */

void st_hooks_thread_ends(void)
{
	st_waiters_release((uintptr_t)pthread_self(), ST_RELEASE_TO_ALL);
}

__attribute__((constructor)) static void begin(void)
{
	st_waiters_connect();
}
