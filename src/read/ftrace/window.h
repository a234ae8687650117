/*
 * Holds back the last steps of a function graph before they become records, for two reasons.
 *
 * Timestamps have only microseconds, or are missing, whereas durations have nanoseconds. So a
 * call's exit can show that it began a little after its timestamp, and its entry is then moved. And
 * with `tracing_thresh` the text has only exits, so an entry must be put before earlier steps.
 *
 * As steps leave, the scheduler's events among them give the tasks' states.
 */
#pragma once

#include "read/sched.h"

/*
 * Timestamps and durations are read from the clock apart, and both are rounded. Where they differ
 * by more than this, the duration leaves out time (the `sleep-time` option) and the timestamps win.
 */
#define ST_FTRACE_SLACK_NS 10000

typedef struct {
	int64_t tid;	   /* ST_ID_NONE until a line tells. */
	int64_t home_cpu;  /* The CPU whose track this is, while there is no tid. */
	const char *name;  /* Or NULL. */
	const char *given; /* The name that was put last. */
	bool has_records;
	uint64_t last; /* The step that was added last. Steps count from 1. */
	int64_t put_ns;
	int32_t put_indent;  /* Of the last step that was put and is no mark. */
	int64_t earliest_ns; /* Of what was put since the last gap. */
	GArray *starts;	     /* Of the open calls, as they were put. */
} StFtraceTrack;

/* Strings other than `arguments` and `retval` must outlive the window. */
typedef struct {
	StRecordKind kind; /* Entry, exit, mark or gap. */
	StHow how;
	bool encloses; /* An entry that is learnt from its exit. */
	int32_t indent;
	/* The call's first step: its entry, or an earlier step that the entry is to precede. */
	uint64_t first;
	StFtraceTrack *track;
	int64_t cpu;
	int64_t time_ns;     /* The earliest that it can be. */
	int64_t duration_ns; /* Of an exit or an enclosing entry; -1 is unknown. */
	uint64_t lost;
	StSchedContext context; /* Of a mark. */
	const char *name, *module;
	const char *arguments, *retval;
} StFtraceStep;

typedef struct StFtraceWindow StFtraceWindow;

/* `size` is a power of two. `sched` outlives the window, and is NULL if the steps have no times. */
StFtraceWindow *st_ftrace_window_new(size_t size, StSched *sched);
void st_ftrace_window_free(StFtraceWindow *window);

/* Returns the step's number. The oldest step is put if there is no room. */
uint64_t st_ftrace_window_add(StFtraceWindow *window, const StFtraceStep *step,
			      StCollector *collector);
/* Moves a step to a later time. Returns false if it has been put already. */
bool st_ftrace_window_delay(StFtraceWindow *window, uint64_t number, int64_t time_ns);
/* Puts some of the steps that are left. Returns whether that was all. */
bool st_ftrace_window_flush(StFtraceWindow *window, StCollector *collector);

/* What is known of a call from its exit alone. */
typedef struct {
	int32_t indent; /* -1 if the text has none. */
	bool is_timed;
	int64_t start_ns;
} StFtraceCaller;

typedef struct {
	uint64_t first; /* 0 if there is none. */
	int64_t first_ns;
	int64_t before_ns; /* The time of the step before `first`. */
	bool is_partial;   /* Earlier callees have been put already. */
} StFtraceCallees;

/* The last steps of `track` that happened inside `caller`. */
StFtraceCallees st_ftrace_window_callees(const StFtraceWindow *window, const StFtraceTrack *track,
					 StFtraceCaller caller);
