/*
 * One line of ftrace's text, from tracefs, `trace-cmd report` or the kernel's log. There are two
 * layouts, and most of their columns are optional: that of the function_graph tracer in tracefs,
 * and that of events, which trace-cmd uses for calls too.
 *
 *   100.000001 |   3)   cat-42   |  d..1. |   0.250 us    |    rw_verify_area();
 *   cat-42   [003] d..1.   100.000001: sched_waking: comm=sh pid=7 prio=120 target_cpu=000
 */
#pragma once

#include "read/sched.h"

typedef enum {
	ST_FTRACE_OTHER,      /* Not ftrace's. */
	ST_FTRACE_DECORATION, /* A header or a rule. */
	ST_FTRACE_ENTRY,      /* f() { */
	ST_FTRACE_LEAF,	      /* f(); */
	ST_FTRACE_EXIT,	      /* } */
	ST_FTRACE_EVENT,
	ST_FTRACE_INTERRUPT,
	ST_FTRACE_SWITCH, /* a-1 => b-2: the lines that follow on this CPU are another task's. */
	ST_FTRACE_LOSS,
	ST_FTRACE_OVERWRITTEN, /* A header which says that the oldest events are `lost`. */
	ST_FTRACE_FUNCTION,    /* Of the `function` tracer, which records no returns. */
} StFtraceKind;

enum {
	ST_FTRACE_HAS_TIME = 1,
	ST_FTRACE_HAS_CPU = 2,
	ST_FTRACE_HAS_TASK = 4,
	ST_FTRACE_HAS_DURATION = 8,
};

typedef struct {
	int64_t tid;
	const char *name;
} StFtraceTask;

/* A missing number is -1, and missing text NULL. */
typedef struct {
	StFtraceKind kind;
	unsigned columns;
	int64_t time_ns, duration_ns, cpu;
	StFtraceTask task, next_task; /* The second: of a switch. */
	int64_t lost, n_cpus;
	StSchedContext context;
	int32_t indent;
	const char *name, *module;
	const char *arguments; /* Between the parentheses; or an event's text. */
	const char *retval;
} StFtraceLine;

/* `line` points into `text`, which is changed. */
void st_ftrace_line_parse(char *text, StFtraceLine *line);
/* Whether `text` has a prefix of the kernel's log, such as "[   12.345678]". */
bool st_ftrace_line_is_logged(char *text);
