/* DTrace's text, line by line: headers, probes, stacks and messages among whatever else. */
#pragma once

#include "read/dtrace/frames.h"
#include "read/dtrace/layout.h"
#include "read/lines.h"

typedef struct StDtraceText StDtraceText;

/* Takes `columns`, which is NULL or outranks all headers. The others outlive the result. */
StDtraceText *st_dtrace_text_new(StLines *lines, StDtraceProbes *probes, StTextFrames *frames,
				 StDtraceLayout *columns);
void st_dtrace_text_free(StDtraceText *text);

void st_dtrace_text_add(StDtraceText *text, char *line, StCollector *collector);
/* Whether there was no header and no `columns`, so that the usual layouts were tried. */
bool st_dtrace_text_lacks_header(const StDtraceText *text);
void st_dtrace_text_finish(StDtraceText *text, StCollector *collector);
