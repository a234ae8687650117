/*
 * Burns CPU time under stacks that are hard to unwind without frame pointers.
 * Usage: sampled MILLISECONDS [MORE]. With MORE it starts a thread and a child too, and the child
 * then runs the program anew for that many.
 */
#include <alloca.h>
#include <pthread.h>
#include <signal.h>
#include <stdlib.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

#define KEPT __attribute__((noinline))

static volatile unsigned long total;
static long budget_ms;

static inline __attribute__((always_inline)) void stir(int rounds)
{
	for (int i = 0; i < rounds; i++)
		total = total * 31 + i;
}

KEPT static void leaf(int rounds)
{
	stir(rounds);
}

KEPT static void recurse(int depth)
{
	if (depth)
		recurse(depth - 1);
	else
		leaf(20000);
	total++;
}

KEPT static int compare(const void *left, const void *right)
{
	leaf(30);
	return *(const int *)left - *(const int *)right;
}

KEPT static void sort(int count)
{
	int *values = alloca(count * sizeof(int));
	for (int i = 0; i < count; i++)
		values[i] = i * 7919 % count;
	qsort(values, count, sizeof(int), compare);
	total += values[0];
}

/* Realigning the stack takes DWARF expressions to describe. */
KEPT static void aligned(int count)
{
	_Alignas(64) volatile char block[64];
	volatile char *more = alloca(count);
	block[0] = more[0] = 1;
	leaf(20000);
	total += block[0] + more[0];
}

KEPT static void handler(int number)
{
	leaf(20000);
	total += number;
}

KEPT static void signal_self(void)
{
	raise(SIGUSR1);
	total++;
}

KEPT static void ask_time(void)
{
	struct timespec now;
	for (int i = 0; i < 1000; i++)
		clock_gettime(CLOCK_MONOTONIC, &now);
	total += now.tv_nsec;
}

KEPT static long used_ms(void)
{
	struct timespec used;
	clock_gettime(CLOCK_THREAD_CPUTIME_ID, &used);
	return used.tv_sec * 1000 + used.tv_nsec / 1000000;
}

/* The time that the program took to start does not count. */
KEPT static void work(void)
{
	long end_ms = used_ms() + budget_ms;
	do {
		recurse(5);
		sort(100 + (int)(total & 1));
		aligned(16 + (int)(total & 1));
		signal_self();
		ask_time();
	} while (used_ms() < end_ms);
}

KEPT static void *in_thread(void *argument)
{
	work();
	return argument;
}

KEPT static void in_child(char **argv)
{
	work();
	execl(argv[0], argv[0], argv[2], NULL);
	_exit(1);
}

int main(int argc, char **argv)
{
	budget_ms = argc > 1 ? strtol(argv[1], NULL, 10) : 100;
	signal(SIGUSR1, handler);
	if (argc > 2) {
		if (!fork())
			in_child(argv);
		pthread_t thread;
		pthread_create(&thread, NULL, in_thread, NULL);
		pthread_join(thread, NULL);
		wait(NULL);
	}
	work();
	return 0;
}
