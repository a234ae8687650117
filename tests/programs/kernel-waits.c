/*
 * Threads that wait for known reasons, for the kernel recordings in tests/data/kernel. Each prints
 * its id, its CPU time in nanoseconds, how often it blocked and was pre-empted, and its name.
 */
#define _GNU_SOURCE
#include <pthread.h>
#include <sched.h>
#include <stdio.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <time.h>
#include <unistd.h>

#define MS 1000000L

typedef struct {
	const char *name;
	int cpu;
	void (*run)(void);
	pthread_t thread;
	long tid, cpu_ns;
	struct rusage usage;
} Role;

static int ends[2];

static long cpu_ns(void)
{
	struct timespec now;
	clock_gettime(CLOCK_THREAD_CPUTIME_ID, &now);
	return now.tv_sec * 1000 * MS + now.tv_nsec;
}

static void spin(void)
{
	for (long end = cpu_ns() + 30 * MS; cpu_ns() < end;)
		for (volatile int i = 0; i < 10000; i++)
			;
}

static void nap(void)
{
	nanosleep(&(struct timespec){0, 20 * MS}, NULL);
}

static void produce(void)
{
	spin();
	if (write(ends[1], "x", 1) != 1)
		_exit(1);
}

static void consume(void)
{
	char byte;
	if (read(ends[0], &byte, 1) != 1)
		_exit(1);
}

static void *play(void *argument)
{
	Role *role = argument;
	cpu_set_t cpus;
	CPU_ZERO(&cpus);
	CPU_SET(role->cpu, &cpus);
	sched_setaffinity(0, sizeof(cpus), &cpus);
	prctl(PR_SET_NAME, role->name);
	role->run();
	role->tid = gettid();
	getrusage(RUSAGE_THREAD, &role->usage);
	role->cpu_ns = cpu_ns();
	return NULL;
}

int main(void)
{
	/* The names are hard on a parser. The sleeper's timer interrupts one of the two rivals. */
	Role roles[] = {
		{"(a|b) => c-1", 0, consume}, {"nap [1] 2.5: x", 1, nap}, {"producer", 0, produce},
		{"rival 1", 1, spin},	      {"rival 2", 1, spin},
	};
	enum { ROLES = sizeof(roles) / sizeof(*roles) };
	if (pipe(ends))
		return 1;
	for (Role *role = roles; role < roles + ROLES; role++)
		pthread_create(&role->thread, NULL, play, role);
	for (Role *role = roles; role < roles + ROLES; role++)
		pthread_join(role->thread, NULL);
	for (Role *role = roles; role < roles + ROLES; role++)
		printf("%ld %ld %ld %ld %s\n", role->tid, role->cpu_ns, role->usage.ru_nvcsw,
		       role->usage.ru_nivcsw, role->name);
	return 0;
}
