#include "select/criteria.h"
#include "select/stage.h"

/* Where a walk down a stack has got to. */
typedef struct {
	bool is_inside; /* Of a root, or none is needed. */
	bool is_excluded;
	bool is_kept;	/* The last frame. */
	uint32_t depth; /* How many are kept. */
} Path;

typedef struct {
	const StFunction *function;
	StHow begin;
	StCallKind kind;
	int32_t cpu;
	int64_t start_ns, children_ns;
} Kept;

typedef struct {
	GArray *paths; /* One for each open call. */
	GArray *kept;
	uint32_t n_put; /* The rest of `kept` began before `begin`, and wait for it. */
	uint32_t n_cut; /* The last of `kept`, if cut before `begin` with nothing known since. */
	const StTrack *shown;
	int64_t outermost_ns, first_ns;
	bool has_events, has_begun;
	const char *judged_name;
	bool is_selected;
	/* The thread's state, and the one that the output has had since `shown_ns`. */
	StState state, shown_state;
	int64_t shown_ns;
	/* The event that began the state, if it has a stack of which a part is selected. */
	StEvent place;
	void *place_memory;
} Track;

typedef struct {
	StStage stage;
	StCriteria criteria;
	StNotes *notes;
	const StRun *run;
	StSlots tracks;
	GArray *frames;
	bool has_begun;
	StOutcome outcome;
} Select;

static void track_clear(Track *track)
{
	g_array_unref(track->paths);
	g_array_unref(track->kept);
	g_free(track->place_memory);
}

static Path step(Select *select, Path path, const StFunction *function, bool may_keep)
{
	const StVerdict *verdict = st_criteria_function(&select->criteria, function);
	path.is_inside |= verdict->is_root;
	path.is_excluded |= verdict->is_excluded;
	path.is_kept = may_keep && path.is_inside && !path.is_excluded && !verdict->is_hidden &&
		       path.depth < select->criteria.max_depth;
	path.depth += path.is_kept;
	return path;
}

static Path current_path(const Select *select, const Track *track)
{
	return track->paths->len ? g_array_index(track->paths, Path, track->paths->len - 1)
				 : (Path){.is_inside = !select->criteria.needs_root};
}

static void emit(Select *select, Track *track, StEvent *event)
{
	if (!track->has_events)
		track->first_ns = event->time_ns;
	track->has_events = true;
	select->outcome.has_marks |= event->kind == ST_EVENT_MARK;
	select->outcome.has_states |= event->kind == ST_EVENT_STATE;
	select->outcome.has_stacks |= st_event_is_call(event) || event->n_frames;
	st_event_put(select->stage.next, event);
}

/* The calls that were open at `begin`. */
static void put_waiting(Select *select, Track *track, const StTrack *shown)
{
	for (; track->n_put < track->kept->len; track->n_put++) {
		Kept *kept = &g_array_index(track->kept, Kept, track->n_put);
		kept->begin = ST_CUT;
		kept->start_ns = select->criteria.begin_ns;
		emit(select, track,
		     &(StEvent){ST_EVENT_ENTER, ST_CUT, .call_kind = kept->kind, .cpu = kept->cpu,
				.depth = track->n_put, .track = shown, .function = kept->function,
				.time_ns = kept->start_ns, .start_ns = kept->start_ns});
	}
}

/* Ends the innermost kept call, with the time and end of `event`. */
static void leave_kept(Select *select, Track *track, StEvent *event)
{
	Kept *kept = &g_array_index(track->kept, Kept, track->kept->len - 1);
	if (track->n_put == track->kept->len) {
		int64_t duration_ns = event->time_ns - kept->start_ns;
		*(--track->n_put ? &kept[-1].children_ns : &track->outermost_ns) += duration_ns;
		event->function = kept->function;
		event->begin = kept->begin;
		event->call_kind = kept->kind;
		event->depth = track->n_put;
		event->start_ns = kept->start_ns;
		event->self_ns = duration_ns - kept->children_ns;
		emit(select, track, event);
	}
	g_array_set_size(track->kept, track->kept->len - 1);
}

static void cut_at_end(Select *select, Track *track, const StEvent *event)
{
	while (track->kept->len)
		leave_kept(select, track,
			   &(StEvent){ST_EVENT_LEAVE, .end = ST_CUT, .cpu = event->cpu,
				      .track = event->track, .time_ns = select->criteria.end_ns});
}

