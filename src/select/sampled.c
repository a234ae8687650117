#include "base/slots.h"
#include "select/stage.h"

/* For a lone sample of unknown period: perf's and DTrace's usual order of magnitude. */
#define DEFAULT_PERIOD_NS 1000000

typedef struct {
	const StFunction *function;
	int64_t start_ns, children_ns;
} Call;

typedef struct {
	const StTrack *track;
	GArray *calls;
	int32_t cpu;
	int64_t sample_ns, last_ns, state_ns;
	int64_t period_ns;
	int64_t usual_interval_ns;
	bool is_sampled, is_busy;
	StState state;
	bool shows_wait; /* The innermost call is the one that it waits in. */
	bool is_traced;	 /* It has real calls, with which sampled ones would not nest. */
} Track;

typedef struct {
	StStage stage;
	StNotes *notes;
	bool has_weights;
	StSlots tracks;
	GPtrArray *busy; /* Tracks with open calls. */
	int64_t next_quiet_ns;
} Sampled;

static void track_clear(Track *track)
{
	g_clear_pointer(&track->calls, g_array_unref);
}

static void leave_to(Sampled *sampled, Track *track, size_t depth, int64_t time_ns)
{
	track->last_ns = MAX(track->last_ns, time_ns);
	while (track->calls->len > depth) {
		Call *call = &g_array_index(track->calls, Call, track->calls->len - 1);
		int64_t duration_ns = track->last_ns - call->start_ns;
		if (track->calls->len > 1)
			call[-1].children_ns += duration_ns;
		st_event_put(sampled->stage.next,
			     &(StEvent){
				     .kind = ST_EVENT_LEAVE,
				     .begin = ST_SAMPLED,
				     .end = ST_SAMPLED,
				     .cpu = track->cpu,
				     .depth = track->calls->len - 1,
				     .track = track->track,
				     .function = call->function,
				     .time_ns = track->last_ns,
				     .start_ns = call->start_ns,
				     .self_ns = duration_ns - call->children_ns,
			     });
		g_array_set_size(track->calls, track->calls->len - 1);
	}
}

/* A thread that misses two samples has stopped running. */
static int64_t quiet_time(const Track *track)
{
	return track->sample_ns + st_sample_lifetime_ns(track->period_ns);
}

static void end_calls(Sampled *sampled, Track *track, int64_t latest_ns)
{
	if (track->calls)
		leave_to(sampled, track, 0, MIN(track->sample_ns + track->period_ns, latest_ns));
}

/* Where states are known, a quiet thread may be waiting inside its calls. Its next event tells. */
static void end_quiet_tracks(Sampled *sampled, int64_t now_ns)
{
	sampled->next_quiet_ns = INT64_MAX;
	size_t kept = 0;
	for (size_t i = 0; i < sampled->busy->len; i++) {
		Track *track = sampled->busy->pdata[i];
		if (!track->state && quiet_time(track) < now_ns)
			end_calls(sampled, track, now_ns);
		track->is_busy = !track->state && track->calls->len;
		if (track->is_busy) {
			sampled->busy->pdata[kept++] = track;
			sampled->next_quiet_ns = MIN(sampled->next_quiet_ns, quiet_time(track));
		}
	}
	g_ptr_array_set_size(sampled->busy, (int)kept);
}

/* Without a recorded period: an estimate that falls at once and rises slowly, past the sleeps. */
static void learn_period(Track *track, const StEvent *sample)
{
	int64_t interval_ns = track->is_sampled ? sample->time_ns - track->sample_ns : 0;
	int64_t *usual_ns = &track->usual_interval_ns;
	if (interval_ns > 0)
		*usual_ns = !*usual_ns ? MIN(interval_ns, 10 * DEFAULT_PERIOD_NS)
				       : (3 * *usual_ns + MIN(interval_ns, 2 * *usual_ns) + 3) / 4;
	*usual_ns = MIN(*usual_ns, 1000LL * DEFAULT_PERIOD_NS);
	track->period_ns = sample->period_ns;
	if (!track->period_ns)
		track->period_ns = *usual_ns ? *usual_ns : DEFAULT_PERIOD_NS;
	track->sample_ns = sample->time_ns;
	track->is_sampled = true;
}

