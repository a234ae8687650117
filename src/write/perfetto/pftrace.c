#include "write/perfetto/pftrace.h"

#include "base/slots.h"
#include "write/first-events.h"
#include "write/perfetto/packets.h"

/* Perfetto 47 nests 255 slices, and a mark is one. Deeper calls would end their callers early. */
#define LANE_LEVELS 254

#define SHIFTED_START_NS 1000000000000

/* Uuids. Tracks count from 1, which is the cheapest; the others count from here. */
#define FIRST_OTHER_UUID (1 << 24)

typedef struct {
	const char *described_name;
	uint64_t uuid;
} Process;

/* A lane is one of Perfetto's tracks. One of ours has more for gaps, states and very deep stacks.
 */
typedef struct {
	const StTrack *track;
	const char *described_name;
	uint64_t uuid, parent_uuid, gaps_uuid, states_uuid;
	GArray *deep_uuids;
	uint64_t root_uuid;   /* Of the outermost calls. */
	uint32_t root_levels; /* How many that lane has used since the last gap. */

	StFirstEvents first_events;
	bool has_events;
} Track;

struct StPftrace {
	StPackets *packets;
	StTimeUnit time_unit;
	int64_t shift_ns;
	StSlots processes, tracks;
	GPtrArray *used; /* Of Track, in the order of their first events. */
	uint64_t next_uuid, console_uuid;
	int64_t first_ns;
	bool is_split;
};

int64_t st_pftrace_shift_ns(int64_t first_ns)
{
	/* Each caller learnt late takes 1 ns before the first event. */
	return first_ns >= ST_MAX_DEPTH ? 0 : SHIFTED_START_NS - first_ns;
}

static void track_clear(Track *track)
{
	st_first_events_clear(&track->first_events);
	g_clear_pointer(&track->deep_uuids, g_array_unref);
}

StPftrace *st_pftrace_new(StOutput *output, StTimeUnit time_unit, int64_t shift_ns, StNamer *names)
{
	StPftrace *trace = g_new(StPftrace, 1);
	*trace = (StPftrace){st_packets_new(output, shift_ns, names),
			     time_unit,
			     shift_ns,
			     .used = g_ptr_array_new(),
			     .next_uuid = FIRST_OTHER_UUID,
			     .first_ns = INT64_MAX};
	st_slots_init(&trace->processes, sizeof(Process), NULL);
	st_slots_init(&trace->tracks, sizeof(Track), (GDestroyNotify)track_clear);
	return trace;
}

void st_pftrace_free(StPftrace *trace)
{
	st_packets_free(trace->packets);
	st_slots_clear(&trace->processes);
	st_slots_clear(&trace->tracks);
	g_ptr_array_unref(trace->used);
	g_free(trace);
}

static uint64_t describe_process(StPftrace *trace, const StProcess *shown)
{
	Process *process = st_slots_get(&trace->processes, shown->index);
	if (!process->uuid)
		process->uuid = trace->next_uuid++;
	if (process->described_name != shown->name)
		st_packets_describe_process(trace->packets, process->uuid, shown);
	process->described_name = shown->name;
	return process->uuid;
}

static bool is_thread(const StTrack *track)
{
	return track->tid >= 0 && track->cpu < 0 && !track->stack_id;
}

/* Perfetto shows a thread's id, so a CPU or a coroutine, which has none, is a plain track. */
static void describe(StPftrace *trace, Track *track)
{
	const StTrack *shown = track->track;
	if (is_thread(shown) || (shown->cpu < 0 && shown->process->pid >= 0))
		track->parent_uuid = describe_process(trace, shown->process);
	if (track->described_name == shown->name)
		return;

	track->described_name = shown->name;
	if (is_thread(shown)) {
		st_packets_describe_thread(trace->packets, track->uuid, shown);
	} else {
		g_autofree char *label = st_track_label(shown);
		st_packets_describe_track(trace->packets, track->uuid, track->parent_uuid, label);
	}
}

