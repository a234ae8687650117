/* Calls of every awkward kind, for `record --emulate`. The first argument chooses them. */
#include <dlfcn.h>
#include <fcntl.h>
#include <pthread.h>
#include <setjmp.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/time.h>
#include <sys/wait.h>
#include <unistd.h>

#define APART __attribute__((noipa))

static volatile int sink;

APART static void leaf(void)
{
	sink++;
}

APART static int fib(int n)
{
	int sum = n < 2 ? n : fib(n - 1) + fib(n - 2);
	sink = sum;
	return sum;
}

APART static int compare(const void *a, const void *b)
{
	return *(const int *)a - *(const int *)b;
}

APART static void sort(void)
{
	int numbers[] = {5, 3, 8, 1, 9, 2};
	qsort(numbers, 6, sizeof *numbers, compare);
	sink = numbers[0];
}

APART static void pong(int n);

APART static void ping(int n)
{
	if (n)
		pong(n - 1);
}

APART static void pong(int n)
{
	sink++;
	ping(n);
}

APART __attribute__((cold)) static void complain(int n)
{
	sink = n;
}

/* gcc moves the unlikely paths to a part of their own, which is entered in several ways. */
APART static void wary(int n)
{
	switch (n) {
	case 0:
		complain(0);
		break;
	case 1:
		leaf();
		break;
	case 2:
		complain(2);
		wary(1);
		break;
	case 3:
		sink = 3;
		break;
	case 4:
		wary(2);
		break;
	case 5:
		complain(5);
		wary(4);
		break;
	}
	if (n == 4)
		complain(4);
	sink++;
}

/* Every level could catch the jump, but the deepest chooses which. */
static jmp_buf levels[6];

APART static void dive(int level, int catcher)
{
	if (setjmp(levels[level]))
		leaf();
	else if (level == 5)
		longjmp(levels[catcher], 1);
	else
		dive(level + 1, catcher);
	sink++;
}

APART static void on_signal(int number)
{
	leaf();
	sink += number;
}

static sigjmp_buf rescue;

APART static void on_fault(int number)
{
	siglongjmp(rescue, number);
}

static volatile int *volatile nowhere;

APART static void fault(void)
{
	*nowhere = 1;
}

APART static void signals(void)
{
	signal(SIGUSR1, on_signal);
	raise(SIGUSR1);
	signal(SIGSEGV, on_fault);
	if (!sigsetjmp(rescue, 1))
		fault();
	leaf();
	sink++;
}

static volatile int ticks;

/* It ends the storm itself: on a slow machine, nothing else may get to run. */
APART static void on_tick(int number)
{
	if (ticks == 99)
		signal(number, SIG_IGN);
	ticks++;
}

/* Signals strike anywhere. Prints how many did, and how many rounds ran. */
APART static void storm(void)
{
	int (*volatile indirect)(int) = fib;
	signal(SIGALRM, on_tick);
	setitimer(ITIMER_REAL, &(struct itimerval){{0, 50}, {0, 50}}, NULL);
	int rounds = 0;
	for (; !rounds || !ticks || (ticks < 100 && rounds < 3000); rounds++)
		indirect(4);
	setitimer(ITIMER_REAL, &(struct itimerval){0}, NULL);
	printf("%d %d\n", ticks, rounds);
}

APART static void *work(void *name)
{
	prctl(PR_SET_NAME, name);
	fib(2);
	return NULL;
}

APART static void threads(void)
{
	for (int i = 0; i < 2; i++) {
		pthread_t thread;
		pthread_create(&thread, NULL, work, i ? "second" : "first");
		pthread_join(thread, NULL);
	}
}

APART static void spawn(char **command)
{
	if (!fork()) {
		leaf();
		execv("/no/such/program", command);
		if (*command)
			execv(*command, command);
		_exit(0);
	}
	wait(NULL);
	sink++;
}

APART static void load(char **paths)
{
	for (; *paths; paths++) {
		void *library = dlopen(*paths, RTLD_LAZY);
		((void (*)(void))dlsym(library, "enter"))();
		dlclose(library);
	}
}

APART static void slow(void)
{
	for (int i = 0; i < 20000; i++)
		sink++;
}

APART static void brief_then_slow(void)
{
	leaf();
	slow();
}

APART static void slow_then_brief(void)
{
	slow();
	leaf();
}

/* Copies standard input, tells its arguments and first free descriptor, and fails. */
APART static int echo(char **words)
{
	for (int c; (c = getchar()) != EOF;)
		putchar(c);
	for (; *words; words++)
		printf("[%s]", *words);
	printf(" %d\n", open("/dev/null", O_RDONLY));
	return 7;
}

int main(int argc, char **argv)
{
	const char *mode = argc > 1 ? argv[1] : "";
	if (!strcmp(mode, "plain")) {
		fib(6);
		sort();
		ping(2);
	} else if (!strcmp(mode, "jumps")) {
		for (int catcher = 0; catcher < 6; catcher++)
			dive(0, catcher);
		wary(5);
	} else if (!strcmp(mode, "signals")) {
		signals();
	} else if (!strcmp(mode, "storm")) {
		storm();
	} else if (!strcmp(mode, "threads")) {
		threads();
	} else if (!strcmp(mode, "fork")) {
		spawn(argv + 2);
	} else if (!strcmp(mode, "load")) {
		load(argv + 2);
	} else if (!strcmp(mode, "mixed")) {
		fib(8);
		brief_then_slow();
		slow_then_brief();
	} else if (!strcmp(mode, "long")) {
		fib(22);
		fault();
	} else if (!strcmp(mode, "echo")) {
		sink = echo(argv);
		return sink;
	}
	sink = 0;
	return 0;
}
