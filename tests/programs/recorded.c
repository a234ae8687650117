/* recorded MODE [WORD...]: a program that does one thing that a recorder could get wrong. */
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

static void leaf(void)
{
}

static void echo(char **words)
{
	for (; *words; words++)
		printf("<%s>", *words);
	for (int byte; (byte = getchar()) != EOF;)
		putchar(byte);
	fputs("to stderr\n", stderr);
}

static void in_child(void)
{
	if (!fork()) {
		leaf();
		_exit(0);
	}
	wait(NULL);
}

/* Says where its tracer lives and who it is, then waits for the end of its input. */
static void linger(void)
{
	printf("%s %d\n", getenv("LTTNG_HOME"), getpid());
	fflush(stdout);
	while (getchar() != EOF)
		continue;
}

static void allocate(void)
{
	static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
	pthread_mutex_lock(&lock);
	void *volatile block = malloc(4321);
	free(block);
	pthread_mutex_unlock(&lock);
}

static void crash(void)
{
	for (int i = 0; i < 100000; i++)
		leaf();
	abort();
}

/* For a fifth of a second of CPU time. */
static void spin(void)
{
	for (clock_t end = clock() + CLOCKS_PER_SEC / 5; clock() < end;)
		for (volatile int i = 0; i < 100000; i++)
			continue;
}

int main(int argc, char **argv)
{
	const char *mode = argc > 1 ? argv[1] : "";
	if (!strcmp(mode, "echo"))
		echo(argv + 2);
	else if (!strcmp(mode, "fork"))
		in_child();
	else if (!strcmp(mode, "linger"))
		linger();
	else if (!strcmp(mode, "allocate"))
		allocate();
	else if (!strcmp(mode, "crash"))
		crash();
	else if (!strcmp(mode, "spin"))
		spin();
	else
		leaf();
	return strcmp(mode, "echo") ? 0 : 7;
}
