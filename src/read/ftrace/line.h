/* One line of function_graph text, from tracefs, `trace-cmd report` or the kernel's log. */
#pragma once

#include "model/record.h"

typedef enum {
	ST_FTRACE_OTHER,      /* Not ftrace's. */
	ST_FTRACE_DECORATION, /* A header or a rule. */
	ST_FTRACE_ENTRY,      /* f() { */
	ST_FTRACE_LEAF,	      /* f(); */
	ST_FTRACE_EXIT,	      /* } */
	ST_FTRACE_EVENT,
	ST_FTRACE_INTERRUPT,
	ST_FTRACE_SWITCH,
	ST_FTRACE_LOSS,
	ST_FTRACE_FUNCTION, /* Of the `function` tracer, which records no returns. */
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
	int64_t lost;
	int32_t indent;
	const char *name, *module;
	const char *arguments; /* Between the parentheses; or an event's text. */
	const char *retval;
} StFtraceLine;

/* `line` points into `text`, which is changed. */
void st_ftrace_line_parse(char *text, StFtraceLine *line);
