/*
 * dying HOW FILE: four threads call leaf() without end, and count the finished calls in FILE. Then
 * last_call() ends the process. With `daemon` or `titled`, a child lives on until its input ends.
 */
#define _GNU_SOURCE
#include <fcntl.h>
#include <pthread.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#define N_THREADS 4
/* With no work, the threads are nearly always inside the tracer when the process ends. */
#ifndef WORK
#define WORK 1000
#define CALLS 1000
#endif

typedef struct {
	volatile long tid, n_calls;
} Count;

static void leaf(void)
{
	for (volatile int i = 0; i < WORK; i++)
		continue;
}

static void *busy(void *data)
{
	Count *count = data;
	count->tid = gettid();
	for (;; count->n_calls++)
		leaf();
}

static void last_call(const char *how)
{
	if (!strcmp(how, "exit"))
		exit(3);
	if (!strcmp(how, "exec"))
		execlp("true", "true", NULL);
	raise(!strcmp(how, "kill") ? SIGKILL : SIGSEGV);
}

/* Servers write their title over their environment. */
static void live_on(int has_title)
{
	for (char **variable = environ; has_title && *variable; variable++)
		memset(*variable, 0, strlen(*variable));
	if (daemon(1, 1))
		abort();
	close(STDOUT_FILENO);
	close(STDERR_FILENO);
	while (read(STDIN_FILENO, &(char){0}, 1) > 0)
		continue;
}

int main(int argc, char **argv)
{
	if (argc != 3) {
		live_on(!strcmp(argv[1], "titled"));
		return 0;
	}
	int fd = open(argv[2], O_RDWR | O_CREAT | O_TRUNC, 0666);
	if (ftruncate(fd, N_THREADS * sizeof(Count)))
		return 2;
	Count *counts = mmap(NULL, N_THREADS * sizeof(Count), PROT_WRITE, MAP_SHARED, fd, 0);
	for (int i = 0; i < N_THREADS; i++)
		pthread_create(&(pthread_t){0}, NULL, busy, &counts[i]);
	for (int i = 0; i < N_THREADS; i++)
		while (counts[i].n_calls < CALLS)
			usleep(1000);
	last_call(argv[1]);
}