static void enter(Select *select, Track *track, StEvent *event)
{
	const StCriteria *criteria = &select->criteria;
	bool may_keep = track->is_selected && st_criteria_cpu(criteria, event->cpu) &&
			MAX(event->start_ns, criteria->begin_ns) <= criteria->end_ns;
	Path path = step(select, current_path(select, track), event->function, may_keep);
	g_array_append_val(track->paths, path);
	if (!path.is_kept)
		return;

	Kept kept = {event->function, event->begin,    event->call_kind,
		     event->cpu,      event->start_ns, 0};
	if (event->kind == ST_EVENT_ENCLOSE && event->time_ns >= criteria->begin_ns) {
		if (event->start_ns < criteria->begin_ns)
			kept.start_ns = MAX(event->start_ns,
					    MIN(track->has_events ? track->first_ns - 1 : INT64_MAX,
						criteria->begin_ns));
		kept.children_ns = track->outermost_ns;
		track->outermost_ns = 0;
	}
	g_array_append_val(track->kept, kept);
	if (event->time_ns < criteria->begin_ns)
		return;

	bool is_late = event->time_ns > criteria->end_ns;
	event->depth = track->n_put++;
	event->start_ns = kept.start_ns;
	event->time_ns = MIN(event->time_ns, criteria->end_ns);
	emit(select, track, event);
	track->first_ns = MIN(track->first_ns, kept.start_ns);
	if (is_late)
		cut_at_end(select, track, event);
}

static void leave(Select *select, Track *track, StEvent *event)
{
	bool is_kept = current_path(select, track).is_kept && track->kept->len;
	if (is_kept && event->end == ST_CUT && event->time_ns < select->criteria.begin_ns)
		track->n_cut++;
	else if (is_kept)
		leave_kept(select, track, event);
	g_array_set_size(track->paths, track->paths->len - 1);
}

static bool select_frames(Select *select, StEvent *sample)
{
	Path path = {.is_inside = !select->criteria.needs_root};
	g_array_set_size(select->frames, 0);
	for (size_t i = 0; i < sample->n_frames; i++) {
		path = step(select, path, sample->frames[i].function, true);
		if (path.is_kept)
			g_array_append_val(select->frames, sample->frames[i]);
	}
	sample->frames = (StFrame *)select->frames->data;
	sample->n_frames = select->frames->len;
	return sample->n_frames > 0;
}

static void put_instant(Select *select, Track *track, StEvent *event)
{
	const StCriteria *criteria = &select->criteria;
	Path path = current_path(select, track);
	if (event->time_ns < criteria->begin_ns || event->time_ns > criteria->end_ns ||
	    !st_criteria_cpu(criteria, event->cpu))
		return;
	event->depth = track->n_put;
	if (event->kind == ST_EVENT_SAMPLE ? select_frames(select, event)
					   : path.is_inside && !path.is_excluded)
		emit(select, track, event);
}

static void put_gap(Select *select, Track *track, StEvent *event)
{
	event->start_ns = MAX(event->start_ns, select->criteria.begin_ns);
	event->time_ns = MIN(event->time_ns, select->criteria.end_ns);
	if (event->start_ns > event->time_ns)
		return;
	emit(select, track, event);
	track->outermost_ns = 0;
	track->has_events = false;
}

/*
 * Brings the output's state up to date at `time_ns`. Outside what is selected, it is unknown.
 * `change` is the event that ends the thread's state now, or NULL.
 */
static void show_state(Select *select, Track *track, int64_t time_ns, const StEvent *change)
{
	const StCriteria *criteria = &select->criteria;
	bool is_shown = track->is_selected &&
			(current_path(select, track).is_inside || track->place.n_frames) &&
			time_ns <= criteria->end_ns;
	StState state = is_shown ? track->state : ST_STATE_UNKNOWN;
	if (state == track->shown_state || time_ns < criteria->begin_ns)
		return;

	StEvent event = change && track->shown_state ? *change
						     : (StEvent){ST_EVENT_STATE, .cpu = ST_ID_NONE,
								 .track = track->shown};
	event.depth = track->n_put;
	event.time_ns = MIN(time_ns, criteria->end_ns);
	event.start_ns = track->shown_state ? track->shown_ns : event.time_ns;
	event.wake_ns = CLAMP(event.wake_ns, event.start_ns, event.time_ns);
	if (change && change->wake_ns != event.wake_ns && time_ns > criteria->end_ns)
		event.peer = NULL;
	event.frames = track->place.frames;
	event.n_frames = state ? track->place.n_frames : 0;
	event.problem = event.n_frames ? track->place.problem : NULL;
	event.past_state = track->shown_state;
	event.state = track->shown_state = state;
	track->shown_ns = event.time_ns;
	emit(select, track, &event);
}

static void take_state(Select *select, Track *track, const StEvent *event)
{
	track->state = event->state;
	g_free(track->place_memory);
	track->place = (StEvent){
		.frames = event->frames, .n_frames = event->n_frames, .problem = event->problem};
	select_frames(select, &track->place);
	track->place_memory = st_event_keep(&track->place);
}

