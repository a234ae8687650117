/*
 * Decides where the viewer's parts begin and end, and keeps the events in a call store meanwhile.
 * No part can be written before the trace ends, since a caller or a thread's last moment can be
 * learnt at any later time.
 */
#pragma once

#include "base/error.h"
#include "model/event.h"

#define ST_MAX_PARTS 1000000

/* Parts do not overlap, and there is none for a time in which nothing happened. */
typedef struct {
	int64_t begin_ns, end_ns;
} StSpan;

typedef struct {
	const StTrack *track;
	uint64_t n_calls, n_marks;
	uint64_t n_untimed; /* Calls whose beginning or end was not seen. */
} StTrackCounts;

typedef struct StCutter StCutter;

/* `run` outlives it. Parts lie on a grid from the run's first event. */
StCutter *st_cutter_new(const char *directory, const StRun *run, int64_t part_ns,
			uint64_t part_events);
void st_cutter_free(StCutter *cutter);

/* A late caller and a gap go to the part in which they start. A mark may have no track. */
bool st_cutter_put(StCutter *cutter, const StEvent *event, GError **error);
/* From the earliest time to the latest so far; it ends before it begins when there is none. */
StSpan st_cutter_span(const StCutter *cutter);
/* Of StTrackCounts, in the order of their first events. */
const GPtrArray *st_cutter_borrow_tracks(const StCutter *cutter);
/* As st_store_borrow_functions(). */
const GPtrArray *st_cutter_borrow_functions(const StCutter *cutter);

/* Ends the putting. */
bool st_cutter_close(StCutter *cutter, GError **error);
size_t st_cutter_count_parts(const StCutter *cutter);
StSpan st_cutter_part_span(const StCutter *cutter, size_t part);
/* Gives a part's events as a sweep does (store/sweep.h). Ask for each part once, in order. */
bool st_cutter_replay(StCutter *cutter, size_t part, StConsumer *consumer, GError **error);
