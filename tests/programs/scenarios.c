/* Small programs with odd control flow. The first argument chooses one. */
#ifndef _GNU_SOURCE
#define _GNU_SOURCE
#endif
#include <dlfcn.h>
#include <lttng/tracef.h>
#include <pthread.h>
#include <sched.h>
#include <setjmp.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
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
static jmp_buf target;

EMPTY(leaf)
EMPTY(after)
EMPTY(in_child)

static void d3(void)
{
	longjmp(target, 1);
}

static void d2(void)
{
	d3();
}

static void d1(void)
{
	if (!setjmp(target))
		d2();
	after();
}

static void retry(void)
{
	for (volatile int i = 0; i < 3; i++)
		if (!setjmp(target))
			d3();
}

static void quit(void)
{
	atexit(after);
	exit(0);
}

static void fault(void)
{
	raise(SIGKILL);
}

static void crash(void)
{
	leaf();
	fault(); /* crash here */
}

static void *leave_early(void *unused)
{
	(void)unused;
	leaf();
	pthread_exit(NULL);
}

static void *worker(void *unused)
{
	leaf();
	return unused;
}

QUIET static void run_thread(void *(*function)(void *))
{
	pthread_t thread;
	pthread_create(&thread, NULL, function, NULL);
	pthread_join(thread, NULL);
}

static void thread_exit(void)
{
	run_thread(leave_early);
}

/* In a PID namespace of its own, a process may choose the next thread id. */
QUIET static void choose_next_id(int id)
{
	FILE *last = fopen("/proc/sys/kernel/ns_last_pid", "w");
	if (!last || fprintf(last, "%d", id - 1) < 0 || fclose(last))
		exit(1);
}

/* A thread keeps its id for a while after it was joined. A child's is free once wait() returns. */
QUIET static int is_free(int id)
{
	choose_next_id(id);
	if (!fork())
		_exit(0);
	return wait(NULL) == id;
}

static void reuse_tid(void)
{
	for (int i = 0; i < 2; i++) {
		/* The engine believes in a reused id only after a millisecond. */
		usleep(2000);
		while (!is_free(100))
			continue;
		choose_next_id(100);
		run_thread(i ? worker : leave_early);
	}
}

static void handler(int number)
{
	(void)number;
	leaf(); /* NOLINT(bugprone-signal-handler) */
}

static void interrupted(void)
{
	raise(SIGUSR1);
	after();
}

/* The second handler runs on a stack above the frame that it interrupts. */
static void signals(void)
{
	char stack[1 << 16];
	sigaction(SIGUSR1, &(struct sigaction){.sa_handler = handler}, NULL);
	interrupted();
	sigaltstack(&(stack_t){.ss_sp = stack, .ss_size = sizeof(stack)}, NULL);
	sigaction(SIGUSR1, &(struct sigaction){.sa_handler = handler, .sa_flags = SA_ONSTACK},
		  NULL);
	interrupted();
	sigaltstack(&(stack_t){.ss_flags = SS_DISABLE}, NULL);
}

static void forks(void)
{
	if (fork())
		wait(NULL);
	else
		in_child();
}

static void replace(void)
{
	const char *program = arguments[2] ? arguments[2] : arguments[0];
	execl(program, program, "leaf", NULL);
	_exit(1);
}

static void vforks(void)
{
	/* NOLINTNEXTLINE(clang-analyzer-security.insecureAPI.vfork) */
	if (!vfork())
		replace(); /* NOLINT(clang-analyzer-unix.Vfork) */
	wait(NULL);
	after();
}

static void plugins(void)
{
	for (char **path = arguments + 2; *path; path++) {
		void *library = dlopen(*path, RTLD_NOW);
		void (*entry)(void) = dlsym(library, "entry");
		printf("%p\n", (void *)entry);
		entry();
		dlclose(library);
	}
}

static void descend(int levels)
{
	if (levels > 1)
		descend(levels - 1);
}

