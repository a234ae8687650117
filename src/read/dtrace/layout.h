/*
 * The columns of DTrace's text. Its default layout and that of -F are described by their headers,
 * just as a script's own columns are.
 */
#pragma once

#include "read/dtrace/probes.h"

/* What examples/record-calls.d prints. */
#define ST_DTRACE_SCRIPT_HEADER "TIME(ns) CPU PID TID PROBE EXECNAME"

typedef struct StDtraceLayout StDtraceLayout;

/* Names of columns, between blanks or commas. NULL if none is for the function. */
StDtraceLayout *st_dtrace_layout_new(const char *names);
/* NULL unless `line` looks like a header. */
StDtraceLayout *st_dtrace_layout_from_header(const char *line);
/* Whether its header named no function, so that its last column was merely taken for one. */
bool st_dtrace_layout_is_guess(const StDtraceLayout *layout);
void st_dtrace_layout_free(StDtraceLayout *layout);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(StDtraceLayout, st_dtrace_layout_free)

/* `line` is changed only if it fits; `probe` then points into it. */
bool st_dtrace_layout_parse(const StDtraceLayout *layout, char *line, StDtraceProbe *probe);

/* The layouts to try when the header was cut off: DTrace's own two, and our script's. */
GPtrArray *st_dtrace_layouts_usual(void);
bool st_dtrace_layouts_parse(const GPtrArray *layouts, char *line, StDtraceProbe *probe);
