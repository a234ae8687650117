/* One run of `record`, as all its recorders see it: the options, the program and the directory. */
#pragma once

#include "base/params.h"
#include "hooks/ctf/trace.h"
#include "record/workspace.h"
#include "symbols/image.h"

typedef struct {
	const StParams *params; /* Every recorder's. */
	uint64_t buffer_bytes;	/* --buffer-size; 0 leaves the choice to the recorder. */

	const char *program; /* As the user named it; NULL when attaching. */
	char *program_path;  /* NULL if it is not found. */
	StImage *executable; /* NULL too if it is no ELF file, such as a script. */
	/* What is run. The capture owns both: free what you replace. */
	char **argv, **environment;

	StWorkspace *workspace; /* From `prepare` to `stop`. Recorders write into its draft. */
	pid_t pid;		/* The program's, from `start` on; 0 when attaching. */
	int status;		/* As wait() gives it, once `has_ended`. */
	bool has_ended;
	int64_t start_ns, end_ns; /* Of the recording, on CLOCK_MONOTONIC. */
	/*
	 * What the leader's trace calls time 0 of its clock, since 1970. A leader with another
	 * idea of it sets it by the end of its `stop`, so that `record`'s own traces line up.
	 */
	int64_t origin_ns;
	/* The leader's trace, if its times are ticks of the CPU's counter. Then `record`'s are too.
	 */
	const StCtfTrace *counter_trace;
	bool counts_instructions; /* The leader sets it if its times are no nanoseconds. */
	bool has_run_out_of_room; /* A recorder was stopped early, or cut short, by the disk. */
	GPtrArray *incomplete;	  /* Sentences. */
} StCapture;

/* `params` and `argv` outlive the result. `argv` may be empty. */
StCapture *st_capture_new(const StParams *params, char **argv, GError **error);
void st_capture_free(StCapture *capture);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(StCapture, st_capture_free)

/* Whether it records running processes or CPUs. A program then only says for how long. */
bool st_capture_is_attached(const StCapture *capture);
/* On the output's file system; 0 where that does not tell. */
uint64_t st_capture_count_free_bytes(const StCapture *capture);
/* Returns a descriptor that holds room there for a little metadata until it is closed; or -1. */
int st_capture_hold_room(const StCapture *capture);

/* Sets a variable of the program's environment, or with a NULL `value` removes it. */
void st_capture_set_variable(StCapture *capture, const char *name, const char *value);
/* Adds `item` to a variable that is a list with colons. */
void st_capture_append_to_variable(StCapture *capture, const char *name, const char *item);

/* The path of a file that is built beside the command and installed among the libraries. */
char *st_capture_find_library(const char *name, GError **error);
/* Preloads a library of the system's, or one that st_capture_find_library() finds. */
void st_capture_preload(StCapture *capture, const char *name);
bool st_capture_preload_own(StCapture *capture, const char *name, GError **error);

/*
 * Says in one sentence, with no capital and no full stop, what the recording lacks. The user is
 * told, and the recording keeps it for its readers. Call it no later than in `stop`.
 */
void st_capture_add_incomplete(StCapture *capture, const char *format, ...) G_GNUC_PRINTF(2, 3);
