#include "write/first-events.h"

/* Reached only by a clock that stands still. It keeps memory bounded. */
#define MAX_HELD 4096

typedef struct {
	StEvent event;
	void *borrowed;
	uint64_t lane;
} Held;

static void held_free(Held *held)
{
	g_free(held->borrowed);
	g_free(held);
}

void st_first_events_clear(StFirstEvents *first_events)
{
	g_queue_clear_full(&first_events->held, (GDestroyNotify)held_free);
}

void st_first_events_release(StFirstEvents *first_events)
{
	for (Held *held; (held = g_queue_pop_head(&first_events->held));) {
		first_events->write(first_events->writer, held->lane, &held->event);
		held_free(held);
	}
}

void st_first_events_hold(StFirstEvents *first_events, uint64_t lane, const StEvent *event)
{
	bool is_caller = event->kind == ST_EVENT_ENCLOSE;
	if (is_caller ? event->start_ns < first_events->time_ns
		      : first_events->held.length >= MAX_HELD)
		st_first_events_release(first_events);
	if (is_caller)
		first_events->time_ns = event->start_ns;

	Held *held = g_new(Held, 1);
	*held = (Held){*event, NULL, lane};
	held->borrowed = st_event_keep(&held->event);
	(is_caller ? g_queue_push_head : g_queue_push_tail)(&first_events->held, held);
}
