/*
 * Stacks in DTrace's text: those that an action prints, and the rows of an aggregation. A row is
 * its keys in order, where a stack has lines of its own, and then a value or a histogram.
 */
#pragma once

#include "read/dtrace/frames.h"
#include "read/dtrace/probes.h"
#include "read/lines.h"

typedef struct StDtraceStacks StDtraceStacks;

/* The arguments outlive the result. */
StDtraceStacks *st_dtrace_stacks_new(StLines *lines, StDtraceProbes *probes, StTextFrames *frames);
void st_dtrace_stacks_free(StDtraceStacks *stacks);

/* Takes a histogram's bucket, which would pass for a line of `dtrace -F`; false for any other. */
bool st_dtrace_stacks_add_bucket(StDtraceStacks *stacks, char *line, StCollector *collector);
/* Takes any other line that is no probe, and counts it as used or skipped. */
void st_dtrace_stacks_add(StDtraceStacks *stacks, char *line, bool follows_probe,
			  StCollector *collector);
/* Before a probe or a header, and at the end of the input. */
void st_dtrace_stacks_end(StDtraceStacks *stacks, StCollector *collector);

/* Whether `line`, after frames, is the value of an aggregation or the title of its histogram. */
bool st_dtrace_stacks_is_value(char *line);
