/* The recorded program. It has the command's input, output, terminal and signals. */
#pragma once

#include <signal.h>

#include "base/error.h"

/* From here on, the signals that would end the command wait for the functions below. */
void st_signals_hold(sigset_t *original);
/* One that asks the command to end and has come since, or 0. */
int st_signals_pending(void);
/* Returns once a child ends, such a signal comes, or `timeout_ns` (unless 0) has passed. */
void st_signals_wait(pid_t child, int64_t timeout_ns);
/* Forgets those that have come. */
void st_signals_release(const sigset_t *original);

typedef struct {
	pid_t pid;
	int channel; /* Lets the process go on, and brings back the errno of a failed exec. */
	const char *name;
} StProgram;

/* Makes the process, which waits before its exec so that a recorder can attach to it. */
StProgram *st_program_new(char **argv, char **environment, const sigset_t *mask, GError **error);
void st_program_free(StProgram *program);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(StProgram, st_program_free)

/* When it cannot be run, `status` is set as a shell would set it, in wait()'s form. */
bool st_program_start(StProgram *program, int *status, GError **error);
/* Waits for a moment. Returns a signal that came and should be passed on, or 0. */
int st_program_await_signal(const StProgram *program);
/* If it has, `status` is set. */
bool st_program_has_ended(StProgram *program, int *status);
