#include "write/viewer/parts.h"

#include <inttypes.h>

#include "base/slots.h"
#include "write/names.h"
#include "write/perfetto/pftrace.h"

typedef struct {
	const StFunction *function;
	int64_t start_ns;
	StHow begin;
	StCallKind kind;
} Call;

typedef struct {
	const StTrack *track;
	GArray *open; /* Outermost first. */
	/* From the part before, and for the next one; innermost first. */
	GArray *inherited, *carried;
	uint32_t n_resumed;
	StEvent gap; /* The last one. */
	void *gap_borrowed;
	StState state; /* The thread's, since `state_ns`. */
	int64_t state_ns;
	bool is_active;
} Track;

typedef struct {
	StConsumer consumer;
	StOverview *overview;
	StSlots tracks;
	GPtrArray *active; /* The tracks of this part. */

	StPftrace *trace;
	StSpan span;
	StSpan filled; /* From the part's first event to its last. */
	uint64_t n_calls, n_gaps;
} Parts;

static void track_clear(Track *track)
{
	g_array_unref(track->open);
	g_array_unref(track->inherited);
	g_array_unref(track->carried);
	g_free(track->gap_borrowed);
}

static inline void emit(Parts *parts, const StEvent *event)
{
	parts->filled.begin_ns = MIN(parts->filled.begin_ns, event->start_ns);
	parts->filled.end_ns = MAX(parts->filled.end_ns, event->time_ns);
	st_pftrace_put(parts->trace, event);
}

/* What lies in this part of the track's last gap. */
static void emit_gap(Parts *parts, const Track *track)
{
	StEvent piece = track->gap;
	piece.start_ns = MAX(piece.start_ns, parts->span.begin_ns);
	piece.time_ns = MIN(piece.time_ns, parts->span.end_ns);
	emit(parts, &piece);
	parts->n_gaps++;
}

/* Ends the open calls with the part. */
static void carry(Parts *parts, Track *track)
{
	while (track->open->len) {
		uint32_t depth = track->open->len - 1;
		Call call = g_array_index(track->open, Call, depth);
		g_array_append_val(track->carried, call);
		g_array_set_size(track->open, depth);
		emit(parts,
		     &(StEvent){
			     ST_EVENT_LEAVE, .end = ST_CUT, .depth = depth, .track = track->track,
			     .time_ns = parts->span.end_ns, .start_ns = parts->span.end_ns,
			     .args = &(StArg){"continues", ST_ARG_TEXT, .text = "in the next part"},
			     .n_args = 1});
	}
}

/*
 * An inherited call is put out as a late caller, just before it ends. Put out at the part's start,
 * it would be open when a late caller inside it comes.
 */
static void resume_next(Parts *parts, Track *track, int64_t time_ns)
{
	g_assert(track->n_resumed < track->inherited->len);
	Call call = g_array_index(track->inherited, Call, track->n_resumed++);
	int64_t earlier_ns = parts->span.begin_ns - call.start_ns;
	/* A guess stays marked as one. */
	StHow begin = call.begin == ST_SEEN || call.begin == ST_TAIL_CALL ? ST_CUT : call.begin;
	emit(parts,
	     &(StEvent){ST_EVENT_ENCLOSE, begin, .call_kind = call.kind, .track = track->track,
			.function = call.function, .time_ns = time_ns,
			.start_ns = parts->span.begin_ns,
			.args = &(StArg){"began_earlier_by", ST_ARG_SIGNED, .integer = earlier_ns},
			.n_args = 1});
	g_array_append_val(track->open, call);
}

static void begin_track(Parts *parts, Track *track)
{
	GArray *spent = g_array_set_size(track->inherited, 0);
	track->inherited = track->carried;
	track->carried = spent;
	track->n_resumed = 0;
	if (track->gap_borrowed && track->gap.time_ns > parts->span.begin_ns)
		emit_gap(parts, track);
}

static Track *find_track(Parts *parts, const StTrack *shown)
{
	Track *track = st_slots_get(&parts->tracks, shown->index);
	if (G_LIKELY(track->is_active))
		return track;
	if (!track->track) {
		track->track = shown;
		track->open = g_array_new(FALSE, FALSE, sizeof(Call));
		track->inherited = g_array_new(FALSE, FALSE, sizeof(Call));
		track->carried = g_array_new(FALSE, FALSE, sizeof(Call));
	}
	track->is_active = true;
	g_ptr_array_add(parts->active, track);
	return track;
}

static void put_entry(Parts *parts, Track *track, StEvent *event)
{
	event->depth = track->open->len;
	event->time_ns = event->start_ns;
	emit(parts, event);
	Call call = {event->function, event->start_ns, event->begin, event->call_kind};
	g_array_append_val(track->open, call);
	parts->n_calls++;
}

static void put_exit(Parts *parts, Track *track, StEvent *event)
{
	if (!track->open->len)
		resume_next(parts, track, event->time_ns);
	event->depth = --track->open->len;
	const Call *call = &g_array_index(track->open, Call, event->depth);
	event->function = call->function;
	emit(parts, event);
	event->start_ns = call->start_ns;
}

static void put_gap(Parts *parts, Track *track, const StEvent *event)
{
	g_free(track->gap_borrowed);
	track->gap = *event;
	track->gap_borrowed = st_event_keep(&track->gap);
	emit_gap(parts, track);
}

