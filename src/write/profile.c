#include "write/profile.h"

/* A track's calls since its last gap stay apart, since a caller of them all may yet be learnt. */
typedef struct StProfileTrack {
	StTree tree;
	uint32_t at;
	const StTrack *track;
	/* For the weights of states: the thread's since `last_ns`. */
	StState state;
	int64_t last_ns;
	/* Outside calls: the stack of its wait or of its last sample, or 0. */
	uint32_t sampled;
	int64_t sample_ns, stale_ns; /* From the second on, that sample no longer tells. */
} Track;

static void track_clear(Track *track)
{
	st_tree_clear(&track->tree);
}

void st_profile_init(StProfile *profile, StWeight weight, bool per_thread, bool has_counts)
{
	*profile = (StProfile){weight, per_thread};
	st_tree_init(&profile->tree, has_counts);
	profile->labels = g_array_new(FALSE, TRUE, sizeof(StLabel));
	g_array_set_size(profile->labels, ST_FIXED_LABELS);
	st_slots_init(&profile->tracks, sizeof(Track), (GDestroyNotify)track_clear);
}

void st_profile_clear(StProfile *profile)
{
	st_tree_clear(&profile->tree);
	g_array_unref(profile->labels);
	st_slots_clear(&profile->tracks);
}

static uint32_t function_label(const StFunction *function)
{
	return ST_FIXED_LABELS + 2 * function->index;
}

static uint32_t track_label(const StTrack *track)
{
	return ST_FIXED_LABELS + 2 * track->index + 1;
}

static uint32_t define(StProfile *profile, uint32_t label, StLabel meaning)
{
	if (label >= profile->labels->len)
		g_array_set_size(profile->labels, label + 1);
	g_array_index(profile->labels, StLabel, label) = meaning;
	return label;
}

static inline uint32_t descend(StProfile *profile, StTree *tree, uint32_t at,
			       const StFunction *function)
{
	uint32_t label = function_label(function);
	uint32_t child = *st_tree_slot(tree, at, label);
	if (G_LIKELY(child != ST_NO_NODE))
		return child;
	return st_tree_child(tree, at, define(profile, label, (StLabel){function}));
}

static uint32_t root_of(StProfile *profile, const StTrack *track)
{
	if (!profile->per_thread)
		return profile->tree.root;
	return st_tree_child(&profile->tree, profile->tree.root,
			     define(profile, track_label(track), (StLabel){.track = track}));
}

static void settle(StProfile *profile, Track *track)
{
	if (track->tree.count > 1)
		st_tree_graft(&profile->tree, root_of(profile, track->track), &track->tree);
	st_tree_clear(&track->tree);
}

static uint32_t descend_frames(StProfile *profile, StTree *tree, uint32_t at, const StEvent *event)
{
	if (event->problem)
		at = st_tree_child(tree, at, ST_LABEL_INCOMPLETE);
	for (size_t i = 0; i < event->n_frames; i++)
		at = descend(profile, tree, at, event->frames[i].function);
	return at;
}

static void put_sample(StProfile *profile, const StEvent *sample)
{
	StTree *tree = &profile->tree;
	uint32_t at = descend_frames(profile, tree, root_of(profile, sample->track), sample);
	int64_t count = (int64_t)MIN(sample->count, INT64_MAX);
	st_tree_weigh(tree, at, profile->weight == ST_WEIGHT_SAMPLES ? count : sample->period_ns,
		      false);
	st_tree_count(tree, at, count);
}

G_GNUC_NO_INLINE static void take_steps(StProfile *profile)
{
	for (size_t i = 0; i < profile->n_steps; i++) {
		const StProfileStep *step = &profile->steps[i];
		Track *track = step->track;
		StTree *tree = &track->tree;
		if (step->function) {
			track->at = descend(profile, tree, track->at, step->function);
		} else {
			st_tree_weigh(tree, track->at, step->weight, step->is_untimed);
			st_tree_count(tree, track->at, 1);
			track->at = tree->nodes[track->at].parent;
		}
	}
	profile->n_steps = 0;
}

static inline void add_step(StProfile *profile, StProfileStep step)
{
	profile->steps[profile->n_steps++] = step;
	if (profile->n_steps == G_N_ELEMENTS(profile->steps))
		take_steps(profile);
}

/* A pre-empted thread is where it was last sampled. A blocked one is not, unless that was just now.
 */
