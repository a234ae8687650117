/* Ahead of selection, gives the whole stack to each entry or mark whose backtrace is wanted. */
#include "base/slots.h"
#include "base/text.h"
#include "model/trail.h"
#include "select/stage.h"

typedef struct {
	bool is_judged, is_wanted;
} Verdict;

typedef struct {
	StStage stage;
	const char *const *globs;
	StEventKind kind;
	StSlots trails, verdicts;
} Backtrace;

static bool is_wanted(Backtrace *backtrace, const StEvent *event)
{
	if (event->kind == ST_EVENT_MARK)
		return st_text_matches(backtrace->globs, event->name);
	const StFunction *function = event->function;
	Verdict *verdict = st_slots_get(&backtrace->verdicts, function->index);
	if (!verdict->is_judged)
		*verdict = (Verdict){true, st_function_matches(function, backtrace->globs)};
	return verdict->is_wanted;
}

static void put(StConsumer *consumer, const StEvent *given)
{
	Backtrace *backtrace = (Backtrace *)consumer;
	StTrail *trail = st_slots_get(&backtrace->trails, given->track->index);
	StEvent event = *given;
	switch (event.kind) {
	case ST_EVENT_ENTER:
	case ST_EVENT_ENCLOSE:
		st_trail_push(trail, &event);
		break;
	case ST_EVENT_LEAVE:
		st_trail_pop(trail, event.end);
		break;
	case ST_EVENT_MARK:
		st_trail_place(trail, &event);
		break;
	case ST_EVENT_SAMPLE:
	case ST_EVENT_GAP:
	case ST_EVENT_STATE:
		break;
	}

	if (event.kind == backtrace->kind && is_wanted(backtrace, &event)) {
		event.frames = trail->frames;
		event.n_frames = trail->depth;
	}
	st_event_put(backtrace->stage.next, &event);
}

static void backtrace_free(StStage *stage)
{
	Backtrace *backtrace = (Backtrace *)stage;
	st_slots_clear(&backtrace->trails);
	st_slots_clear(&backtrace->verdicts);
	g_free(backtrace);
}

StStage *st_backtrace_new(const char *const *globs, StEventKind kind, StConsumer *next)
{
	Backtrace *backtrace = g_new(Backtrace, 1);
	*backtrace = (Backtrace){{{put}, next, .free = backtrace_free}, globs, kind};
	st_slots_init(&backtrace->trails, sizeof(StTrail), (GDestroyNotify)st_trail_clear);
	st_slots_init(&backtrace->verdicts, sizeof(Verdict), NULL);
	return &backtrace->stage;
}
