/* Prints what the wrapped calls return in their odd cases. With an argument, it only switches. */
#define _GNU_SOURCE
#include <errno.h>
#include <poll.h>
#include <pthread.h>
#include <semaphore.h>
#include <stdio.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

#define SHOW(call) printf("%s: %d\n", #call, call)

static pthread_mutex_t plain = PTHREAD_MUTEX_INITIALIZER, robust;
static pthread_mutex_t checked = PTHREAD_ERRORCHECK_MUTEX_INITIALIZER_NP;
static pthread_mutex_t recursive = PTHREAD_RECURSIVE_MUTEX_INITIALIZER_NP;
static pthread_rwlock_t rwlock = PTHREAD_RWLOCK_INITIALIZER;
static pthread_cond_t condition = PTHREAD_COND_INITIALIZER;
static int there[2], back[2];

static void *abandon(void *result)
{
	pthread_mutex_lock(&robust);
	return result;
}

static void unlock(void *mutex)
{
	pthread_mutex_unlock(mutex);
}

static void *wait_for_ever(void *mutex)
{
	pthread_mutex_lock(mutex);
	pthread_cleanup_push(unlock, mutex);
	while (!pthread_cond_wait(&condition, mutex))
		continue;
	pthread_cleanup_pop(1);
	return NULL;
}

static void show_locks(void)
{
	const struct timespec past = {1}, bad = {.tv_nsec = -1};
	SHOW(pthread_mutex_lock(&checked));
	SHOW(pthread_mutex_lock(&checked));
	SHOW(pthread_mutex_lock(&recursive));
	SHOW(pthread_mutex_lock(&recursive));
	SHOW(pthread_mutex_clocklock(&plain, CLOCK_THREAD_CPUTIME_ID, &past));
	SHOW(pthread_mutex_timedlock(&plain, &bad));
	SHOW(pthread_mutex_timedlock(&plain, &past));
	SHOW(pthread_cond_timedwait(&condition, &plain, &past));
	SHOW(pthread_cond_clockwait(&condition, &plain, CLOCK_MONOTONIC, &past));
	SHOW(pthread_mutex_unlock(&plain));
	SHOW(pthread_rwlock_timedrdlock(&rwlock, &bad));
	SHOW(pthread_rwlock_clockwrlock(&rwlock, CLOCK_MONOTONIC, &past));
	SHOW(pthread_rwlock_rdlock(&rwlock));
	SHOW(pthread_rwlock_wrlock(&rwlock));
}

static void show_threads(void)
{
	pthread_t thread;
	void *result;
	pthread_mutexattr_t attributes;
	pthread_mutexattr_init(&attributes);
	pthread_mutexattr_setrobust(&attributes, PTHREAD_MUTEX_ROBUST);
	pthread_mutex_init(&robust, &attributes);
	SHOW(pthread_create(&thread, NULL, abandon, &robust));
	SHOW(pthread_join(thread, &result));
	SHOW(result == &robust);
	SHOW(pthread_mutex_lock(&robust));
	SHOW(pthread_mutex_unlock(&robust));
	SHOW(pthread_mutex_lock(&robust));
	SHOW(pthread_join(pthread_self(), NULL));

	pthread_create(&thread, NULL, wait_for_ever, &plain);
	SHOW(pthread_timedjoin_np(thread, NULL, &(struct timespec){1}));
	SHOW(pthread_cancel(thread));
	SHOW(pthread_join(thread, &result));
	SHOW(result == PTHREAD_CANCELED);
	SHOW(pthread_mutex_trylock(&plain));
}

#define SHOW_ERROR(call) printf("%s: %d\n", #call, (call) == -1 ? errno : 0)

static void show_other_waits(void)
{
	sem_t semaphore;
	sem_init(&semaphore, 0, 1);
	SHOW_ERROR(sem_timedwait(&semaphore, &(struct timespec){.tv_nsec = -1}));
	SHOW_ERROR(sem_wait(&semaphore));
	SHOW_ERROR(sem_clockwait(&semaphore, CLOCK_MONOTONIC, &(struct timespec){1}));
	SHOW_ERROR(nanosleep(&(struct timespec){.tv_nsec = -1}, NULL));
	SHOW_ERROR(read(-1, &(char){0}, 1));
	SHOW_ERROR(poll(NULL, 0, 1));
	SHOW_ERROR(wait(NULL));
}

static void *echo(void *unused)
{
	for (char byte; read(there[0], &byte, 1) == 1 && write(back[1], &byte, 1) == 1;)
		continue;
	return unused;
}

/* Makes 15,000 round trips through a second thread after each byte of its input. */
static int switch_often(void)
{
	if (pipe(there) || pipe(back) || pthread_create(&(pthread_t){0}, NULL, echo, NULL))
		return 1;
	do {
		puts("ready");
		fflush(stdout);
		if (getchar() == EOF)
			return 0;
		for (int i = 0; i < 15000; i++)
			if (write(there[1], "", 1) != 1 || read(back[0], &(char){0}, 1) != 1)
				return 1;
	} while (1);
}

int main(int argc, char **argv __attribute__((unused)))
{
	if (argc > 1)
		return switch_often();
	errno = EDOM;
	show_locks();
	SHOW(errno);
	show_threads();
	show_other_waits();
	return 0;
}