static uint64_t add_lane(StPftrace *trace, const Track *track, const char *purpose)
{
	g_autofree char *label = st_track_label(track->track);
	g_autofree char *name =
		is_thread(track->track) && *track->track->name
			? g_strdup_printf("%s %d: %s", label, track->track->id, purpose)
			: g_strdup_printf("%s: %s", label, purpose);
	st_packets_describe_track(trace->packets, trace->next_uuid, track->parent_uuid, name);
	return trace->next_uuid++;
}

G_GNUC_NO_INLINE static uint64_t deep_lane(StPftrace *trace, Track *track, uint32_t depth)
{
	trace->is_split = true;
	if (!track->deep_uuids)
		track->deep_uuids = g_array_new(FALSE, FALSE, sizeof(uint64_t));
	while (track->deep_uuids->len < depth / LANE_LEVELS) {
		g_autofree char *purpose = g_strdup_printf(
			"from depth %u", (track->deep_uuids->len + 1) * LANE_LEVELS);
		uint64_t uuid = add_lane(trace, track, purpose);
		g_array_append_val(track->deep_uuids, uuid);
	}
	return g_array_index(track->deep_uuids, uint64_t, depth / LANE_LEVELS - 1);
}

static void write_held(void *packets, uint64_t uuid, const StEvent *event)
{
	st_packets_put(packets, uuid, event);
}

/* A late caller pushes down all that its lane holds, unless that is full. */
static void make_room_for_caller(StPftrace *trace, Track *track)
{
	if (track->root_levels == LANE_LEVELS) {
		st_first_events_release(&track->first_events);
		trace->is_split = true;
		track->root_uuid = add_lane(trace, track, "outer calls");
		track->root_levels = 0;
	}
	track->root_levels++;
}

G_GNUC_NO_INLINE static void put_enclose(StPftrace *trace, Track *track, const StEvent *event)
{
	make_room_for_caller(trace, track);
	st_first_events_hold(&track->first_events, track->root_uuid, event);
}

/* A late caller can start inside a gap, so the two cannot share a lane. */
G_GNUC_NO_INLINE static void put_gap(StPftrace *trace, Track *track, const StEvent *event)
{
	st_first_events_release(&track->first_events);
	if (!track->gaps_uuid)
		track->gaps_uuid = add_lane(trace, track, "gaps");
	st_packets_put(trace->packets, track->gaps_uuid, event);
	track->has_events = false;
}

static void put_nested(StPftrace *trace, Track *track, const StEvent *event)
{
	/* A mark stays with the call that it is in. */
	uint32_t depth = event->depth - (event->kind == ST_EVENT_MARK && event->depth);
	uint64_t uuid = track->root_uuid;
	if (G_UNLIKELY(depth >= LANE_LEVELS))
		uuid = deep_lane(trace, track, depth);
	else if (event->kind == ST_EVENT_ENTER)
		track->root_levels = MAX(track->root_levels, depth + 1);

	if (G_LIKELY(event->time_ns != track->first_events.time_ns))
		st_packets_put(trace->packets, uuid, event);
	else
		st_first_events_hold(&track->first_events, uuid, event);
}

G_GNUC_NO_INLINE static void put_console_line(StPftrace *trace, const StEvent *event)
{
	if (!trace->console_uuid) {
		trace->first_ns = MIN(trace->first_ns, event->time_ns);
		trace->console_uuid = trace->next_uuid++;
		st_packets_describe_track(trace->packets, trace->console_uuid, 0, "Console");
	}
	st_packets_put(trace->packets, trace->console_uuid, event);
}

static void add_track(StPftrace *trace, Track *track, const StTrack *shown, int64_t time_ns)
{
	trace->first_ns = MIN(trace->first_ns, time_ns);
	g_ptr_array_add(trace->used, track);
	track->track = shown;
	track->uuid = trace->used->len;
	describe(trace, track);
}

static uint64_t state_lane(StPftrace *trace, const StTrack *shown, int64_t time_ns)
{
	Track *track = st_slots_get(&trace->tracks, shown->index);
	if (!track->uuid)
		add_track(trace, track, shown, time_ns);
	if (!track->states_uuid)
		track->states_uuid = add_lane(trace, track, "state");
	return track->states_uuid;
}