/* Makes the open calls those of a sample, or of the place where the thread waits. */
static void show_frames(Sampled *sampled, Track *track, const StEvent *sample)
{
	if (!track->calls) {
		track->calls = g_array_new(FALSE, FALSE, sizeof(Call));
		track->track = sample->track;
		track->last_ns = track->sample_ns = sample->time_ns;
		if (!track->is_sampled)
			track->period_ns = DEFAULT_PERIOD_NS;
	}
	size_t common = 0;
	while (common < MIN(track->calls->len, sample->n_frames) &&
	       g_array_index(track->calls, Call, common).function ==
		       sample->frames[common].function)
		common++;
	leave_to(sampled, track, common, sample->time_ns);
	track->cpu = sample->cpu;

	/* The outermost frame of an unfinished stack is no root, and says so. */
	StArg problem = {"incomplete", ST_ARG_TEXT, .text = sample->problem};
	for (size_t i = common; i < sample->n_frames; i++) {
		Call call = {sample->frames[i].function, track->last_ns, 0};
		g_array_append_val(track->calls, call);
		st_event_put(sampled->stage.next, &(StEvent){
							  .kind = ST_EVENT_ENTER,
							  .begin = ST_SAMPLED,
							  .cpu = sample->cpu,
							  .depth = i,
							  .track = sample->track,
							  .function = call.function,
							  .time_ns = call.start_ns,
							  .start_ns = call.start_ns,
							  .period_ns = track->period_ns,
							  .args = &problem,
							  .n_args = !i && sample->problem,
						  });
	}
}

static void put_sample(Sampled *sampled, Track *track, const StEvent *sample)
{
	if (!track->is_busy)
		g_ptr_array_add(sampled->busy, track);
	track->is_busy = true;
	learn_period(track, sample);
	sampled->has_weights |= sample->count > 1 && !sample->period_ns;
	sampled->next_quiet_ns = MIN(sampled->next_quiet_ns, quiet_time(track));
	show_frames(sampled, track, sample);
}

/*
 * Calls stay open while their thread is pre-empted, and through a wait whose stack is known. When
 * it runs again, they stand for one period, as after a sample.
 */
static void put_state(Sampled *sampled, Track *track, StEvent event)
{
	bool is_switch_sample = track->is_sampled &&
				event.time_ns < track->sample_ns + ST_SWITCH_SAMPLE_NS &&
				track->sample_ns > track->state_ns;
	if (event.n_frames)
		show_frames(sampled, track, &event);
	else if (!event.state || (event.state == ST_STATE_BLOCKED && !is_switch_sample))
		end_calls(sampled, track, event.time_ns);

	/* It may come late, when the last sample's period has been shown in full. */
	event.time_ns = MAX(event.time_ns, track->last_ns);
	event.start_ns = CLAMP(track->state_ns, event.start_ns, event.time_ns);
	event.wake_ns = CLAMP(event.wake_ns, event.start_ns, event.time_ns);
	event.depth += track->calls->len;
	track->state_ns = track->last_ns = event.time_ns;
	bool ends_call = track->shows_wait && !event.n_frames && track->calls->len;
	track->shows_wait = event.n_frames;
	event.n_frames = 0;
	event.problem = NULL;
	st_event_put(sampled->stage.next, &event);
	if (ends_call)
		leave_to(sampled, track, track->calls->len - 1, event.time_ns);
}

/* Before each event of a track whose state is known. */
static void catch_up(Sampled *sampled, Track *track, int64_t time_ns)
{
	if (st_state_is_off_cpu(track->state))
		track->sample_ns = time_ns;
	else if (quiet_time(track) < time_ns)
		end_calls(sampled, track, time_ns);
}

