/*
 * A small CTF trace that `record` itself writes into a recording, beside the recorder's own. It has
 * the same thread ids, and the same clock: st_ctf_time_at() gives its times, from a moment of the
 * capture's `counter_trace`.
 */
#pragma once

#include "hooks/ctf/stream.h"
#include "record/capture.h"

/* Makes the trace in the draft's directory `name`. */
bool st_companion_open(StCtfTrace *trace, const StCapture *capture, const char *name,
		       GError **error);
/* Close its streams first, and the leader too, which settles the capture's `origin_ns`. */
void st_companion_close(StCtfTrace *trace, const StCapture *capture);

/* Keeps the capture's `incomplete` sentences in the recording. With none, it writes nothing. */
bool st_companion_write_incomplete(const StCapture *capture, GError **error);
