/*
 * A sweep reads all tracks of a store, one span of time after another. Within a span, the events
 * come in the order in which they were put. A late caller and a gap belong to the span in which
 * they start, however much later they were learnt.
 *
 * A sweep keeps no stacks. Its events lack their depth, and an exit lacks what its entry told: the
 * function, `begin` and `start_ns`.
 */
#pragma once

#include "write/store/store.h"

typedef struct StSweep StSweep;

/* The time that decides an event's span. */
static inline int64_t st_sweep_time_of(const StEvent *event)
{
	switch (event->kind) {
	case ST_EVENT_ENCLOSE:
	case ST_EVENT_GAP:
		return event->start_ns;
	case ST_EVENT_ENTER:
	case ST_EVENT_LEAVE:
	case ST_EVENT_SAMPLE:
	case ST_EVENT_MARK:
	case ST_EVENT_STATE:
		break;
	}
	return event->time_ns;
}

/* `store` is for sweeps, and has all its events. */
StSweep *st_sweep_new(StStore *store);
void st_sweep_free(StSweep *sweep);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(StSweep, st_sweep_free)

/* Gives the events before `end_ns` that it has not given yet. */
bool st_sweep_until(StSweep *sweep, int64_t end_ns, StConsumer *consumer, GError **error);
