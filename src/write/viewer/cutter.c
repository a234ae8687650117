#include "write/viewer/cutter.h"

#include "base/slots.h"
#include "write/store/sweep.h"

/* Text counts as one more event for each this many bytes. */
#define EVENT_BYTES 16
/* A cut through no more open calls than this is always worth making. */
#define FEW_OPEN_CALLS 10000

typedef struct {
	StSpan span;
	int64_t latest_ns;
	uint64_t n_events;
	int64_t n_opened; /* Its entries less its exits. */
	bool is_overflow; /* It began because the part before was full. */
} Part;

struct StCutter {
	const StRun *run;
	int64_t part_ns;
	uint64_t part_events;
	StSpan span;

	GArray *parts; /* By time. */
	Part *current;
	StSlots tracks;
	GPtrArray *track_order;
	StStore *store;
	StSweep *sweep;
};

StCutter *st_cutter_new(const char *directory, const StRun *run, int64_t part_ns,
			uint64_t part_events)
{
	StCutter *cutter = g_new0(StCutter, 1);
	cutter->run = run;
	cutter->part_ns = MIN(part_ns, ST_TIME_LIMIT_NS);
	cutter->part_events = part_events;
	cutter->span = (StSpan){INT64_MAX, INT64_MIN};
	cutter->parts = g_array_new(FALSE, FALSE, sizeof(Part));
	st_slots_init(&cutter->tracks, sizeof(StTrackCounts), NULL);
	cutter->track_order = g_ptr_array_new();
	cutter->store = st_store_new(directory, (StStoreUses){.sweeps = true});
	return cutter;
}

void st_cutter_free(StCutter *cutter)
{
	g_array_unref(cutter->parts);
	st_slots_clear(&cutter->tracks);
	g_ptr_array_unref(cutter->track_order);
	g_clear_pointer(&cutter->sweep, st_sweep_free);
	st_store_free(cutter->store);
	g_free(cutter);
}

static Part *part_at(const StCutter *cutter, size_t index)
{
	return &g_array_index(cutter->parts, Part, index);
}

/* The first cell reaches back over the callers that were running before the trace. */
static StSpan grid_cell(const StCutter *cutter, int64_t time_ns)
{
	int64_t first_ns = cutter->run->first_ns, lead_ns = first_ns - ST_MAX_DEPTH;
	if (time_ns < lead_ns) {
		int64_t end_ns = time_ns + 1 + (lead_ns - time_ns - 1) % cutter->part_ns;
		return (StSpan){end_ns - cutter->part_ns, end_ns};
	}
	if (time_ns - first_ns < cutter->part_ns)
		return (StSpan){lead_ns, first_ns + cutter->part_ns};
	int64_t begin_ns = time_ns - (time_ns - first_ns) % cutter->part_ns;
	return (StSpan){begin_ns, begin_ns + cutter->part_ns};
}

/* A full part still takes what happens no later than its own events. */
static inline bool takes(const StCutter *cutter, const Part *part, int64_t time_ns)
{
	return time_ns >= part->span.begin_ns && time_ns < part->span.end_ns &&
	       (part->n_events < cutter->part_events || time_ns <= part->latest_ns);
}

static Part *find_part(StCutter *cutter, int64_t time_ns)
{
	size_t next = 0;
	for (size_t high = cutter->parts->len; next < high;) {
		size_t middle = (next + high) / 2;
		if (part_at(cutter, middle)->span.begin_ns <= time_ns)
			next = middle + 1;
		else
			high = middle;
	}
	Part *before = next ? part_at(cutter, next - 1) : NULL;
	if (before && takes(cutter, before, time_ns))
		return before;

	Part part = {grid_cell(cutter, time_ns), time_ns};
	if (before && time_ns < before->span.end_ns) {
		part.span = (StSpan){time_ns, before->span.end_ns};
		part.is_overflow = true;
		before->span.end_ns = time_ns;
	}
	g_array_insert_val(cutter->parts, next, part);
	return part_at(cutter, next);
}

