/*
 * Ends a process whose own last thread has ended. LTTng's listening threads would keep it alive for
 * ever: after the function of a raw clone() returns, and after the main thread has ended.
 */
#include "hooks/guard/threads.h"

#include <dirent.h>
#include <fcntl.h>
#include <pthread.h>
#include <sched.h>
#include <signal.h>
#include <stdarg.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "hooks/real.h"

#define POLL_US 10000

/* The C library's clone(), under the name that LTTng's fork helper does not wrap. */
__typeof__(clone) __clone;

ST_REAL(clone)

/* LTTng names its threads after the program, with "-ust" at the end. */
static bool is_of_program(int tasks, const char *tid)
{
	char path[NAME_MAX + sizeof("/stat")], text[64] = "";
	snprintf(path, sizeof(path), "%s/stat", tid);
	int fd = openat(tasks, path, O_RDONLY | O_CLOEXEC);
	if (fd < 0)
		return false;
	bool is_read = read(fd, text, sizeof(text) - 1) > 0;
	close(fd);
	return is_read && !strstr(text, "-ust) ") && !strstr(text, ") Z ");
}

/* Besides the caller. Returns -1 without /proc. */
static int count_other_threads(void)
{
	DIR *tasks = opendir("/proc/self/task");
	if (!tasks)
		return -1;
	int count = -1;
	for (const struct dirent *entry; (entry = readdir(tasks));)
		count += *entry->d_name != '.' && is_of_program(dirfd(tasks), entry->d_name);
	closedir(tasks);
	return count;
}

/* A thread that starts another and ends can hide both from one look, but hardly from two. */
static void *exit_after_others(void *unused __attribute__((unused)))
{
	for (int n_empty_looks = 0; n_empty_looks < 2;) {
		n_empty_looks = count_other_threads() > 0 ? 0 : n_empty_looks + 1;
		usleep(POLL_US);
	}
	exit(0);
}

void st_guard_exit_after_others(void)
{
	if (count_other_threads() < 0)
		return;
	sigset_t all, mask;
	sigfillset(&all);
	pthread_sigmask(SIG_SETMASK, &all, &mask);
	pthread_create(&(pthread_t){0}, NULL, exit_after_others, NULL);
	pthread_sigmask(SIG_SETMASK, &mask, NULL);
}

typedef struct {
	int (*function)(void *);
	void *argument;
} Child;

static int run_child(void *data)
{
	const Child *child = data;
	_exit(child->function(child->argument));
}

/* NOLINTBEGIN(readability-inconsistent-declaration-parameter-name) */
ST_EXPORT int clone(int (*function)(void *), void *stack, int flags, void *argument, ...)
{
	va_list rest;
	va_start(rest, argument);
	pid_t *parent_tid = va_arg(rest, pid_t *);
	void *tls = va_arg(rest, void *);
	pid_t *child_tid = va_arg(rest, pid_t *);
	va_end(rest);

	/* In a shared table of descriptors, the child's LTTng would close those of the parent's. */
	if (!function || flags & (CLONE_VM | CLONE_FILES))
		return __clone(function, stack, flags, argument, parent_tid, tls, child_tid);
	Child child = {function, argument};
	return real_clone()(run_child, stack, flags, &child, parent_tid, tls, child_tid);
}
/* NOLINTEND(readability-inconsistent-declaration-parameter-name) */
