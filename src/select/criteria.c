#include "select/criteria.h"

#include "base/text.h"
#include "select/stage.h"

#define TIME_HELP \
	" A duration such as \"1.5s\" counts from the first event. Otherwise it is the " \
	"trace's own time: nanoseconds as an integer, or seconds with a point."

const StParamSpec st_select_params[] = {
	{"threads", ST_PARAM_STRINGS, .help = "Keep only these threads: ids, or globs on names."},
	{"cpus", ST_PARAM_STRINGS,
	 .help = "Keep only the calls that began on these CPUs: numbers, or ranges like \"0-3\"."},
	{"functions", ST_PARAM_STRINGS,
	 .help = "Keep only these functions (globs) and all beneath them."},
	{"images", ST_PARAM_STRINGS,
	 .help = "Keep only the functions of these binaries: globs on a path or a file name."},
	{"exclude", ST_PARAM_STRINGS, .help = "Drop these functions (globs) and all beneath them."},
	{"hide", ST_PARAM_STRINGS,
	 .help = "Drop these functions (globs), but keep what they call."},
	{"max-depth", ST_PARAM_COUNT, .help = "Keep this many levels of what is selected."},
	{"min-duration", ST_PARAM_DURATION,
	 .help = "Drop calls shorter than this, such as \"50us\". Only the marks inside longer "
		 "calls stay, unless "
		 "`marks` or `backtrace` asks for others."},
	{"begin", ST_PARAM_STRING,
	 .help = "Drop what came before this time, but keep the calls then open." TIME_HELP},
	{"end", ST_PARAM_STRING, .help = "Drop what came after this time, given as for `begin`."},
	{"marks", ST_PARAM_STRINGS, "*",
	 .help = "The other events (globs) to show as marks; [] or \"\" for none."},
	{"samples", ST_PARAM_STRINGS, "*",
	 .help = "The sampled events (globs) to keep, such as \"cycles*\"."},
	{0},
};

typedef struct {
	guint64 first, last;
} CpuRange;

bool st_select_is_active(const StParams *params)
{
	for (const StParamSpec *spec = st_select_params; spec->name; spec++)
		if (st_params_given(params, spec->name))
			return true;
	return false;
}

static bool parse_time(const StParams *params, const char *name, int64_t *time_ns,
		       bool *is_relative, GError **error)
{
	const char *text = st_params_string(params, name);
	if (!text)
		return true;
	*is_relative = st_text_parse_duration(text, time_ns);
	int64_t unit_ns = strchr(text, '.') ? ST_SECOND_NS : 1;
	const char *end = *is_relative ? "" : st_text_parse_decimal(text, unit_ns, time_ns);
	if (!end || *end)
		return st_fail(error, ST_ERROR_PARAMETER, "parameter `%s` cannot be `%s`.%s", name,
			       text, TIME_HELP);
	*time_ns = MIN(*time_ns, ST_TIME_LIMIT_NS);
	return true;
}

static bool parse_cpus(StCriteria *criteria, GError **error)
{
	g_autofree char *joined =
		g_strjoinv(",", (char **)st_params_strings(criteria->params, "cpus"));
	g_auto(GStrv) items = g_strsplit(joined, ",", -1);
	for (char **item = items; *item; item++) {
		g_auto(GStrv) ends = g_strsplit(*item, "-", 2);
		CpuRange range;
		if (!ends[0] ||
		    !g_ascii_string_to_unsigned(ends[0], 10, 0, INT32_MAX, &range.first, NULL) ||
		    !g_ascii_string_to_unsigned(ends[1] ? ends[1] : ends[0], 10, range.first,
						INT32_MAX, &range.last, NULL))
			return st_fail(
				error, ST_ERROR_PARAMETER,
				"parameter `cpus` takes numbers or ranges like \"0-3\", not `%s`",
				*item);
		g_array_append_val(criteria->cpu_ranges, range);
	}
	return true;
}

bool st_criteria_init(StCriteria *criteria, const StParams *params, GError **error)
{
	*criteria = (StCriteria){
		.params = params,
		.cpu_ranges = g_array_new(FALSE, FALSE, sizeof(CpuRange)),
		.needs_root = *st_params_strings(params, "functions") != NULL,
		.max_depth = st_params_given(params, "max-depth")
				     ? MIN(st_params_int(params, "max-depth"), UINT32_MAX)
				     : UINT32_MAX,
		.begin_ns = INT64_MIN,
		.end_ns = INT64_MAX,
	};
	st_slots_init(&criteria->verdicts, sizeof(StVerdict), NULL);
	if (!criteria->max_depth)
		return st_fail(error, ST_ERROR_PARAMETER,
			       "parameter `max-depth` must be 1 or more");
	if (!parse_cpus(criteria, error) ||
	    !parse_time(params, "begin", &criteria->begin_ns, &criteria->begin_is_relative,
			error) ||
	    !parse_time(params, "end", &criteria->end_ns, &criteria->end_is_relative, error))
		return false;
	if (criteria->begin_is_relative == criteria->end_is_relative &&
	    criteria->begin_ns > criteria->end_ns)
		return st_fail(error, ST_ERROR_PARAMETER, "parameter `end` comes before `begin`");
	return true;
}

