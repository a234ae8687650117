/*
 * The context switches of one process and its descendants, from perf_event_open(). An ordinary user
 * may have these. They tell when a thread left a CPU, whether it was pre-empted, and when it got
 * one again; they do not tell who woke it.
 */
#pragma once

#include <sys/types.h>

#include "base/error.h"
#include "hooks/ctf/stream.h"

typedef struct StSwitches StSwitches;

/* They begin with the process's next exec(). */
StSwitches *st_switches_new(pid_t pid, GError **error);
void st_switches_free(StSwitches *switches);

/*
 * Writes those that have come as `stacktrace:state` events, in order. Unless `is_last`, the newest
 * wait for the next call. While a CPU's buffer was full, every thread's state is unknown.
 */
void st_switches_drain(StSwitches *switches, StCtfStream *stream, const StCtfMoment *now,
		       bool is_last);
/* For how long that was so. */
int64_t st_switches_unknown_ns(const StSwitches *switches);