/* Sampled calls would not nest with real ones, so among those a sample is a mark. */
static void put_as_mark(Sampled *sampled, const StEvent *sample)
{
	StArg args[] = {
		{"event", ST_ARG_TEXT, .text = sample->name},
		{"function", ST_ARG_TEXT,
		 .text = sample->frames[sample->n_frames - 1].function->name},
	};
	st_event_put(sampled->stage.next,
		     &(StEvent){ST_EVENT_MARK, .cpu = sample->cpu, .depth = sample->depth,
				.track = sample->track, .time_ns = sample->time_ns,
				.name = "sample", .args = args, .n_args = G_N_ELEMENTS(args)});
}

/* Any other event of a track that has had sampled calls. A real call or a gap ends them. */
static void put_among_samples(Sampled *sampled, Track *track, StEvent event)
{
	switch (event.kind) {
	case ST_EVENT_SAMPLE:
	case ST_EVENT_MARK:
		event.depth += track->calls->len;
		break;
	case ST_EVENT_ENTER:
	case ST_EVENT_LEAVE:
	case ST_EVENT_ENCLOSE:
		end_calls(sampled, track, event.time_ns);
		break;
	case ST_EVENT_GAP:
		end_calls(sampled, track, event.time_ns);
		event.start_ns = CLAMP(track->last_ns, event.start_ns, event.time_ns);
		break;
	case ST_EVENT_STATE:
		put_state(sampled, track, event);
		return;
	}
	track->last_ns = MAX(track->last_ns, event.time_ns);
	st_event_put(sampled->stage.next, &event);
}

G_GNUC_NO_INLINE static void put_any(Sampled *sampled, const StEvent *event)
{
	Track *track = st_slots_get(&sampled->tracks, event->track->index);
	if (G_UNLIKELY(event->time_ns > sampled->next_quiet_ns))
		end_quiet_tracks(sampled, event->time_ns);

	track->is_traced |= st_event_is_call(event);
	if (G_UNLIKELY(track->calls && track->state))
		catch_up(sampled, track, event->time_ns);
	bool has_place = false;
	if (G_UNLIKELY(event->kind == ST_EVENT_STATE)) {
		track->state = event->state;
		has_place = event->n_frames;
	}

	if (G_LIKELY(event->kind != ST_EVENT_SAMPLE && !track->calls && !has_place))
		st_event_put(sampled->stage.next, event);
	else if (event->kind != ST_EVENT_SAMPLE)
		put_among_samples(sampled, track, *event);
	else if (track->is_traced)
		put_as_mark(sampled, event);
	else
		put_sample(sampled, track, event);
}

/* A traced thread's events, which come by the million, pass as they are. */
static void put(StConsumer *consumer, const StEvent *event)
{
	Sampled *sampled = (Sampled *)consumer;
	const Track *track = st_slots_peek(&sampled->tracks, event->track->index);
	if (G_LIKELY(track && track->is_traced && !track->calls && event->kind != ST_EVENT_SAMPLE &&
		     event->time_ns <= sampled->next_quiet_ns))
		st_event_put(sampled->stage.next, event);
	else
		put_any(sampled, event);
}

static void finish(StStage *stage)
{
	Sampled *sampled = (Sampled *)stage;
	/* Every track's state ends as unknown, so none is left out. */
	end_quiet_tracks(sampled, INT64_MAX);
	if (sampled->has_weights)
		st_notes_add(sampled->notes, "a timeline does not show how often each aggregated "
					     "stack occurred; a flame graph or a report does");
}

static void sampled_free(StStage *stage)
{
	Sampled *sampled = (Sampled *)stage;
	st_slots_clear(&sampled->tracks);
	g_ptr_array_unref(sampled->busy);
	g_free(sampled);
}

StStage *st_sampled_new(StNotes *notes, StConsumer *next)
{
	Sampled *sampled = g_new0(Sampled, 1);
	sampled->stage = (StStage){{put}, next, .finish = finish, .free = sampled_free};
	st_slots_init(&sampled->tracks, sizeof(Track), (GDestroyNotify)track_clear);
	sampled->notes = notes;
	sampled->busy = g_ptr_array_new();
	sampled->next_quiet_ns = INT64_MAX;
	return &sampled->stage;
}
