/* sink.stacktrace.pprof */
#include <inttypes.h>

#include "write/figures.h"
#include "write/names.h"
#include "write/outline.h"
#include "write/pprof/message.h"
#include "write/profiles.h"

/* A clock that shows less than this does not count from 1970. */
#define YEAR_2001_NS INT64_C(1000000000000000000)

static const StParamSpec params[] = {
	{"per-thread", ST_PARAM_BOOL, "true",
	 "Label each stack with its thread and process. Without that, the file is smaller."},
	{"max-levels", ST_PARAM_COUNT, "2048",
	 "Levels beyond this many become one frame, [deeper]; 0 for no limit."},
	{0},
};

typedef struct {
	StWriter writer;
	StWriterContext context;
	StPlaces *places; /* NULL until there is a line or a sample. */
	StProfiles profiles;
	GArray *frames; /* Of the last sample. */
} Pprof;

static StPlaces *borrow_places(Pprof *pprof)
{
	if (!pprof->places)
		pprof->places = st_places_new(st_profile_find_free_index(&pprof->profiles.calls));
	return pprof->places;
}

static const StFunction *stand_in(Pprof *pprof, StFrame frame)
{
	return &st_places_intern(borrow_places(pprof), frame)->stand_in;
}

G_GNUC_NO_INLINE static void put_sample(Pprof *pprof, const StEvent *sample)
{
	StFrame *frames = (StFrame *)g_array_set_size(pprof->frames, sample->n_frames)->data;
	for (size_t i = 0; i < sample->n_frames; i++)
		frames[i].function = stand_in(pprof, sample->frames[i]);
	StEvent placed = *sample;
	placed.frames = frames;
	st_profiles_put(&pprof->profiles, &placed);
}

/* A sample's frame has a line of its own function. An entry has the line of its caller. */
G_GNUC_NO_INLINE static void put_entry(Pprof *pprof, const StEvent *entry)
{
	StFrame frame = {entry->function, entry->file, entry->line};
	st_profiles_put(&pprof->profiles,
			&(StEvent){entry->kind, .track = entry->track,
				   .function = stand_in(pprof, frame), .time_ns = entry->time_ns});
}

static void put(StConsumer *consumer, const StEvent *event)
{
	Pprof *pprof = (Pprof *)consumer;
	switch (event->kind) {
	case ST_EVENT_ENTER:
	case ST_EVENT_ENCLOSE:
		if (!pprof->places && !event->line)
			break;
		put_entry(pprof, event);
		return;
	case ST_EVENT_SAMPLE:
		put_sample(pprof, event);
		return;
	case ST_EVENT_LEAVE:
	case ST_EVENT_MARK:
	case ST_EVENT_GAP:
	case ST_EVENT_STATE:
		break;
	}
	st_profiles_put(&pprof->profiles, event);
}

static StWriter *pprof_open(const StWriterContext *context, GError **error G_GNUC_UNUSED)
{
	Pprof *pprof = g_new(Pprof, 1);
	*pprof = (Pprof){{{put}}, *context, .frames = g_array_new(FALSE, TRUE, sizeof(StFrame))};
	st_profiles_init(&pprof->profiles, "time", st_params_bool(context->params, "per-thread"),
			 true);
	return &pprof->writer;
}

static void pprof_free(StWriter *writer)
{
	Pprof *pprof = (Pprof *)writer;
	st_profiles_clear(&pprof->profiles);
	g_clear_pointer(&pprof->places, st_places_free);
	g_array_unref(pprof->frames);
	g_free(pprof);
}

/* One frame of the stack that a walk has reached. */
typedef struct {
	const StFunction *function;
	uint32_t location;
	uint32_t n_callers; /* Locations; a frame that is inlined shares its host's. */
} Level;

typedef struct {
	StPlaces *places;
	StPprof *message;
	bool is_sampled, per_thread;
	size_t first_value; /* The count's place among a sample's values. The weight follows. */
	GArray *levels, *locations;
} Walk;

/* pprof has a function in every frame. */
static const StFunction *make_up(const char *name)
{
	static const StFunction functions[] = {
		{0, 0, "[deeper]", "", "", "", "", 0, "", "[deeper]", ""},
		{0, 0, "[incomplete stack]", "", "", "", "", 0, "", "[incomplete stack]", ""},
	};
	return &functions[!g_str_equal(name, functions[0].name)];
}

static uint32_t locate(Walk *walk, uint32_t host, StFrame frame)
{
	return st_pprof_locate(walk->message, host, st_places_intern(walk->places, frame));
}

/* Finds the frame's location, and settles that of its caller. */
static Level descend(Walk *walk, const Level *caller, StFrame frame)
{
	if (caller && frame.inlined)
		return (Level){frame.function, locate(walk, caller->location, frame),
			       caller->n_callers};

	Level level = {frame.function, 0, caller ? caller->n_callers + 1 : 0};
	level.location = locate(walk, ST_PPROF_NO_LOCATION,
				walk->is_sampled ? frame : (StFrame){frame.function});
	if (caller)
		g_array_index(walk->locations, uint32_t, caller->n_callers) =
			walk->is_sampled
				? caller->location
				: locate(walk, ST_PPROF_NO_LOCATION,
					 (StFrame){caller->function, frame.file, frame.line});
	return level;
}

