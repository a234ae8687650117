/*
 * Usage: flood THREADS ROUNDS [calm]. Every call to a function has the same calls beneath it, so a
 * call that was put together from two is found out. With `calm`, the floods keep to one CPU while a
 * slow thread has another.
 */
#ifndef _GNU_SOURCE
#define _GNU_SOURCE
#endif
#include <pthread.h>
#include <sched.h>
#include <stdlib.h>
#include <unistd.h>

#define QUIET __attribute__((no_instrument_function))

static long rounds;
static int is_calm;
static cpu_set_t allowed;

static void leaf(void)
{
}

static void countdown(int levels)
{
	if (levels)
		countdown(levels - 1);
	else
		leaf();
}

static void pair(void)
{
	leaf();
	leaf();
}

static void round_trip(void)
{
	pair();
	countdown(2);
	pair();
}

static void flood(void)
{
	for (long i = 0; i < rounds; i++)
		round_trip();
}

static void doze(void)
{
	usleep(1000);
}

static void calm(void)
{
	for (int i = 0; i < 50; i++)
		doze();
}

QUIET static void pin(int nth)
{
	for (int cpu = 0; cpu < CPU_SETSIZE; cpu++)
		if (CPU_ISSET(cpu, &allowed) && !nth--) {
			cpu_set_t only;
			CPU_ZERO(&only);
			CPU_SET(cpu, &only);
			sched_setaffinity(0, sizeof(only), &only);
		}
}

QUIET static void *start(void *unused)
{
	if (is_calm)
		pin(0);
	flood();
	return unused;
}

QUIET int main(int argc, char **argv)
{
	pthread_t threads[256];
	long count = strtol(argv[1], NULL, 10);
	rounds = strtol(argv[2], NULL, 10);
	is_calm = argc > 3;
	sched_getaffinity(0, sizeof(allowed), &allowed);
	for (long i = 0; i < count; i++)
		pthread_create(&threads[i], NULL, start, NULL);
	if (is_calm) {
		pin(1);
		calm();
	}
	for (long i = 0; i < count; i++)
		pthread_join(threads[i], NULL);
	return 0;
}
