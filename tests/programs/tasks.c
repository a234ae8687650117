/* Programs that make tasks in odd ways, or watch their tracer. The first argument chooses one. */
#ifndef _GNU_SOURCE
#define _GNU_SOURCE
#endif
#include <dirent.h>
#include <dlfcn.h>
#include <errno.h>
#include <malloc.h>
#include <pthread.h>
#include <sched.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <ucontext.h>
#include <unistd.h>

#define QUIET __attribute__((no_instrument_function))
#define EMPTY(name) \
	static void name(void) \
	{ \
		__asm__ volatile(""); \
	}

static char **arguments;
static char stack[1 << 18];

EMPTY(leaf)
EMPTY(step)
EMPTY(after)

QUIET static void run_thread(void *(*function)(void *))
{
	pthread_t thread;
	pthread_create(&thread, NULL, function, NULL);
	pthread_join(thread, NULL);
}

static int child(void *unused)
{
	step();
	return unused != NULL;
}

static void clones(void)
{
	static const int flags[] = {0, CLONE_VM, CLONE_VM | CLONE_VFORK};
	int choice = (int)strtol(arguments[2], NULL, 10);
	pid_t pid = clone(child, stack + sizeof(stack), SIGCHLD | flags[choice], NULL);
	leaf();
	waitpid(pid, NULL, 0);
	after();
}

/* The C library does not learn of a raw fork. */
static void forks(void)
{
	if (arguments[2] ? syscall(SYS_clone, SIGCHLD, 0, 0, 0, 0) : fork())
		wait(NULL);
	else
		step();
}

static void *named(void *unused)
{
	pthread_setname_np(pthread_self(), "by pthread");
	return unused;
}

static void names(void)
{
	run_thread(named);
	prctl(PR_SET_NAME, "by prctl");
	raise(SIGKILL);
}

static ucontext_t scheduler, coroutine;

static void wander(void)
{
	leaf();
	swapcontext(&coroutine, &scheduler);
	step();
}

static void *resume(void *unused)
{
	swapcontext(&scheduler, &coroutine);
	return unused;
}

static void migrates(void)
{
	getcontext(&coroutine);
	coroutine.uc_stack = (stack_t){.ss_sp = stack, .ss_size = sizeof(stack)};
	coroutine.uc_link = &scheduler;
	makecontext(&coroutine, wander, 0);
	resume(NULL);
	run_thread(resume);
}

static void last_words(int number)
{
	_exit(number);
}

static void sink(volatile char *above)
{
	volatile char room[1000] = {*above};
	if (!room[0])
		sink(room);
	room[1] = 1;
}

static void overflows(void)
{
	sigaltstack(&(stack_t){.ss_sp = stack, .ss_size = sizeof(stack)}, NULL);
	sigaction(SIGSEGV, &(struct sigaction){.sa_handler = last_words, .sa_flags = SA_ONSTACK},
		  NULL);
	sink(&(char){0});
}

static void opens(void)
{
	void *library = dlopen(arguments[2], RTLD_NOW);
	if (!library || chdir("/"))
		exit(1);
	((void (*)(void))dlsym(library, "entry"))();
}

static void request(long sleep_us)
{
	for (int i = 0; i < 10; i++)
		leaf();
	if (sleep_us)
		usleep((useconds_t)sleep_us);
}

/* For each line of input, "COUNT SLEEP_US", serves that many requests and says so. */
static void serves(void)
{
	char line[64], *end;
	while (fgets(line, sizeof(line), stdin)) {
		long count = strtol(line, &end, 10), sleep_us = strtol(end, NULL, 10);
		while (count--)
			request(sleep_us);
		puts("served");
		fflush(stdout);
	}
}

QUIET static int count_entries(const char *path)
{
	int count = 0;
	DIR *folder = opendir(path);
	while (readdir(folder))
		count++;
	closedir(folder);
	return count;
}

/* Prints what a tracer could have changed. */
static void looks_round(void)
{
	int n_errors = 0, n_handlers = 0;
	for (int i = 0; i < 200000; i++) {
		errno = i;
		leaf();
		n_errors += errno != i;
	}
	size_t n_allocated = mallinfo2().uordblks;
	sigset_t blocked;
	sigprocmask(SIG_BLOCK, NULL, &blocked);
	for (int i = 1; i < 32; i++) {
		struct sigaction action;
		sigaction(i, NULL, &action);
		n_handlers += action.sa_handler != SIG_DFL || sigismember(&blocked, i);
	}
	printf("%d errors, %zu bytes, %d handlers, %d threads, %d descriptors\n", n_errors,
	       n_allocated, n_handlers, count_entries("/proc/self/task"),
	       count_entries("/proc/self/fd"));
}

int main(int argc, char **argv)
{
	static const char *const titles[] = {"clones",	  "forks", "names",  "migrates",
					     "overflows", "opens", "serves", "looks_round"};
	static void (*const programs[])(void) = {clones,    forks, names,  migrates,
						 overflows, opens, serves, looks_round};
	arguments = argv;
	for (size_t i = 0; argc > 1 && i < sizeof(titles) / sizeof(*titles); i++)
		if (!strcmp(argv[1], titles[i]))
			programs[i]();
	return 0;
}