static void deep(void)
{
	descend(arguments[2] ? atoi(arguments[2]) : 70000);
}

static ucontext_t scheduler, contexts[2];

static void yield(int which)
{
	swapcontext(&contexts[which], &scheduler);
}

static void coro(int which)
{
	yield(which);
	lttng_ust_tracef("in %d", which);
	leaf();
}

static void resume(int which)
{
	swapcontext(&scheduler, &contexts[which]);
	lttng_ust_tracef("back");
}

static void coroutines(void)
{
	static char stacks[2][1 << 18];
	int count = arguments[2] ? 2 : 1;
	for (int i = 0; i < count; i++) {
		getcontext(&contexts[i]);
		contexts[i].uc_stack = (stack_t){.ss_sp = stacks[i], .ss_size = sizeof(stacks[i])};
		contexts[i].uc_link = &scheduler;
		makecontext(&contexts[i], (void (*)(void))coro, 1, i);
	}
	for (int i = 0; i < 2 * count; i++)
		resume(i % count);
}

static void chain(void)
{
	static char stacks[2][1 << 16];
	for (int i = 2; i-- > 0;) {
		getcontext(&contexts[i]);
		contexts[i].uc_stack = (stack_t){.ss_sp = stacks[i], .ss_size = sizeof(stacks[i])};
		contexts[i].uc_link = i ? &scheduler : &contexts[1];
		makecontext(&contexts[i], i ? after : leaf, 0);
	}
	resume(0);
}

static void dispatch(void)
{
	static void (*const commands[])(void) = {d3, leaf};
	for (volatile int i = 0; i < 2; i++)
		if (!setjmp(target))
			commands[i]();
}

static void allocate(void)
{
	void *volatile memory = malloc(4242); /* allocated here */
	free(memory);
}

static void marks(void)
{
	static pthread_mutex_t mutex = PTHREAD_MUTEX_INITIALIZER;
	lttng_ust_tracef("\"quoted\"\n</script>\033[2J\xff end");
	pthread_mutex_lock(&mutex);
	allocate(); /* calls allocate */
	pthread_mutex_unlock(&mutex);
}

/* Says that it has got here, and waits for a line. */
QUIET static void pause_here(void)
{
	char line[8];
	puts("paused");
	fflush(stdout);
	if (!fgets(line, sizeof(line), stdin))
		exit(1);
}

static void first(void)
{
	leaf();
	pause_here();
	leaf();
}

static void second(void)
{
	pause_here();
	after();
}

static void phases(void)
{
	first();
	pause_here();
	second();
}

static void rebound(int depth)
{
	if (depth == 2)
		longjmp(target, 1);
	if (depth || !setjmp(target))
		rebound(depth + 1);
	else
		after();
}

static void rebounds(void)
{
	rebound(0);
}

static void nap(void)
{
	usleep(150000);
}

static void naps(void)
{
	for (int i = 0; i < 3; i++)
		leaf();
	nap();
}

int main(int argc, char **argv)
{
#define SCENARIO(name) \
	{ \
#name, name \
	}
	static const struct {
		const char *name;
		void (*function)(void);
	} scenarios[] = {
		SCENARIO(leaf),	       SCENARIO(d1),	    SCENARIO(retry),
		SCENARIO(quit),	       SCENARIO(crash),	    SCENARIO(signals),
		SCENARIO(forks),       SCENARIO(vforks),    SCENARIO(replace),
		SCENARIO(plugins),     SCENARIO(deep),	    SCENARIO(coroutines),
		SCENARIO(thread_exit), SCENARIO(reuse_tid), SCENARIO(marks),
		SCENARIO(phases),      SCENARIO(naps),	    SCENARIO(chain),
		SCENARIO(dispatch),    SCENARIO(rebounds),
	};
	arguments = argv;
	for (size_t i = 0; argc > 1 && i < sizeof(scenarios) / sizeof(*scenarios); i++)
		if (!strcmp(argv[1], scenarios[i].name))
			scenarios[i].function();
	return 0;
}
