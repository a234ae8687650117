/* One stack as stack(), ustack() and jstack() print it: innermost frame first. */
#pragma once

#include "model/record.h"

typedef struct {
	GArray *locations;
	GStringChunk *strings;
} StDtraceFrames;

void st_dtrace_frames_init(StDtraceFrames *frames);
void st_dtrace_frames_clear(StDtraceFrames *frames);
void st_dtrace_frames_empty(StDtraceFrames *frames);

/* module`function+0x1f, module`0x1f00 or 0x1f00. Stack helpers print any other text too. */
bool st_dtrace_frames_is_symbol(const char *text);
void st_dtrace_frames_add(StDtraceFrames *frames, const char *text);
/* Another key of an aggregation, such as execname: it becomes an outer frame. */
void st_dtrace_frames_add_key(StDtraceFrames *frames, const char *text);