static void put_stack(void *data, const StOutlineFrame *visited)
{
	Walk *walk = data;
	if (walk->per_thread && !visited->depth)
		return;
	uint32_t depth = visited->depth - walk->per_thread;
	if (depth >= walk->levels->len) {
		g_array_set_size(walk->levels, depth + 1);
		g_array_set_size(walk->locations, depth + 1);
	}
	StFrame frame = visited->function ? st_places_frame_of(walk->places, visited->function)
					  : (StFrame){make_up(visited->name)};
	Level *level = &g_array_index(walk->levels, Level, depth);
	*level = descend(walk, depth ? level - 1 : NULL, frame);
	if (!visited->count)
		return;

	g_array_index(walk->locations, uint32_t, level->n_callers) = level->location;
	StPprofSample sample = {(uint32_t *)walk->locations->data, level->n_callers + 1,
				.track = visited->track, .has_untimed = visited->has_untimed};
	sample.values[walk->first_value] = visited->count;
	sample.values[walk->first_value + 1] = visited->self;
	st_pprof_add_sample(walk->message, &sample);
}

static void put_profile(const Pprof *pprof, Walk *walk, const StProfile *profile)
{
	uint64_t max_levels = st_params_int(pprof->context.params, "max-levels");
	StOutlineShape shape = {.max_levels = max_levels ? max_levels + profile->per_thread : 0,
				.names = st_writer_names(&pprof->context, ST_FOR_PROGRAM)};
	g_autoptr(StOutline) outline = st_outline_new(profile, shape);
	if (st_outline_is_cut(outline))
		st_notes_add(pprof->context.notes,
			     "stacks of more than %" PRIu64
			     " levels end in [deeper]; max-levels=0 keeps them whole",
			     max_levels);
	walk->is_sampled = st_weight_is_sampled(profile->weight);
	walk->per_thread = profile->per_thread;
	st_outline_walk(outline, put_stack, walk);
}

static const char *unit_of(const Pprof *pprof, const StProfile *profile)
{
	const char *unit = st_figure_unit(profile->weight, pprof->context.run->time_unit);
	return g_str_equal(unit, st_time_unit_names[ST_TIME_NS]) ? "nanoseconds" : unit;
}

static void describe_values(const Pprof *pprof, StPprof *message, bool has_calls)
{
	const StProfiles *profiles = &pprof->profiles;
	if (has_calls) {
		st_pprof_add_type(message, "calls", "count");
		st_pprof_add_type(message, "time", unit_of(pprof, &profiles->calls));
	}
	if (profiles->n_samples)
		st_pprof_add_type(message, "samples", "count");
	if (profiles->n_samples && !profiles->n_without_period)
		st_pprof_add_type(message, "sampled_time", unit_of(pprof, &profiles->samples));

	if (has_calls)
		st_pprof_set_default(message, "time", unit_of(pprof, &profiles->calls));
	else
		st_pprof_set_default(message, "samples", "count");
}

static void describe_run(const StRun *run, StPprof *message)
{
	if (run->has_events && run->time_unit == ST_TIME_NS)
		st_pprof_set_times(message, run->first_ns >= YEAR_2001_NS ? run->first_ns : 0,
				   MAX(run->last_ns - run->first_ns, 0));
	g_auto(GStrv) caveats = st_run_list_caveats(run);
	for (char **caveat = caveats; *caveat; caveat++)
		st_pprof_add_comment(message, *caveat);
}

static bool finish(StWriter *writer, GError **error G_GNUC_UNUSED)
{
	Pprof *pprof = (Pprof *)writer;
	const StWriterContext *context = &pprof->context;
	StProfiles *profiles = &pprof->profiles;
	st_profile_finish(&profiles->calls);
	st_sample_kinds_explain(&profiles->kinds, context->notes);
	bool has_calls = profiles->calls.tree.count > 1 || !profiles->n_samples;

	g_autoptr(GArray) levels = g_array_new(FALSE, FALSE, sizeof(Level));
	g_autoptr(GArray) locations = g_array_new(FALSE, FALSE, sizeof(uint32_t));
	g_autoptr(StPprof) message =
		st_pprof_new(context->output, st_writer_names(context, ST_FOR_PROGRAM));
	describe_values(pprof, message, has_calls);
	describe_run(context->run, message);
	Walk walk = {borrow_places(pprof), message, .levels = levels, .locations = locations};
	put_profile(pprof, &walk, &profiles->calls);
	walk.first_value = has_calls ? 2 : 0;
	put_profile(pprof, &walk, &profiles->samples);
	return true;
}

const StWriterClass st_pprof_writer = {
	.name = "pprof",
	.description = "Write a profile for pprof, Parca and Pyroscope",
	.help = "Writes a gzipped profile.proto with the calls and time, or the samples, of each "
		"stack. It holds names, source lines, inlined frames, build ids and thread labels, "
		"so the traced binaries are not needed.",
	.params = params,
	.default_path = "profile.pb.gz",
	.load = ST_LOAD_LIGHT,
	.open = pprof_open,
	.finish = finish,
	.free = pprof_free,
};
