/* What a line of ftrace says after its columns: a call, its end, or an event. */
#pragma once

#include "read/ftrace/line.h"

/* Each fills in `line`, which then points into `text`, and returns its kind. It changes `text`. */
StFtraceKind st_ftrace_parse_body(char *text, StFtraceLine *line);
/* "--> f (DEPTH)" and "<-- f (DEPTH) (start: HEX  end: HEX)", as `trace-cmd report -N` has them. */
StFtraceKind st_ftrace_parse_plain_call(char *text, StFtraceLine *line);
/* "name: fields" is a trace event; anything else is from trace_printk() or trace_marker. */
StFtraceKind st_ftrace_parse_event(char *text, StFtraceLine *line);
