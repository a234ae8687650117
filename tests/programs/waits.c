/*
 * waits CAUSE: main's call of query() is slow for a planted cause. As it ends, each thread prints
 * its role, its id, and the nanoseconds of its own CPU clock inside its outermost function.
 *
 *   sleep      query > nap sleeps.
 *   mutex      holder > rebuild works while it holds the mutex that query wants.
 *   rwlock     The same, with a lock that query wants to read.
 *   condition  producer > rebuild works, and then signals.
 *   semaphore  poster > rebuild works, and then posts.
 *   join       worker > rebuild works, and then ends.
 *   chain      query waits for middle's mutex, and middle > fetch for that of holder > rebuild.
 *   pipe       query > receive reads what writer sends after rebuild.
 *   rivals     query > crunch shares one CPU with two threads in rival.
 *   free       query takes locks that no other thread wants.
 */
#define _GNU_SOURCE
#include <pthread.h>
#include <sched.h>
#include <semaphore.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>
#include <unistd.h>

#define UNSEEN __attribute__((no_instrument_function))
#define WORK_NS 50000000

static const char *cause;
static pthread_mutex_t mutex = PTHREAD_MUTEX_INITIALIZER, inner = PTHREAD_MUTEX_INITIALIZER;
static pthread_rwlock_t rwlock = PTHREAD_RWLOCK_INITIALIZER;
static pthread_cond_t condition = PTHREAD_COND_INITIALIZER;
static sem_t semaphore;
static pthread_t threads[2];
static int n_threads, ends[2];
static atomic_int n_ready, is_querying, is_done, middle_tid;

UNSEEN static int is(const char *name)
{
	return !strcmp(cause, name);
}

UNSEEN static long cpu_ns(void)
{
	struct timespec now;
	clock_gettime(CLOCK_THREAD_CPUTIME_ID, &now);
	return now.tv_sec * 1000000000 + now.tv_nsec;
}

UNSEEN static void work(void)
{
	for (long end_ns = cpu_ns() + WORK_NS; cpu_ns() < end_ns;)
		for (volatile int i = 0; i < 20000; i++)
			continue;
}

UNSEEN static char read_letter(int tid, const char *name, const char *format)
{
	char path[64], letter = 0;
	snprintf(path, sizeof(path), "/proc/self/task/%d/%s", tid, name);
	FILE *file = fopen(path, "r");
	if (!file || fscanf(file, format, &letter) != 1)
		abort();
	fclose(file);
	return letter;
}

/* A thread that is pre-empted on its way to sleep has the state S too, but is still "running". */
UNSEEN static int is_asleep(int tid)
{
	return read_letter(tid, "stat", "%*d (%*[^)]) %c") == 'S' &&
	       read_letter(tid, "syscall", "%c") != 'r';
}

/* However busy the machine is, the work begins only when it keeps query() waiting. */
UNSEEN static void await_query(void)
{
	n_ready++;
	while (!is_querying || !is_asleep(getpid()) || (middle_tid && !is_asleep(middle_tid)))
		usleep(100);
}

static void rebuild(void)
{
	await_query();
	work();
}

static void holder(void)
{
	pthread_mutex_t *held = is("chain") ? &inner : &mutex;
	if (is("rwlock")) {
		pthread_rwlock_wrlock(&rwlock);
		rebuild();
		pthread_rwlock_unlock(&rwlock);
		return;
	}
	pthread_mutex_lock(held);
	rebuild();
	pthread_mutex_unlock(held);
}

static void fetch(void)
{
	pthread_mutex_lock(&inner);
	pthread_mutex_unlock(&inner);
}

static void middle(void)
{
	pthread_mutex_lock(&mutex);
	middle_tid = gettid();
	n_ready++;
	fetch();
	pthread_mutex_unlock(&mutex);
}

static void producer(void)
{
	rebuild();
	pthread_mutex_lock(&mutex);
	is_done = 1;
	pthread_mutex_unlock(&mutex);
	pthread_cond_signal(&condition);
}

static void poster(void)
{
	rebuild();
	sem_post(&semaphore);
}

static void worker(void)
{
	rebuild();
}

static void writer(void)
{
	rebuild();
	if (write(ends[1], "", 1) != 1)
		abort();
}

static void rival(void)
{
	n_ready++;
	while (!is_done)
		continue;
}

static void nap(void)
{
	usleep(WORK_NS / 1000);
}

static void receive(void)
{
	if (read(ends[0], &(char){0}, 1) != 1)
		abort();
}

static void crunch(void)
{
	work();
}

static void query(void)
{
	is_querying = 1;
	if (is("sleep"))
		nap();
	if (is("pipe"))
		receive();
	if (is("rivals"))
		crunch();
	if (is("semaphore"))
		sem_wait(&semaphore);
	if (is("join"))
		pthread_join(threads[--n_threads], NULL);
	for (int i = 0; i < (is("free") ? 1000 : 1); i++) {
		pthread_rwlock_rdlock(&rwlock);
		pthread_rwlock_unlock(&rwlock);
		pthread_mutex_lock(&mutex);
		while (is("condition") && !is_done)
			pthread_cond_wait(&condition, &mutex);
		pthread_cond_broadcast(&condition);
		pthread_mutex_unlock(&mutex);
	}
}

typedef struct {
	const char *cause, *name;
	void (*function)(void);
} Role;

UNSEEN static void *play(void *data)
{
	const Role *role = data;
	long start_ns = cpu_ns();
	role->function();
	dprintf(STDOUT_FILENO, "%s %d %ld\n", role->name, gettid(), cpu_ns() - start_ns);
	return NULL;
}

int main(int argc, char **argv)
{
	static Role roles[] = {
		{"mutex", "holder", holder},	     {"rwlock", "holder", holder},
		{"condition", "producer", producer}, {"join", "worker", worker},
		{"chain", "holder", holder},	     {"chain", "middle", middle},
		{"pipe", "writer", writer},	     {"rivals", "rival", rival},
		{"rivals", "rival", rival},	     {"semaphore", "poster", poster},
	};
	if (argc != 2 || pipe(ends) || sem_init(&semaphore, 0, 0))
		return 2;
	cause = argv[1];
	cpu_set_t one = {0};
	CPU_SET(sched_getcpu(), &one);
	if (is("rivals") && sched_setaffinity(0, sizeof(one), &one))
		return 2;

	for (size_t i = 0; i < sizeof(roles) / sizeof(*roles); i++) {
		if (!is(roles[i].cause))
			continue;
		pthread_create(&threads[n_threads++], NULL, play, &roles[i]);
		while (n_ready < n_threads)
			usleep(100);
	}
	play(&(Role){cause, "query", query});
	is_done = 1;
	while (n_threads)
		pthread_join(threads[--n_threads], NULL);
	return 0;
}
