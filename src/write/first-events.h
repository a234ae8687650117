/*
 * Perfetto sorts by time, then by place in the file. A caller learnt late may start at the very
 * time of its first callee, so a track's earliest events since a gap wait here for the next gap.
 */
#pragma once

#include "model/event.h"

/* Writes an event that has waited. `lane` is the writer's own. */
typedef void StFirstEventsWrite(void *writer, uint64_t lane, const StEvent *event);

typedef struct {
	StFirstEventsWrite *write;
	void *writer;
	int64_t time_ns; /* Of the events that wait. Set it to that of the first after a gap. */
	GQueue held;
} StFirstEvents;

void st_first_events_clear(StFirstEvents *first_events);
/* For a late caller, and for any other event at `time_ns`. */
void st_first_events_hold(StFirstEvents *first_events, uint64_t lane, const StEvent *event);
void st_first_events_release(StFirstEvents *first_events);