static void place_wait(StProfile *profile, Track *track, const StEvent *event)
{
	if (st_state_is_off_cpu(track->state))
		track->stale_ns += event->time_ns - track->last_ns;
	bool is_state = event->kind == ST_EVENT_STATE;
	if (event->n_frames && (is_state || event->kind == ST_EVENT_SAMPLE)) {
		track->sampled = descend_frames(profile, &track->tree, track->tree.root, event);
		track->sample_ns = event->time_ns;
		track->stale_ns = event->time_ns + st_sample_lifetime_ns(event->period_ns);
		return;
	}
	bool is_switch_sample = is_state && st_state_is_off_cpu(event->state) &&
				track->last_ns == track->sample_ns &&
				event->time_ns < track->sample_ns + ST_SWITCH_SAMPLE_NS;
	bool stays = is_state && event->state != ST_STATE_BLOCKED &&
		     track->state != ST_STATE_BLOCKED && event->time_ns < track->stale_ns;
	if (!is_switch_sample && !stays)
		track->sampled = 0;
}

/* Gives the time since the track's last event to its innermost call, if the state was the weight.
 */
static void weigh_state(StProfile *profile, Track *track, const StEvent *event)
{
	take_steps(profile);
	StTree *tree = &track->tree;
	bool counts = profile->weight == ST_WEIGHT_RUNNING ? track->state == ST_STATE_RUNNING
							   : st_state_is_off_cpu(track->state);
	if (counts && event->time_ns > track->last_ns) {
		uint32_t at = track->at;
		if (at == tree->root && track->sampled)
			at = track->sampled;
		else if (at == tree->root)
			at = st_tree_child(tree, at, ST_LABEL_INCOMPLETE);
		st_tree_weigh(tree, at, event->time_ns - track->last_ns, false);
	}
	if (profile->weight == ST_WEIGHT_WAITING)
		place_wait(profile, track, event);
	track->last_ns = event->time_ns;
	if (event->kind == ST_EVENT_STATE)
		track->state = event->state;
}

static inline int64_t weigh_call(StWeight weight, const StEvent *leave)
{
	return weight == ST_WEIGHT_TIME ? MAX(leave->self_ns, 0) : weight == ST_WEIGHT_CALLS;
}

static inline void add_entry(StProfile *profile, Track *track, const StEvent *event)
{
	__builtin_prefetch(event->function);
	add_step(profile, (StProfileStep){track, event->function});
}

static inline void add_exit(StProfile *profile, Track *track, const StEvent *event)
{
	add_step(profile, (StProfileStep){track, NULL, weigh_call(profile->weight, event),
					  !st_event_is_timed(event)});
}

G_GNUC_NO_INLINE static void put_any(StProfile *profile, const StEvent *event)
{
	if (profile->weight == ST_WEIGHT_SAMPLES || profile->weight == ST_WEIGHT_SAMPLED_TIME) {
		if (event->kind == ST_EVENT_SAMPLE)
			put_sample(profile, event);
		return;
	}

	Track *track = st_slots_get(&profile->tracks, event->track->index);
	StTree *tree = &track->tree;
	if (G_UNLIKELY(!tree->nodes)) {
		st_tree_init(tree, profile->tree.counts);
		track->at = tree->root;
		track->track = event->track;
	}

	if (G_UNLIKELY(profile->weight == ST_WEIGHT_RUNNING ||
		       profile->weight == ST_WEIGHT_WAITING))
		weigh_state(profile, track, event);
	switch (event->kind) {
	case ST_EVENT_ENTER:
		add_entry(profile, track, event);
		break;
	case ST_EVENT_LEAVE:
		add_exit(profile, track, event);
		break;
	case ST_EVENT_ENCLOSE:
		take_steps(profile);
		track->at = st_tree_enclose(tree, define(profile, function_label(event->function),
							 (StLabel){event->function}));
		break;
	case ST_EVENT_GAP:
		take_steps(profile);
		settle(profile, track);
		break;
	case ST_EVENT_SAMPLE:
	case ST_EVENT_MARK:
	case ST_EVENT_STATE:
		break;
	}
}

/* Nearly every event is an entry or an exit on a known track. Those skip the other cases. */
void st_profile_put(StProfile *profile, const StEvent *event)
{
	Track *track = st_slots_peek(&profile->tracks, event->track->index);
	bool is_usual = track && track->tree.nodes &&
			(profile->weight == ST_WEIGHT_TIME || profile->weight == ST_WEIGHT_CALLS);
	if (is_usual && event->kind == ST_EVENT_ENTER)
		add_entry(profile, track, event);
	else if (is_usual && event->kind == ST_EVENT_LEAVE)
		add_exit(profile, track, event);
	else
		put_any(profile, event);
}

uint32_t st_profile_find_free_index(StProfile *profile)
{
	take_steps(profile);
	return (profile->labels->len - ST_FIXED_LABELS + 1) / 2;
}

void st_profile_finish(StProfile *profile)
{
	take_steps(profile);
	for (size_t i = 0; i < st_slots_count(&profile->tracks); i++) {
		Track *track = st_slots_peek(&profile->tracks, i);
		if (track)
			settle(profile, track);
	}
}