static size_t count_text_bytes(const StEvent *event)
{
	size_t size = 1 + (event->name ? strlen(event->name) : 0);
	for (const StArg *arg = event->args; arg < event->args + event->n_args; arg++) {
		char buffer[ST_ARG_TEXT_BYTES];
		size += 3 + strlen(arg->name) + strlen(st_arg_text(arg, buffer));
	}
	return size;
}

static void count_on_track(StCutter *cutter, const StEvent *event)
{
	StTrackCounts *track = st_slots_get(&cutter->tracks, event->track->index);
	if (G_UNLIKELY(!track->track)) {
		track->track = event->track;
		g_ptr_array_add(cutter->track_order, track);
	}
	switch (event->kind) {
	case ST_EVENT_ENTER:
	case ST_EVENT_ENCLOSE:
		cutter->current->n_opened++;
		break;
	case ST_EVENT_LEAVE:
		cutter->current->n_opened--;
		track->n_calls++;
		track->n_untimed += !st_event_is_timed(event);
		break;
	case ST_EVENT_MARK:
		track->n_marks++;
		break;
	case ST_EVENT_SAMPLE:
	case ST_EVENT_GAP:
	case ST_EVENT_STATE:
		break;
	}
}

bool st_cutter_put(StCutter *cutter, const StEvent *event, GError **error)
{
	int64_t time_ns = st_sweep_time_of(event);
	if (G_UNLIKELY(!cutter->current || !takes(cutter, cutter->current, time_ns))) {
		cutter->current = find_part(cutter, time_ns);
		if (cutter->parts->len > ST_MAX_PARTS)
			return st_fail(error, ST_ERROR_LIMIT,
				       "the trace needs more than the limit of 1,000,000 parts: "
				       "raise `part-duration` or `part-events`");
	}
	Part *part = cutter->current;
	part->n_events++;
	if (G_UNLIKELY(event->n_args || event->name))
		part->n_events += count_text_bytes(event) / EVENT_BYTES;
	part->latest_ns = MAX(part->latest_ns, time_ns);
	cutter->span.begin_ns = MIN(cutter->span.begin_ns, time_ns);
	cutter->span.end_ns = MAX(cutter->span.end_ns, event->time_ns);
	if (event->track)
		count_on_track(cutter, event);
	return st_store_put(cutter->store, event, error);
}

/*
 * Each call that is open at a cut is ended there and begun again. Under a very deep stack that
 * would make both parts much larger, so a cut that was to keep a part small is taken back.
 */
static void join_deep_parts(StCutter *cutter)
{
	size_t n_kept = 0;
	int64_t n_open = 0;
	for (size_t i = 0; i < cutter->parts->len; i++) {
		Part part = *part_at(cutter, i);
		Part *before = part.is_overflow ? part_at(cutter, n_kept - 1) : NULL;
		if (before && n_open > FEW_OPEN_CALLS && (uint64_t)n_open > before->n_events / 4) {
			before->span.end_ns = part.span.end_ns;
			before->n_events += part.n_events;
		} else {
			*part_at(cutter, n_kept++) = part;
		}
		n_open += part.n_opened;
	}
	g_array_set_size(cutter->parts, n_kept);
}

bool st_cutter_close(StCutter *cutter, GError **error)
{
	join_deep_parts(cutter);
	cutter->sweep = st_sweep_new(cutter->store);
	return st_store_check(cutter->store, error);
}

StSpan st_cutter_span(const StCutter *cutter)
{
	return cutter->span;
}

const GPtrArray *st_cutter_borrow_functions(const StCutter *cutter)
{
	return st_store_borrow_functions(cutter->store);
}

const GPtrArray *st_cutter_borrow_tracks(const StCutter *cutter)
{
	return cutter->track_order;
}

size_t st_cutter_count_parts(const StCutter *cutter)
{
	return cutter->parts->len;
}

StSpan st_cutter_part_span(const StCutter *cutter, size_t part)
{
	StSpan span = part_at(cutter, part)->span;
	return (StSpan){MAX(span.begin_ns, cutter->span.begin_ns),
			MIN(span.end_ns, cutter->span.end_ns)};
}

bool st_cutter_replay(StCutter *cutter, size_t part, StConsumer *consumer, GError **error)
{
	return st_sweep_until(cutter->sweep, part_at(cutter, part)->span.end_ns, consumer, error);
}
