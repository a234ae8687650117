/*
 * An entry waits until its call has lasted long enough, or is dropped with its exit and its marks.
 * Later events wait behind it, which keeps the order; short calls leave the queue, which keeps it
 * small.
 */
#include "base/slots.h"
#include "select/stage.h"

/* A call with this many events behind its entry is kept. */
#define MAX_HELD 65536

typedef struct Held {
	GList link;
	StEvent event;
	void *borrowed;
	int64_t due_ns; /* An undecided entry is kept once time reaches this. */
	bool is_undecided;
	/* The last undecided entry of its track before it; for a mark, the last mark. */
	struct Held *outer;
	uint64_t n_marks_before;
} Held;

typedef struct {
	Held *innermost, *last_mark;
	uint32_t n_undecided;
	bool has_states;
	uint64_t n_marks; /* Of those in undecided calls. */
} Track;

typedef struct {
	StStage stage;
	int64_t min_ns, now_ns;
	bool keeps_marks;
	StSlots tracks;
	GQueue queue, spare;
} Duration;

static void recycle(Duration *duration, Held *held)
{
	g_queue_unlink(&duration->queue, &held->link);
	g_clear_pointer(&held->borrowed, g_free);
	g_queue_push_head_link(&duration->spare, &held->link);
}

static int64_t advance(StStage *stage, int64_t now_ns)
{
	Duration *duration = (Duration *)stage;
	duration->now_ns = MAX(duration->now_ns, now_ns);
	for (Held *held; (held = (Held *)duration->queue.head);) {
		if (held->is_undecided) {
			if (held->due_ns > duration->now_ns && duration->queue.length <= MAX_HELD)
				return held->event.time_ns;
			Track *track = st_slots_get(&duration->tracks, held->event.track->index);
			track->n_undecided--;
		}
		st_event_put(stage->next, &held->event);
		recycle(duration, held);
	}
	return INT64_MAX;
}

static Held *hold(Duration *duration, const StEvent *event)
{
	Held *held = (Held *)g_queue_pop_head_link(&duration->spare);
	if (!held)
		held = g_new0(Held, 1);
	held->event = *event;
	held->borrowed = st_event_keep(&held->event);
	held->is_undecided = false;
	g_queue_push_tail_link(&duration->queue, &held->link);
	return held;
}

static void drop(Duration *duration, Track *track, Held *entry)
{
	for (; track->n_marks > entry->n_marks_before; track->n_marks--) {
		Held *mark = track->last_mark;
		track->last_mark = mark->outer;
		recycle(duration, mark);
	}
	recycle(duration, entry);
}

static void put(StConsumer *consumer, const StEvent *event)
{
	Duration *duration = (Duration *)consumer;
	Track *track = st_slots_get(&duration->tracks, event->track->index);
	duration->now_ns = MAX(duration->now_ns, event->time_ns);

	track->has_states |= event->kind == ST_EVENT_STATE;
	bool is_droppable_mark =
		event->kind == ST_EVENT_MARK && !event->n_frames && !duration->keeps_marks;
	if (is_droppable_mark && !event->depth)
		return;

	/* A call with an end missing may have been long. */
	bool is_short = event->kind == ST_EVENT_LEAVE && track->n_undecided &&
			event->time_ns - event->start_ns < duration->min_ns &&
			event->end != ST_CUT && event->begin != ST_CUT &&
			event->begin != ST_INFERRED;
	if (event->kind == ST_EVENT_LEAVE && track->n_undecided) {
		Held *entry = track->innermost;
		track->innermost = entry->outer;
		track->n_undecided--;
		entry->is_undecided = false;
		if (is_short)
			drop(duration, track, entry);
	}

	Held *held = is_short ? NULL : hold(duration, event);
	if (event->kind == ST_EVENT_ENTER) {
		held->is_undecided = true;
		/* A sampled call is left only once its thread has missed two samples. */
		held->due_ns =
			st_time_clamp(duration->now_ns + duration->min_ns) + 3 * event->period_ns;
		/* With states, that is told only when the thread is back on a CPU. */
		if (event->begin == ST_SAMPLED && track->has_states)
			held->due_ns = INT64_MAX;
		held->n_marks_before = track->n_marks;
		held->outer = track->innermost;
		track->innermost = held;
		track->n_undecided++;
	} else if (is_droppable_mark && track->n_undecided) {
		held->outer = track->last_mark;
		track->last_mark = held;
		track->n_marks++;
	}
	advance(&duration->stage, duration->now_ns);
}

static void finish(StStage *stage)
{
	advance(stage, INT64_MAX);
}

static void duration_free(StStage *stage)
{
	Duration *duration = (Duration *)stage;
	while (duration->queue.head)
		recycle(duration, (Held *)duration->queue.head);
	while (duration->spare.head)
		g_free(g_queue_pop_head_link(&duration->spare));
	st_slots_clear(&duration->tracks);
	g_free(duration);
}

StStage *st_duration_new(int64_t min_ns, bool keeps_marks, StConsumer *next)
{
	Duration *duration = g_new0(Duration, 1);
	duration->stage = (StStage){{put}, next, advance, finish, duration_free};
	duration->min_ns = MIN(min_ns, ST_TIME_LIMIT_NS);
	duration->now_ns = INT64_MIN;
	duration->keeps_marks = keeps_marks;
	st_slots_init(&duration->tracks, sizeof(Track), NULL);
	return &duration->stage;
}
