/*
 * What perf.data says of the scheduler: the switch records of `--switch-events`, and the samples of
 * the tracepoints sched_switch, sched_waking and sched_wakeup. They become states and wake-ups.
 */
#pragma once

#include "read/perf/world.h"

typedef struct StPerfScheduling StPerfScheduling;

/* `world` outlives the result, and its machine takes the records. */
StPerfScheduling *st_perf_scheduling_new(StPerfWorld *world);
void st_perf_scheduling_free(StPerfScheduling *scheduling);

/* Takes each of the kernel's records in the order of the file, to learn of losses in good time. */
void st_perf_scheduling_preview(StPerfScheduling *scheduling, const StPerfRecord *record,
				const StPerfOrigin *origin);
/* Takes them again in order of time. A sample's `origin->rest` starts after its counters. */
void st_perf_scheduling_put(StPerfScheduling *scheduling, const StPerfRecord *record,
			    const StPerfOrigin *origin);
/* Whether the recording was made with context switches. */
bool st_perf_scheduling_has_switches(const StPerfScheduling *scheduling);
