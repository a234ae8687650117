/*
 * Gathers the lines of each sample. With call chains, a sample is its first line, one line for each
 * frame, innermost first, and a blank line. Without them, its one place ends its first line.
 *
 *   demo  4242 100.001000:    1000000 cpu-clock:u:
 *             401150 solve+0x10 (/opt/demo)
 *     demo.c:12
 *             401190 main+0x20 (/opt/demo)
 *
 * A sample is put only when the next begins, since blank lines may have been added or removed.
 */
#pragma once

#include "read/lines.h"
#include "read/perf-script/samples.h"

typedef struct StScriptStacks StScriptStacks;

/* The arguments outlive the result. Each line that it is given, it counts as used or skipped. */
StScriptStacks *st_script_stacks_new(StLines *lines, StScriptSamples *samples);
void st_script_stacks_free(StScriptStacks *stacks);

/* Whether `text` surely is a frame, even with no sample before it. */
bool st_script_stacks_is_frame(char *text);
/* Takes a frame or a blank line. Returns false, having changed nothing, for any other. */
bool st_script_stacks_add_frame(StScriptStacks *stacks, char *text, StCollector *collector);
/* Takes a line of the kind ST_SCRIPT_OTHER, which was parsed from `text`. */
void st_script_stacks_add_other(StScriptStacks *stacks, char *text, const StScriptLine *line,
				StCollector *collector);
/* Before another kind of event. */
void st_script_stacks_end(StScriptStacks *stacks, StCollector *collector);
/* At the end of the input, which may have cut the last stack. */
void st_script_stacks_finish(StScriptStacks *stacks, StCollector *collector);
