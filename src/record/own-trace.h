/* The trace of a recorder whose program writes it, through the stream writer in hooks/ctf. */
#pragma once

#include "hooks/ctf/trace.h"
#include "record/capture.h"

/*
 * Makes the trace in `folder` of the capture's draft, for the program to join. It says how the
 * recording is filtered, and `trace->state->later_path` is where it will lie in the end.
 */
bool st_own_trace_open(StCtfTrace *trace, StCapture *capture, const char *folder, StCtfClock clock,
		       GError **error);
