/* The frames that DTrace's stack(), ustack() and jstack() print, innermost first. */
#pragma once

#include "read/text-frames.h"

/* module`function+0x1f, module`0x1f00 or 0x1f00. Stack helpers print any other text too. */
bool st_dtrace_frames_is_symbol(const char *text);
void st_dtrace_frames_add(StTextFrames *frames, const char *text);
/* Another key of an aggregation, such as execname: it becomes an outer frame. */
void st_dtrace_frames_add_key(StTextFrames *frames, const char *text);
