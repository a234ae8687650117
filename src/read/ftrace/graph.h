/*
 * Turns ftrace's lines into records. A line may not say which task it is of, when it happened, or
 * which call it ends. So this follows each CPU's task, and each task's open calls and clock, from
 * line to line.
 */
#pragma once

#include "base/notes.h"
#include "read/ftrace/line.h"

typedef struct StFtraceGraph StFtraceGraph;

/*
 * With neither times nor durations among the lines' `columns`, time is the record's number.
 * `has_entries` is false for text that has only closing lines, as with `tracing_thresh`.
 */
StFtraceGraph *st_ftrace_graph_new(unsigned columns, bool has_entries);
void st_ftrace_graph_free(StFtraceGraph *graph);

/* Records come out some thousands of lines late, and the rest at the end. */
void st_ftrace_graph_add(StFtraceGraph *graph, const StFtraceLine *line, StCollector *collector);
/* Call it until it returns true. */
bool st_ftrace_graph_finish(StFtraceGraph *graph, StCollector *collector);
/* After that: tells the user what the lines left unsure. Returns the latest time of any record. */
int64_t st_ftrace_graph_explain(const StFtraceGraph *graph, const char *input_name, StNotes *notes);