/* What was open at `begin`, and what is open at `end`, show when an event passes those times. */
static void cross_limits(Select *select, Track *track, const StEvent *event)
{
	const StCriteria *criteria = &select->criteria;
	if (event->time_ns >= criteria->begin_ns && criteria->begin_ns <= criteria->end_ns) {
		put_waiting(select, track, event->track);
		if (track->state && !track->has_begun)
			show_state(select, track, criteria->begin_ns, NULL);
		track->has_begun = true;
	}
	if (event->time_ns > criteria->end_ns) {
		show_state(select, track, event->time_ns,
			   event->kind == ST_EVENT_STATE ? event : NULL);
		cut_at_end(select, track, event);
	}
}

static Track *find_track(Select *select, const StTrack *shown)
{
	Track *track = st_slots_get(&select->tracks, shown->index);
	if (!track->paths) {
		track->shown = shown;
		track->paths = g_array_new(FALSE, FALSE, sizeof(Path));
		track->kept = g_array_new(FALSE, FALSE, sizeof(Kept));
	}
	if (track->judged_name != shown->name) {
		track->judged_name = shown->name;
		track->is_selected = st_criteria_track(&select->criteria, shown);
	}
	return track;
}

static void begin(Select *select)
{
	if (!select->has_begun)
		st_criteria_start(&select->criteria, select->run->first_ns);
	select->has_begun = true;
}

StTimeWindow st_select_find_window(StStage *stage)
{
	Select *select = (Select *)stage;
	begin(select);
	return (StTimeWindow){select->criteria.begin_ns, select->criteria.end_ns};
}

static void put(StConsumer *consumer, const StEvent *given)
{
	Select *select = (Select *)consumer;
	StCriteria *criteria = &select->criteria;
	begin(select);
	select->outcome.lacks_cpus &= given->cpu < 0;

	Track *track = find_track(select, given->track);
	StEvent event = *given;
	if (event.kind != ST_EVENT_LEAVE || event.end != ST_CUT ||
	    event.time_ns >= criteria->begin_ns) {
		g_array_set_size(track->kept, track->kept->len - track->n_cut);
		track->n_cut = 0;
	}
	cross_limits(select, track, &event);
	/* A source line is in the caller, and means nothing under another one. */
	if (!current_path(select, track).is_kept || event.depth != track->paths->len)
		event.line = 0;

	/* A thread's name can change, so one that is not selected is still followed. */
	switch (event.kind) {
	case ST_EVENT_ENTER:
	case ST_EVENT_ENCLOSE:
		enter(select, track, &event);
		break;
	case ST_EVENT_LEAVE:
		leave(select, track, &event);
		break;
	case ST_EVENT_SAMPLE:
	case ST_EVENT_MARK:
		if (track->is_selected)
			put_instant(select, track, &event);
		break;
	case ST_EVENT_GAP:
		if (track->is_selected)
			put_gap(select, track, &event);
		break;
	case ST_EVENT_STATE:
		take_state(select, track, &event);
		break;
	}
	if (track->state || track->shown_state)
		show_state(select, track, given->time_ns,
			   event.kind == ST_EVENT_STATE ? given : NULL);
}

/* A thread that blocked before `begin`, for good, is what a user looking for a deadlock wants. */
static void put_blocked(Select *select, Track *track)
{
	put_waiting(select, track, track->shown);
	while (track->kept->len)
		leave_kept(select, track,
			   &(StEvent){ST_EVENT_LEAVE, .end = ST_CUT, .cpu = ST_ID_NONE,
				      .track = track->shown, .time_ns = select->criteria.begin_ns});
}

static void finish(StStage *stage)
{
	Select *select = (Select *)stage;
	begin(select);
	bool has_window =
		select->criteria.begin_ns <= MIN(select->run->last_ns, select->criteria.end_ns);
	for (size_t i = 0; has_window && i < st_slots_count(&select->tracks); i++) {
		Track *track = st_slots_peek(&select->tracks, i);
		if (track && track->n_cut)
			put_blocked(select, track);
	}
	if (select->run->has_events)
		st_criteria_explain(&select->criteria, select->run, select->outcome, select->notes);
}

static void select_free(StStage *stage)
{
	Select *select = (Select *)stage;
	st_criteria_clear(&select->criteria);
	st_slots_clear(&select->tracks);
	g_array_unref(select->frames);
	g_free(select);
}

StStage *st_select_new(const StParams *params, StNotes *notes, const StRun *run, StConsumer *next,
		       GError **error)
{
	Select *select = g_new0(Select, 1);
	select->stage = (StStage){{put}, next, .finish = finish, .free = select_free};
	select->outcome.lacks_cpus = true;
	select->notes = notes;
	select->run = run;
	select->frames = g_array_new(FALSE, FALSE, sizeof(StFrame));
	st_slots_init(&select->tracks, sizeof(Track), (GDestroyNotify)track_clear);
	if (!st_criteria_init(&select->criteria, params, error)) {
		select_free(&select->stage);
		return NULL;
	}
	return &select->stage;
}
