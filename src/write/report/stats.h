/* Gathers each function's figures from events. */
#pragma once

#include "write/report/model.h"
#include "write/sample-kinds.h"

typedef struct {
	StSection all;
	StSlots tracks;
	bool per_thread, has_states;
	uint32_t n_tracks; /* With calls or samples. */
	uint64_t n_sample_events;
	StSampleKinds kinds;
	StHistogramBatch batch;
} StStats;

void st_stats_init(StStats *stats, bool per_thread);
void st_stats_clear(StStats *stats);
void st_stats_put(StStats *stats, const StEvent *event);
/* Completes the figures. Returns the threads' sections in order, or NULL unless `per_thread`. */
GPtrArray *st_stats_finish(StStats *stats);
/* A thread's section. */
StSection *st_stats_borrow_section(const StStats *stats, const StTrack *track);
