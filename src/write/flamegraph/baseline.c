#include "write/flamegraph/baseline.h"

#include "base/overlap.h"
#include "write/baseline-run.h"

struct StFlameBaseline {
	StConsumer consumer;
	const StWriterContext *context;
	StProfiles profiles;
	const StProfile *shown; /* One of them. */
	StBaselineRun *earlier;

	StOutline *outline;
	StComparison *comparison;
	char *basis;
	GStrv caveats;
};

static void put(StConsumer *consumer, const StEvent *event)
{
	st_profiles_put(&((StFlameBaseline *)consumer)->profiles, event);
}

static bool read_stacks(StFlameBaseline *baseline, GError **error)
{
	const StParams *params = baseline->context->params;
	const char *path = st_params_string(params, "baseline");
	if (st_params_bool(params, "per-thread"))
		return st_fail(error, ST_ERROR_PARAMETER,
			       "threads differ from run to run, so `baseline` cannot go with "
			       "`per-thread`; choose threads by name with `threads`");
	if (st_baseline_run_is_report(path))
		return st_fail(
			error, ST_ERROR_FORMAT,
			"%s: a JSON report has no stacks to compare; give a recording, or the "
			"folded stacks of one",
			path);
	if (!st_overlap_check(baseline->context->path, path, error))
		return false;
	baseline->earlier = st_baseline_run_read(baseline->context, &baseline->consumer, error);
	if (!baseline->earlier)
		return false;

	/* Folded stacks do not say what they count, so they are taken to fit any `weight`. */
	bool is_folded = baseline->earlier->run.time_unit == ST_TIME_RECORDS ||
			 st_params_given(params, "baseline-period");
	if (is_folded && !baseline->profiles.has_calls)
		baseline->shown = &baseline->profiles.samples;
	else
		baseline->shown =
			st_profiles_choose(&baseline->profiles, &baseline->earlier->run,
					   "the baseline", baseline->context->notes, error);
	if (!baseline->shown)
		g_prefix_error(error, "cannot use the baseline: ");
	return baseline->shown != NULL;
}

StFlameBaseline *st_flame_baseline_read(const StWriterContext *context, GError **error)
{
	StFlameBaseline *baseline = g_new(StFlameBaseline, 1);
	*baseline = (StFlameBaseline){{put}, context};
	st_profiles_init(&baseline->profiles, st_params_string(context->params, "weight"), false,
			 false);
	if (!read_stacks(baseline, error))
		g_clear_pointer(&baseline, st_flame_baseline_free);
	return baseline;
}

void st_flame_baseline_free(StFlameBaseline *baseline)
{
	g_clear_pointer(&baseline->comparison, st_comparison_free);
	g_clear_pointer(&baseline->outline, st_outline_free);
	g_clear_pointer(&baseline->earlier, st_baseline_run_free);
	st_profiles_clear(&baseline->profiles);
	g_free(baseline->basis);
	g_strfreev(baseline->caveats);
	g_free(baseline);
}

/* What a weight of 1 stands for: `size` of the unit `name`. A size of 0 is unknown. */
typedef struct {
	const char *name;
	double size;
} Unit;

static Unit find_unit(const StProfiles *profiles, const StProfile *shown, const StRun *run)
{
	if (shown->weight == ST_WEIGHT_CALLS)
		return (Unit){"calls", 1};
	if (shown != &profiles->samples)
		return (Unit){st_time_unit_names[run->time_unit], 1};
	/* In a trace whose time counts records, a sample's period is no time either. */
	Unit unit = {st_time_unit_names[ST_TIME_NS]};
	if (run->time_unit == ST_TIME_RECORDS)
		return unit;
	if (shown->weight == ST_WEIGHT_SAMPLED_TIME)
		unit.size = 1;
	else if (!profiles->n_without_period)
		unit.size = (double)profiles->sampled_ns / (double)profiles->n_samples;
	return unit;
}

static char *describe_basis(const StFlameBaseline *baseline, StScale scale, bool has_units)
{
	g_autofree char *name = g_filename_display_basename(
		st_params_string(baseline->context->params, "baseline"));
	char factor[G_ASCII_DTOSTR_BUF_SIZE];
	if (scale.is_by_share)
		return g_strdup_printf(
			"Change of share since %s%s", name,
			has_units ? "" : "; the runs do not say how their weights compare");
	if (scale.scale == 1)
		return g_strdup_printf("Change since %s", name);
	return g_strdup_printf(
		"Change since %s, whose weights are multiplied by %s for its other rate", name,
		g_ascii_formatd(factor, sizeof(factor), "%.4g", scale.scale));
}

StFlameDifference st_flame_baseline_compare(StFlameBaseline *baseline, const StProfiles *profiles,
					    const StProfile *shown, const StOutline *outline,
					    StOutlineShape shape)
{
	const StParams *params = baseline->context->params;
	baseline->outline = st_outline_new(baseline->shown, shape);
	Unit now = find_unit(profiles, shown, baseline->context->run);
	Unit before = find_unit(&baseline->profiles, baseline->shown, &baseline->earlier->run);
	bool has_units = now.size && before.size && g_str_equal(now.name, before.name);
	int64_t total = st_outline_total(outline),
		total_before = st_outline_total(baseline->outline);

	StScale scale = {
		has_units ? before.size / now.size : 1,
		.is_by_share = st_params_is(params, "compare", "shares") ||
			       (st_params_is(params, "compare", "auto") && !has_units),
		.is_sampled = has_units && shown->weight == ST_WEIGHT_SAMPLES &&
			      baseline->shown->weight == ST_WEIGHT_SAMPLES,
	};
	if (scale.is_by_share && total && total_before)
		scale.scale = (double)total / (double)total_before;
	baseline->comparison = st_comparison_new(outline, baseline->outline, scale);
	baseline->basis = describe_basis(baseline, scale, has_units);

	baseline->caveats = st_run_list_caveats(&baseline->earlier->run);
	for (char **line = baseline->caveats; *line; line++) {
		g_autofree char *own = *line;
		*line = g_strconcat("Baseline: ", own, NULL);
	}
	return (StFlameDifference){baseline->comparison, baseline->basis, baseline->caveats};
}
