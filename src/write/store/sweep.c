#include "write/store/sweep.h"

#include "base/heap.h"
#include "write/store/layout.h"

#define NEVER INT64_MAX

/* How far the sweep has got on one shelf. */
typedef struct {
	StShelfReader reader;
	StPosition position;
	StEvent event;	       /* The next one on `events`, if `event_ns` is not NEVER. */
	int64_t event_ns;      /* It decides the span. */
	uint64_t next_arrival; /* One more than the event's. */

	/*
	 * The late callers of this stretch, by their numbers. A later one starts earlier, so a span
	 * takes them from the end: those from `due` to `due_end` have yet to be given in this span,
	 * and those from `first` to `later_end` start in later spans.
	 */
	StWindow callers;
	uint64_t first, later_end, due, due_end, stretch_end;
} Lane;

struct StSweep {
	StStore *store;
	Lane *lanes;
	size_t n_lanes;
	StHeap waiting; /* By the time of a lane's earliest event. */
	StHeap ready;	/* The lanes with events in this span, by the arrival of their next. */
};

static const StStoredCaller *borrow_caller(Lane *lane, uint64_t number)
{
	return st_window_borrow(&lane->callers, number * sizeof(StStoredCaller),
				sizeof(StStoredCaller));
}

static void find_due_callers(Lane *lane, int64_t end_ns)
{
	lane->due_end = lane->later_end;
	lane->due = lane->first;
	while (lane->due < lane->due_end && borrow_caller(lane, lane->due)->start_ns >= end_ns)
		lane->due++;
	lane->later_end = lane->due;
}

static void begin_stretch(Lane *lane, int64_t end_ns)
{
	lane->first = lane->stretch_end;
	while (lane->stretch_end < st_shelf_count_callers(lane->reader.shelf) &&
	       borrow_caller(lane, lane->stretch_end)->stretch_start == lane->position.n_events)
		lane->stretch_end++;
	lane->later_end = lane->stretch_end;
	find_due_callers(lane, end_ns);
}

static inline void read_event(Lane *lane)
{
	if (G_UNLIKELY(lane->position.n_events == lane->reader.shelf->end.n_events)) {
		lane->event_ns = NEVER;
		st_shelf_reader_clear(&lane->reader);
		st_window_clear(&lane->callers);
		return;
	}
	lane->next_arrival += st_shelf_unpack(&lane->reader, &lane->position, &lane->event) + 1;
	lane->event_ns = st_sweep_time_of(&lane->event);
}

static void set_waiting(StSweep *sweep, Lane *lane)
{
	int64_t time_ns = lane->event_ns;
	if (lane->first < lane->later_end)
		time_ns = MIN(time_ns, borrow_caller(lane, lane->later_end - 1)->start_ns);
	if (time_ns != NEVER)
		st_heap_add(&sweep->waiting, time_ns, 0, lane);
}

static void add_lane(StSweep *sweep, const StShelf *shelf)
{
	Lane *lane = &sweep->lanes[sweep->n_lanes++];
	*lane = (Lane){st_shelf_reader(sweep->store, shelf),
		       .callers = {&shelf->callers, &sweep->store->scratch}};
	begin_stretch(lane, INT64_MIN);
	read_event(lane);
	set_waiting(sweep, lane);
}

StSweep *st_sweep_new(StStore *store)
{
	g_assert(store->uses.sweeps);
	StSweep *sweep = g_new(StSweep, 1);
	*sweep = (StSweep){store, g_new(Lane, store->tracks->len + store->trackless->len)};
	for (size_t i = 0; i < store->tracks->len; i++)
		add_lane(sweep, st_slots_peek(&store->shelves,
					      ((StTrack *)store->tracks->pdata[i])->index));
	for (size_t i = 0; i < store->trackless->len; i++)
		add_lane(sweep, store->trackless->pdata[i]);
	return sweep;
}

void st_sweep_free(StSweep *sweep)
{
	for (size_t i = 0; i < sweep->n_lanes; i++) {
		st_shelf_reader_clear(&sweep->lanes[i].reader);
		st_window_clear(&sweep->lanes[i].callers);
	}
	st_heap_clear(&sweep->waiting);
	st_heap_clear(&sweep->ready);
	g_free(sweep->lanes);
	g_free(sweep);
}

/* The arrival of the lane's next event in this span, or NEVER. */
static inline int64_t next_arrival(Lane *lane, int64_t end_ns)
{
	int64_t arrival = lane->event_ns < end_ns ? (int64_t)lane->next_arrival - 1 : NEVER;
	if (G_UNLIKELY(lane->due < lane->due_end))
		arrival = MIN(arrival, (int64_t)borrow_caller(lane, lane->due)->arrival);
	return arrival;
}

static inline void give(Lane *lane, int64_t arrival, int64_t end_ns, StConsumer *consumer)
{
	if (G_UNLIKELY(arrival != (int64_t)lane->next_arrival - 1)) {
		StEvent caller =
			st_shelf_caller_event(lane->reader.shelf, borrow_caller(lane, lane->due++));
		st_event_put(consumer, &caller);
		return;
	}
	st_event_put(consumer, &lane->event);
	if (G_UNLIKELY(lane->event.kind == ST_EVENT_GAP))
		begin_stretch(lane, end_ns);
	read_event(lane);
}

bool st_sweep_until(StSweep *sweep, int64_t end_ns, StConsumer *consumer, GError **error)
{
	while (sweep->waiting.count && sweep->waiting.entries[0].time_ns < end_ns) {
		Lane *lane = st_heap_first(&sweep->waiting);
		st_heap_remove_first(&sweep->waiting);
		find_due_callers(lane, end_ns);
		st_heap_add(&sweep->ready, next_arrival(lane, end_ns), 0, lane);
	}
	for (Lane *lane; (lane = st_heap_first(&sweep->ready)) && !sweep->store->scratch.error;) {
		give(lane, sweep->ready.entries[0].time_ns, end_ns, consumer);
		int64_t arrival = next_arrival(lane, end_ns);
		if (G_LIKELY(arrival != NEVER)) {
			st_heap_move_first(&sweep->ready, arrival);
		} else {
			st_heap_remove_first(&sweep->ready);
			set_waiting(sweep, lane);
		}
	}
	return st_store_check(sweep->store, error);
}
