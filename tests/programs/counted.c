/*
 * counted MODE NUMBER LOG: a program that dies, hides or shuts doors, and counts its own calls.
 * Each thread takes a row of the mapped file LOG, and counts there the calls that it has finished.
 */
#ifndef _GNU_SOURCE
#define _GNU_SOURCE
#endif
#include <fcntl.h>
#include <pthread.h>
#include <sched.h>
#include <setjmp.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/syscall.h>
#include <sys/time.h>
#include <sys/wait.h>
#include <unistd.h>

#define QUIET __attribute__((no_instrument_function))
#define IS(word) (!strcmp(arguments[1], word))
#define ROWS 4096

typedef struct {
	long tid;
	volatile long n_leaves, n_handlers;
} Row;

static char **arguments;
static long number;
static Row *rows; /* The first one's `tid` counts the others. */
static Row *interrupted;
static _Atomic long n_busy;
static sigjmp_buf timeout;
static volatile sig_atomic_t is_child;

QUIET static Row *take_row(void)
{
	Row *row = &rows[__atomic_add_fetch(&rows->tid, 1, __ATOMIC_SEQ_CST)];
	row->tid = gettid();
	return row;
}

static void leaf(void)
{
}

static void work(Row *row, long count)
{
	for (; count; count--) {
		leaf();
		row->n_leaves++;
	}
}

/* It yields, so that a run is short on a loaded machine too. */
static void *busy(void *unused)
{
	Row *row = take_row();
	for (n_busy++; row; sched_yield())
		work(row, 500);
	return unused;
}

QUIET static void start_busy(void)
{
	pthread_t thread;
	for (long i = 0; i < number; i++)
		pthread_create(&thread, NULL, busy, NULL);
	while (n_busy < number)
		sched_yield();
}

static void fatal_call(void)
{
	if (IS("segv"))
		*(volatile int *)(rows->n_leaves) = 1;
	if (IS("kill"))
		kill(getpid(), SIGKILL);
	if (IS("abort"))
		abort();
	if (IS("_exit"))
		_exit(3);
	if (IS("exec"))
		execl(arguments[0], arguments[0], "work", "100", arguments[3], NULL);
	exit(3);
}

static void *die(void *unused)
{
	work(take_row(), 100);
	fatal_call();
	return unused;
}

static void kill_children(void)
{
	for (int i = 0; i < 10; i++) {
		volatile long *n_rows = &rows->tid;
		long last = *n_rows + number;
		pid_t child = fork();
		if (!child) {
			start_busy();
			pause();
		}
		while (*n_rows < last || !rows[last].n_leaves)
			sched_yield();
		kill(child, SIGKILL);
		waitpid(child, NULL, 0);
	}
}

/* The daemon waits for a line, so it can outlive the recorder. */
static void hide(void)
{
	char letter;
	work(take_row(), 1000);
	if (daemon(0, 1) || read(STDIN_FILENO, &letter, 1) < 0)
		exit(9);
	work(take_row(), number);
	execl(arguments[0], arguments[0], "work", "100", arguments[3], NULL);
}

static void close_all(void)
{
	work(take_row(), 1000);
	for (int i = 3; i < 1024 && IS("close"); i++)
		close(i);
	for (int i = 3; i < 64 && IS("dup2"); i++)
		dup2(STDOUT_FILENO, i);
	if (IS("closefrom"))
		closefrom(3);
	if (IS("close_range"))
		close_range(3, ~0U, 0);
	for (int i = 0; i < 16; i++) {
		char name[16];
		snprintf(name, sizeof(name), "mine.%d", i);
		open(name, O_RDWR | O_CREAT | O_TRUNC, 0644);
	}
	work(take_row(), number);
	if (!fork()) {
		work(take_row(), 1000);
		exit(0);
	}
	wait(NULL);
}

QUIET static void set_timer(long interval_us)
{
	struct timeval interval = {0, interval_us};
	setitimer(ITIMER_REAL,
		  &(struct itimerval){IS("forks") ? (struct timeval){0} : interval, interval},
		  NULL);
}

static void in_handler(void)
{
	__atomic_add_fetch(&interrupted->n_handlers, 1, __ATOMIC_SEQ_CST);
}

static void handler(int signal_number)
{
	in_handler();
	/* On a slow machine, handlers might otherwise follow each other without end. */
	int is_last = interrupted->n_handlers >= number;
	if (is_last)
		set_timer(0);
	if (IS("timeouts"))
		siglongjmp(timeout, signal_number);
	if (IS("forks") && !is_child) {
		int status = 0;
		is_child = !fork();
		if (!is_child && (wait(&status) < 0 || status))
			_exit(9);
		if (!is_child && !is_last)
			set_timer(200);
	}
}

/* Most of the time goes to the hooks, so most signals come in the middle of one. */
static void take_signals(void)
{
	static char stack[1 << 16];
	interrupted = take_row();
	if (IS("signals-apart"))
		sigaltstack(&(stack_t){.ss_sp = stack, .ss_size = sizeof(stack)}, NULL);
	sigaction(SIGALRM, &(struct sigaction){.sa_handler = handler, .sa_flags = SA_ONSTACK},
		  NULL);
	if (!sigsetjmp(timeout, 1))
		set_timer(200);
	while (interrupted->n_handlers < number && !is_child)
		work(interrupted, 100);
	set_timer(0);
	if (is_child)
		work(take_row(), 100);
}

static void *work_briefly(void *unused)
{
	work(take_row(), 10);
	return unused;
}

QUIET static void run_thread(void *(*function)(void *))
{
	pthread_t thread;
	pthread_create(&thread, NULL, function, NULL);
	pthread_join(thread, NULL);
}

/* For a while, no file can be opened, or none can grow. */
static void shut_doors(int resource, rlim_t limit)
{
	Row *row = take_row();
	struct rlimit open;
	getrlimit(resource, &open);
	work(row, 10);
	setrlimit(resource, &(struct rlimit){limit, open.rlim_max});
	work(row, number);
	run_thread(work_briefly);
	setrlimit(resource, &open);
	work(row, number);
}

QUIET static void map_log(void)
{
	int file = open(arguments[3], O_RDWR | O_CREAT, 0666);
	if (ftruncate(file, ROWS * sizeof(Row)))
		exit(9);
	rows = mmap(NULL, ROWS * sizeof(Row), PROT_READ | PROT_WRITE, MAP_SHARED, file, 0);
	close(file);
}

int main(int argc, char **argv)
{
	if (argc != 4)
		return 2;
	arguments = argv;
	number = strtol(argv[2], NULL, 10);
	setrlimit(RLIMIT_CORE, &(struct rlimit){0});
	map_log();
	if (IS("work")) {
		work(take_row(), number);
	} else if (IS("threads")) {
		while (number--)
			run_thread(work_briefly);
	} else if (IS("daemon")) {
		hide();
	} else if (IS("close") || IS("closefrom") || IS("close_range") || IS("dup2")) {
		close_all();
	} else if (IS("signals") || IS("signals-apart") || IS("timeouts") || IS("forks")) {
		take_signals();
	} else if (IS("kill-children")) {
		kill_children();
	} else if (IS("no-descriptors")) {
		shut_doors(RLIMIT_NOFILE, 0);
	} else if (IS("no-growth")) {
		shut_doors(RLIMIT_FSIZE, 1024);
	} else {
		start_busy();
		run_thread(die);
	}
	return 0;
}