/* What lies in this part of the state that `event` ends. */
static void put_state(Parts *parts, Track *track, StEvent *event)
{
	event->start_ns = CLAMP(parts->span.begin_ns, event->start_ns, event->time_ns);
	if (event->wake_ns < parts->span.begin_ns)
		event->peer = NULL;
	if (event->past_state)
		emit(parts, event);
	track->state = event->state;
	track->state_ns = event->time_ns;
}

static void put_on_track(Parts *parts, Track *track, StEvent *event)
{
	switch (event->kind) {
	case ST_EVENT_ENTER:
		put_entry(parts, track, event);
		break;
	case ST_EVENT_LEAVE:
		put_exit(parts, track, event);
		break;
	case ST_EVENT_ENCLOSE:
		/* Calls that are open under a late caller have ended, but in later parts. */
		carry(parts, track);
		put_entry(parts, track, event);
		break;
	case ST_EVENT_GAP:
		put_gap(parts, track, event);
		break;
	case ST_EVENT_MARK:
		event->depth = track->open->len;
		emit(parts, event);
		break;
	case ST_EVENT_STATE:
		put_state(parts, track, event);
		return;
	case ST_EVENT_SAMPLE:
		return;
	}
	st_overview_put(parts->overview, event);
}

static void put(StConsumer *consumer, const StEvent *given)
{
	Parts *parts = (Parts *)consumer;
	StEvent event = *given;
	if (event.kind == ST_EVENT_MARK)
		event.start_ns = event.time_ns;
	if (event.track)
		put_on_track(parts, find_track(parts, event.track), &event);
	else
		emit(parts, &event);
}

static void end_tracks(Parts *parts)
{
	size_t kept = 0;
	for (size_t i = 0; i < parts->active->len; i++) {
		Track *track = parts->active->pdata[i];
		carry(parts, track);
		while (track->n_resumed < track->inherited->len) {
			resume_next(parts, track, parts->span.end_ns);
			carry(parts, track);
		}
		if (track->state)
			put_state(parts, track,
				  &(StEvent){ST_EVENT_STATE, .track = track->track,
					     .time_ns = MAX(parts->span.end_ns, track->state_ns),
					     .start_ns = track->state_ns, .state = track->state,
					     .past_state = track->state});
		track->is_active = track->carried->len ||
				   (track->gap_borrowed && track->gap.time_ns > parts->span.end_ns);
		if (track->is_active)
			parts->active->pdata[kept++] = track;
	}
	g_ptr_array_set_size(parts->active, (int)kept);
}

static void list_part(const Parts *parts, const char *path, uint64_t size_bytes, int64_t origin_ns,
		      StOutput *index)
{
	st_output_printf(index,
			 "{\"path\":\"%s\",\"begin\":%" PRId64 ",\"end\":%" PRId64
			 ",\"first\":%" PRId64 ",\"last\":%" PRId64 ",\"calls\":%" PRIu64
			 ",\"gaps\":%" PRIu64 ",\"bytes\":%" PRIu64 "}",
			 path, parts->span.begin_ns - origin_ns, parts->span.end_ns - origin_ns,
			 parts->filled.begin_ns - origin_ns, parts->filled.end_ns - origin_ns,
			 parts->n_calls, parts->n_gaps, size_bytes);
}

static bool write_part(Parts *parts, const StWriterContext *context, StCutter *cutter, size_t part,
		       int64_t shift_ns, StOutput *index, GError **error)
{
	g_autofree char *path = g_strdup_printf("parts/%06zu.pftrace", part + 1);
	g_autoptr(StOutput) output = st_folder_add(context->folder, path, error);
	if (!output)
		return false;
	g_autoptr(StPftrace) trace = st_pftrace_new(output, context->run->time_unit, shift_ns,
						    st_writer_names(context, ST_FOR_LABEL));
	parts->trace = trace;
	parts->span = st_cutter_part_span(cutter, part);
	parts->filled = (StSpan){INT64_MAX, INT64_MIN};
	parts->n_calls = parts->n_gaps = 0;

	for (size_t i = 0; i < parts->active->len; i++)
		begin_track(parts, parts->active->pdata[i]);
	if (!st_cutter_replay(cutter, part, &parts->consumer, error))
		return false;
	end_tracks(parts);
	st_pftrace_finish(trace, context->notes);

	st_output_puts(index, part ? ",\n" : "\n");
	list_part(parts, path, st_output_size(output), context->run->first_ns, index);
	return st_output_commit(output, error);
}

bool st_parts_write(const StWriterContext *context, StCutter *cutter, int64_t shift_ns,
		    StOverview *overview, StOutput *index, GError **error)
{
	g_autoptr(GPtrArray) active = g_ptr_array_new();
	Parts parts = {{put}, overview, .active = active};
	st_slots_init(&parts.tracks, sizeof(Track), (GDestroyNotify)track_clear);

	st_namer_introduce_all(st_writer_names(context, ST_FOR_LABEL),
			       st_cutter_borrow_functions(cutter));

	bool ok = true;
	st_output_puts(index, "[");
	for (size_t i = 0; ok && i < st_cutter_count_parts(cutter); i++)
		ok = write_part(&parts, context, cutter, i, shift_ns, index, error);
	st_output_puts(index, "]");
	st_slots_clear(&parts.tracks);
	return ok;
}
