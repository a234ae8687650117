/*
 * FreeBSD's `dtrace -x oformat=json`. It is one document, often on one line and often cut short,
 * so each probe's object is found and parsed alone.
 */
#pragma once

#include "read/dtrace/frames.h"
#include "read/dtrace/probes.h"
#include "read/lines.h"

static inline bool st_dtrace_json_is_line_end(int byte)
{
	return byte == '\n' || byte == '\r';
}

/* Whether the document, or one of its probes, begins on the first line of `text`. */
bool st_dtrace_json_begins(const char *text, size_t size);

typedef struct {
	StLines *lines;
	StDtraceProbes *probes;
	StTextFrames *frames;
	int64_t open_braces; /* Of the document, round its probes. */
} StDtraceJson;

/* Reads up to the end of one probe. At the end of the input, the caller still ends the lines. */
StReadStatus st_dtrace_json_read(StDtraceJson *json, StCollector *collector, GError **error);