G_GNUC_NO_INLINE static void put_state(StPftrace *trace, const StEvent *event)
{
	if (event->past_state == ST_STATE_UNKNOWN)
		return;
	uint64_t uuid = state_lane(trace, event->track, event->start_ns);
	st_packets_put(trace->packets, uuid, event);
	if (!event->peer)
		return;
	st_packets_put_arrow_end(trace->packets, state_lane(trace, event->peer, event->wake_ns),
				 event->wake_ns, event->count, false);
	st_packets_put_arrow_end(trace->packets, uuid, event->time_ns, event->count, true);
}

G_GNUC_NO_INLINE static void start(StPftrace *trace, Track *track, const StEvent *event)
{
	if (!track->uuid)
		add_track(trace, track, event->track, event->time_ns);
	track->has_events = true;
	track->first_events = (StFirstEvents){write_held, trace->packets, event->time_ns};
	track->root_uuid = track->uuid;
	track->root_levels = 0;
}

void st_pftrace_put(StPftrace *trace, const StEvent *event)
{
	if (G_UNLIKELY(!event->track)) {
		put_console_line(trace, event);
		return;
	}

	Track *track = st_slots_get(&trace->tracks, event->track->index);
	if (G_UNLIKELY(!track->has_events) && event->kind != ST_EVENT_STATE)
		start(trace, track, event);
	switch (event->kind) {
	case ST_EVENT_ENTER:
	case ST_EVENT_LEAVE:
	case ST_EVENT_MARK:
		put_nested(trace, track, event);
		break;
	case ST_EVENT_ENCLOSE:
		put_enclose(trace, track, event);
		break;
	case ST_EVENT_GAP:
		put_gap(trace, track, event);
		break;
	case ST_EVENT_STATE:
		put_state(trace, event);
		break;
	case ST_EVENT_SAMPLE:
		g_assert_not_reached();
	}
}

/* A track of the whole trace, whose name is the notice. Perfetto shows it if it has a mark. */
static void put_notice(StPftrace *trace, const char *name, StEvent *mark)
{
	mark->kind = ST_EVENT_MARK;
	mark->time_ns = trace->first_ns;
	st_packets_describe_track(trace->packets, trace->next_uuid, 0, name);
	st_packets_put(trace->packets, trace->next_uuid++, mark);
}

/* Perfetto takes every time for nanoseconds of the trace's clock. Say so where they are not. */
static void explain_times(StPftrace *trace)
{
	const char *unit = st_time_unit_names[trace->time_unit];
	g_autofree char *name = trace->time_unit == ST_TIME_NS
					? g_strdup("Times are shifted")
					: g_strdup_printf("No clock: times count %s", unit);
	StArg args[] = {{"time_unit", ST_ARG_TEXT, .text = unit},
			{"shift", ST_ARG_SIGNED, .integer = trace->shift_ns}};
	put_notice(trace, name,
		   &(StEvent){.name = "clock", .args = args, .n_args = G_N_ELEMENTS(args)});
}

void st_pftrace_put_caveats(StPftrace *trace, const StRun *run)
{
	g_auto(GStrv) caveats = st_run_list_caveats_but_gaps(run);
	if (*caveats)
		trace->first_ns = MIN(trace->first_ns, run->first_ns);
	for (char **caveat = caveats; *caveat; caveat++)
		put_notice(trace, *caveat, &(StEvent){.name = *caveat});
}

void st_pftrace_finish(StPftrace *trace, StNotes *notes)
{
	for (size_t i = 0; i < trace->used->len; i++) {
		Track *track = trace->used->pdata[i];
		st_first_events_release(&track->first_events);
		describe(trace, track);
	}
	if (trace->first_ns < INT64_MAX && (trace->shift_ns || trace->time_unit != ST_TIME_NS))
		explain_times(trace);

	if (trace->is_split)
		st_notes_add(notes,
			     "Perfetto nests only %d calls, so deeper stacks go on in further "
			     "tracks; `max-depth` drops them",
			     LANE_LEVELS);
	if (st_packets_count_clamped(trace->packets))
		st_notes_add(notes, "Perfetto has no negative times, so some calls are shown "
				    "starting late; move the trace with `clock-offset`");
}
