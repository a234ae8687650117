#include "record/recorders.h"

const StRecorderClass *const st_recorders[] = {
#define ST_RECORDER(id) &st_##id##_recorder,
#include "record/recorders.def"
	NULL,
};

const StParamSpec st_record_params[] = {
	{"path", ST_PARAM_STRING, "trace", .help = "The directory to write."},
	{"overwrite", ST_PARAM_BOOL, "false",
	 .help = "Replace a directory that is not empty, once the new recording is whole."},
	{"hooks", ST_PARAM_CHOICE, "fast", .choices = "fast|verbose|exact|direct",
	 .help = "What records the calls: one of LTTng's two helpers, or hooks that also record "
		 "the stack pointer, and so are exact across longjmp, exceptions and coroutines. "
		 "The direct hooks are exact too, need no LTTng, cost least, and lose nothing to a "
		 "crash."},
	{"keep-binaries", ST_PARAM_BOOL, "false",
	 .help = "Copy the program and its libraries into the recording, so that it keeps its "
		 "names after a rebuild or on another machine."},
	{"flight-recorder", ST_PARAM_BOOL, "false",
	 .help = "Keep only the last moments before the program ends: what the buffers hold."},
	{"buffer-size", ST_PARAM_STRING,
	 .help = "The memory for each CPU, such as 512K or 256M; it is rounded up to a power of "
		 "two. LTTng gets 64M (a flight recorder 16M), or less with many CPUs or little "
		 "memory. With the direct hooks it is each thread's ring, 4M unless given."},
	{0},
};

/* The command serves these itself, whatever records. */
static const char *const always_served[] = {"path", "overwrite", "keep-binaries", NULL};

const StParamSpec **st_recorders_list_tables(void)
{
	const StParamSpec **tables = g_new0(const StParamSpec *, G_N_ELEMENTS(st_recorders) + 1);
	size_t count = 0;
	tables[count++] = st_record_params;
	for (size_t i = 0; st_recorders[i]; i++)
		if (st_recorders[i]->params)
			tables[count++] = st_recorders[i]->params;
	return tables;
}

/* The names of the options that were given. A switch that was turned off is not among them. */
static GStrv list_given(const StParams *params)
{
	g_autofree const StParamSpec **tables = st_recorders_list_tables();
	g_autoptr(GStrvBuilder) names = g_strv_builder_new();
	for (const StParamSpec **table = tables; *table; table++)
		for (const StParamSpec *spec = *table; spec->name; spec++)
			if (st_params_given(params, spec->name) &&
			    (spec->type != ST_PARAM_BOOL || st_params_bool(params, spec->name)))
				g_strv_builder_add(names, spec->name);
	return g_strv_builder_end(names);
}

static bool owns(const StRecorderClass *class, const char *option)
{
	for (const StParamSpec *spec = class->params; spec && spec->name; spec++)
		if (g_str_equal(spec->name, option))
			return true;
	return false;
}

static bool serves(const StRecorderClass *class, const char *option)
{
	return owns(class, option) || (class->serves && g_strv_contains(class->serves, option));
}

static bool joins(const StRecorderClass *class, const StRecorderClass *leader,
		  const char *const *given)
{
	return class != leader && class->joins_for && g_strv_contains(given, class->joins_for) &&
	       serves(leader, class->joins_for);
}

/* The first given option that `leader` does not serve, and no recorder that joins it owns. */
static const char *find_unserved(const StRecorderClass *leader, const char *const *given)
{
	for (const char *const *option = given; *option; option++) {
		bool is_served = g_strv_contains(always_served, *option) || serves(leader, *option);
		for (size_t i = 0; st_recorders[i] && !is_served; i++)
			is_served = joins(st_recorders[i], leader, given) &&
				    owns(st_recorders[i], *option);
		if (!is_served)
			return *option;
	}
	return NULL;
}

static bool is_asked_for(const StRecorderClass *class, const StParams *params,
			 const char *const *given)
{
	return class->asked_by && g_strv_contains(given, class->asked_by) &&
	       (!class->asked_as ||
		g_strv_contains(class->asked_as, st_params_string(params, class->asked_by)));
}

/* "LTTng or --hardware": the leaders that serve `option`. */
static char *name_leaders_for(const char *option)
{
	GString *names = g_string_new(NULL);
	for (size_t i = 0; st_recorders[i]; i++)
		if (st_recorders[i]->asked_by && serves(st_recorders[i], option))
			g_string_append_printf(names, "%s%s", names->len ? " or " : "",
					       st_recorders[i]->name);
	return g_string_free(names, FALSE);
}

static const StRecorderClass *imply_leader(const StCapture *capture, const char *const *given)
{
	StBuildKinds kinds = capture->executable
				     ? st_build_kinds_of_command(capture->executable, capture->argv)
				     : 0;
	const StRecorderClass *first = NULL;
	for (size_t i = 0; st_recorders[i]; i++) {
		const StRecorderClass *class = st_recorders[i];
		if (!class->is_implied || find_unserved(class, given))
			continue;
		if (class->builds & kinds)
			return class;
		if (!first)
			first = class;
	}
	return first;
}

static const StRecorderClass *choose_leader(const StCapture *capture, const char *const *given,
					    GError **error)
{
	const StRecorderClass *asked = NULL;
	for (size_t i = 0; st_recorders[i]; i++) {
		if (!is_asked_for(st_recorders[i], capture->params, given))
			continue;
		if (asked && !asked->asked_as) {
			st_fail(error, ST_ERROR_PARAMETER, "choose one of --%s and --%s",
				asked->asked_by, st_recorders[i]->asked_by);
			return NULL;
		}
		asked = st_recorders[i];
	}

	const StRecorderClass *leader = asked ? asked : imply_leader(capture, given);
	/* With no leader, blame an option that the default recorder lacks. */
	g_assert(st_recorders[0]);
	const char *option = find_unserved(leader ? leader : st_recorders[0], given);
	if (!option)
		return leader;
	g_autofree char *others = name_leaders_for(option);
	if (asked)
		st_fail(error, ST_ERROR_PARAMETER, "--%s is for %s, not for %s", option, others,
			asked->name);
	else
		st_fail(error, ST_ERROR_PARAMETER, "--%s needs %s", option, others);
	return NULL;
}

static void recorder_clear(StActiveRecorder *recorder)
{
	if (recorder->class->clear)
		recorder->class->clear(recorder);
	g_free(recorder->state);
}

static void add_recorder(GArray *recorders, const StRecorderClass *class, StCapture *capture)
{
	StActiveRecorder recorder = {class, capture, g_malloc0(class->state_bytes),
				     !recorders->len};
	g_array_append_val(recorders, recorder);
}

GArray *st_recorders_choose(StCapture *capture, GError **error)
{
	g_auto(GStrv) names = list_given(capture->params);
	const char *const *given = (const char *const *)names;
	const StRecorderClass *leader = choose_leader(capture, given, error);
	if (!leader)
		return NULL;

	GArray *recorders = g_array_new(FALSE, FALSE, sizeof(StActiveRecorder));
	g_array_set_clear_func(recorders, (GDestroyNotify)recorder_clear);
	add_recorder(recorders, leader, capture);
	for (size_t i = 0; st_recorders[i]; i++)
		if (joins(st_recorders[i], leader, given))
			add_recorder(recorders, st_recorders[i], capture);
	return recorders;
}
