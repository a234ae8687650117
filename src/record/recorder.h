/*
 * A way to record. Each is one StRecorderClass and one row in recorders.def.
 *
 * One recorder leads a recording, and others may run beside it, as LTTng does for --events. Each
 * step is taken for all of them before the next: `check`, `prepare`, `start`, then `poll` while the
 * program runs, `stop`, and once the directory has its name, `count` and `advise`. The leader is
 * first in every step. Any step may be NULL.
 */
#pragma once

#include "base/notes.h"
#include "record/build-kind.h"
#include "record/capture.h"

#define ST_NAME_A_PROGRAM "name a program, as in `bt2-stacktrace record -- ./program`"

typedef struct StRecorderClass StRecorderClass;

/* A recorder that takes part in a capture. */
typedef struct {
	const StRecorderClass *class;
	StCapture *capture;
	void *state; /* `state_bytes` of zeros, for the recorder's own use. */
	bool leads;  /* Otherwise another recorder has the calls, and this one only adds to them. */
	bool is_recording; /* Between `start` and `stop`. */
} StActiveRecorder;

/* What a new recording holds. */
typedef struct {
	uint64_t n_events;
	uint64_t n_function_events, n_samples; /* Among them. */
	uint64_t n_lost_events;
	uint64_t n_uncounted_losses; /* Places where an unknown number of events is missing. */
	bool is_estimate;	     /* Counting would take too long, so a part was counted. */
	uint64_t
		uncounted_bytes; /* The size of traces whose events would take too long to count. */
	bool is_loss_unknown;	 /* The same for their losses. */
} StContents;

struct StRecorderClass {
	const char *name; /* As it reads after "with" or "for": "LTTng", "--sample". */

	/* Its own options, or NULL. A name stands in one table only. */
	const StParamSpec *params;
	/*
	 * The options of other tables that it serves, ending with NULL; a name in no table is
	 * ignored. Serving another recorder's `joins_for` means that the two can run together.
	 */
	const char *const *serves;

	/* The option that makes it the leader: a switch, or one with any of `asked_as`. */
	const char *asked_by;
	const char *const *asked_as;
	/* It also leads unasked, if it is the first that serves every option that was given. */
	bool is_implied;
	/*
	 * The kinds of build that it records, if it needs hooks. A program of such a kind puts it
	 * before the other implied ones, and a program of none gets a warning.
	 */
	StBuildKinds builds;
	/* The option for which it runs beside another leader. */
	const char *joins_for;

	bool attaches;	 /* It needs no program; its `check` says when. */
	bool needs_room; /* A full disk would ruin its trace, so it is stopped before that. */
	/* Its files are readable at every moment, so they are kept if the command is killed. */
	bool is_always_readable;
	bool records_survivors; /* Processes that outlive the program go on writing to it. */

	size_t state_bytes;
	/* Frees what the state holds, whichever steps were taken. */
	void (*clear)(StActiveRecorder *recorder);

	/* Whether the options, the program and this machine allow it. Nothing is written yet. */
	bool (*check)(StActiveRecorder *recorder, GError **error);
	/* The workspace exists from here on. May change the capture's `argv` and `environment`. */
	bool (*prepare)(StActiveRecorder *recorder, GError **error);
	/* Returns once events are being recorded. The capture's `pid` waits before its exec. */
	bool (*start)(StActiveRecorder *recorder, GError **error);
	/* Called about every 20 ms. It must not block for long. */
	void (*poll)(StActiveRecorder *recorder);
	/* Returns true to keep a signal that was sent to the command from the program. */
	bool (*take_signal)(StActiveRecorder *recorder, int number);
	/* Returns once its part of the workspace's draft is whole. */
	bool (*stop)(StActiveRecorder *recorder, GError **error);

	/* Adds its own events to `contents`. It should be quick, however large they are. */
	bool (*count)(StActiveRecorder *recorder, StContents *contents, GError **error);
	/* Adds lines after the one that gives the counts. */
	void (*advise)(StActiveRecorder *recorder, const StContents *contents, StNotes *notes);
};
