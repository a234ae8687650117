#include "write/state-clock.h"

typedef struct {
	StStateTimes at_entry, children;
} Call;

void st_state_clock_clear(StStateClock *clock)
{
	g_clear_pointer(&clock->open, g_array_unref);
}

static StStateTimes read_clock(const StStateClock *clock, int64_t time_ns)
{
	StStateTimes times = clock->counted;
	if (clock->state)
		times.ns[clock->state] += time_ns - clock->since_ns;
	return times;
}

static StCallStates leave(StStateClock *clock, const StEvent *event)
{
	Call *call = &g_array_index(clock->open, Call, event->depth);
	StCallStates result = {read_clock(clock, event->time_ns)};
	int64_t known_ns = 0;
	for (StState state = ST_STATE_RUNNING; state < ST_STATES; state++) {
		int64_t total_ns = result.total.ns[state] -= call->at_entry.ns[state];
		result.self.ns[state] = total_ns - call->children.ns[state];
		if (event->depth)
			call[-1].children.ns[state] += total_ns;
		known_ns += total_ns;
	}
	result.is_whole = known_ns == event->time_ns - event->start_ns;
	return result;
}

StCallStates st_state_clock_put(StStateClock *clock, const StEvent *event)
{
	/* The calls that are open at first began when the clock showed zeros. */
	if (!clock->open)
		clock->open = g_array_new(FALSE, TRUE, sizeof(Call));
	if (clock->open->len <= event->depth)
		g_array_set_size(clock->open, event->depth + 1);

	switch (event->kind) {
	case ST_EVENT_ENTER:
	case ST_EVENT_ENCLOSE:
		g_array_index(clock->open, Call, event->depth) =
			(Call){read_clock(clock, event->time_ns)};
		break;
	case ST_EVENT_LEAVE:
		return leave(clock, event);
	case ST_EVENT_STATE:
		clock->counted = read_clock(clock, event->time_ns);
		clock->state = event->state;
		clock->since_ns = event->time_ns;
		break;
	case ST_EVENT_SAMPLE:
	case ST_EVENT_MARK:
	case ST_EVENT_GAP:
		break;
	}
	return (StCallStates){0};
}
