#include "hooks/thread-ends.h"

#include <pthread.h>
#include <stdatomic.h>
#include <stdbool.h>
#include <threads.h>

#include "hooks/real.h"

#define MAX_STARTING_THREADS 1024

ST_REAL(pthread_create)
ST_REAL(pthread_exit)
ST_REAL(thrd_exit)

/* What a new thread is to run. It is not allocated, as the program's malloc() may be recorded. */
typedef struct {
	atomic_bool is_taken;
	void *(*function)(void *);
	void *argument;
} Start;

static Start starts[MAX_STARTING_THREADS];
static pthread_key_t key;
static atomic_bool has_key;

static void end_thread(void *unused __attribute__((unused)))
{
	st_hooks_thread_ends();
}

static void make_key(void)
{
	has_key = !pthread_key_create(&key, end_thread);
}

/* A key's destructor runs however its thread ends. As a constructor, this takes the main thread. */
__attribute__((constructor)) static void watch_thread(void)
{
	static pthread_once_t once = PTHREAD_ONCE_INIT;
	pthread_once(&once, make_key);
	if (has_key)
		pthread_setspecific(key, &key);
}

/* It ends in a tail call, so that the thread's stack has no frame of ours. */
static void *start_thread(void *data)
{
	Start *start = data;
	void *(*function)(void *) = start->function;
	void *argument = start->argument;
	start->is_taken = false;
	watch_thread();
	return function(argument);
}

static Start *take_start(void)
{
	for (Start *start = starts; start < starts + MAX_STARTING_THREADS; start++)
		if (!atomic_exchange(&start->is_taken, true))
			return start;
	return NULL;
}

/* NOLINTBEGIN(readability-inconsistent-declaration-parameter-name) */
ST_EXPORT int pthread_create(pthread_t *thread, const pthread_attr_t *attributes,
			     void *(*function)(void *), void *argument)
{
	Start *start = take_start();
	if (!start)
		return real_pthread_create()(thread, attributes, function, argument);
	start->function = function;
	start->argument = argument;
	int failure = real_pthread_create()(thread, attributes, start_thread, start);
	if (failure)
		start->is_taken = false;
	return failure;
}

/* These two are for C11's threads, which do not pass through pthread_create(). */
ST_EXPORT void pthread_exit(void *value)
{
	watch_thread();
	real_pthread_exit()(value);
	__builtin_unreachable();
}

ST_EXPORT void thrd_exit(int result)
{
	watch_thread();
	real_thrd_exit()(result);
	__builtin_unreachable();
}
/* NOLINTEND(readability-inconsistent-declaration-parameter-name) */