void st_criteria_clear(StCriteria *criteria)
{
	st_slots_clear(&criteria->verdicts);
	g_array_unref(criteria->cpu_ranges);
}

void st_criteria_start(StCriteria *criteria, int64_t first_event_ns)
{
	criteria->begin_ns += criteria->begin_is_relative ? first_event_ns : 0;
	criteria->end_ns += criteria->end_is_relative ? first_event_ns : 0;
}

bool st_criteria_track(const StCriteria *criteria, const StTrack *track)
{
	const char *const *globs = st_params_strings(criteria->params, "threads");
	g_autofree char *tid = g_strdup_printf("%" G_GINT64_FORMAT, track->tid);
	g_autofree char *id = g_strdup_printf("%d", track->id);
	g_autofree char *label = st_track_label(track);
	return !*globs || g_strv_contains(globs, tid) || g_strv_contains(globs, id) ||
	       st_text_matches(globs, label);
}

bool st_criteria_cpu(const StCriteria *criteria, int32_t cpu)
{
	for (size_t i = 0; i < criteria->cpu_ranges->len; i++) {
		const CpuRange *range = &g_array_index(criteria->cpu_ranges, CpuRange, i);
		if ((guint64)cpu >= range->first && (guint64)cpu <= range->last)
			return true;
	}
	return !criteria->cpu_ranges->len;
}

const StVerdict *st_criteria_function(StCriteria *criteria, const StFunction *function)
{
	StVerdict *verdict = st_slots_get(&criteria->verdicts, function->index);
	if (verdict->is_judged)
		return verdict;

	const StParams *params = criteria->params;
	const char *const *images = st_params_strings(params, "images");
	*verdict = (StVerdict){
		.is_root = st_function_matches(function, st_params_strings(params, "functions")),
		.is_excluded = st_function_matches(function, st_params_strings(params, "exclude")),
		.is_hidden = st_function_matches(function, st_params_strings(params, "hide")) ||
			     (*images && !st_text_matches_path(images, function->binary)),
		.is_judged = true,
	};
	return verdict;
}

static const char *why_empty(const StCriteria *criteria, const StRun *run, StOutcome outcome)
{
	static const char *const patterns[] = {"threads", "functions", "images", "exclude", "hide"};
	if (criteria->cpu_ranges->len && outcome.lacks_cpus)
		return "the trace does not say which CPU ran what (perf records that with "
		       "--sample-cpu)";
	if (criteria->begin_ns > run->last_ns)
		return "`begin` lies after the last event";
	if (criteria->end_ns < run->first_ns)
		return "`end` lies before the first event";
	for (size_t i = 0; i < G_N_ELEMENTS(patterns); i++)
		if (st_params_given(criteria->params, patterns[i]))
			return "patterns are globs on whole names";
	return "no call meets all its conditions";
}

void st_criteria_explain(const StCriteria *criteria, const StRun *run, StOutcome outcome,
			 StNotes *notes)
{
	if (run->has_stacks ? !outcome.has_stacks : !outcome.has_marks && !outcome.has_states)
		st_notes_add(notes, "the selection matches %s; %s",
			     outcome.has_marks ? "only marks" : "nothing",
			     why_empty(criteria, run, outcome));

	/* Far less than the trace's own times, so probably a duration that lacks its unit. */
	bool begins_early = !criteria->begin_is_relative && criteria->begin_ns > 0 &&
			    criteria->begin_ns < run->first_ns / 2;
	if (begins_early || (!criteria->end_is_relative && criteria->end_ns < run->first_ns / 2))
		st_notes_add(notes,
			     "`%s` has no unit, so it is the trace's own time, long before the "
			     "first event; to count from that event, write \"0.5s\"",
			     begins_early ? "begin" : "end");
	if (run->time_unit != ST_TIME_NS &&
	    (st_params_given(criteria->params, "min-duration") || criteria->begin_is_relative ||
	     criteria->end_is_relative))
		st_notes_add(
			notes,
			"the trace has no clock, so in the selection \"1us\" stands for 1,000 %s",
			st_time_unit_names[run->time_unit]);
}
