/* sink.stacktrace.flamegraph */
#include <inttypes.h>

#include "write/baseline-run.h"
#include "write/flamegraph/baseline.h"
#include "write/flamegraph/formats.h"
#include "write/names.h"
#include "write/profiles.h"

static const StParamSpec params[] = {
	{"format", ST_PARAM_CHOICE, "svg",
	 "A picture with zoom and search, or folded stacks for flamegraph.pl and speedscope.",
	 "svg|folded"},
	{"weight", ST_PARAM_CHOICE, NULL,
	 "What a frame's width stands for. The default is time for traced calls, and samples "
	 "where the trace has nothing else. `running` and `waiting` are the time on and off the "
	 "CPU.",
	 "time|calls|samples|running|waiting"},
	{"per-thread", ST_PARAM_BOOL, "false", "Start each stack with its thread."},
	{"inverted", ST_PARAM_BOOL, "false",
	 "Start each stack with its innermost function, to see who calls the costly ones."},
	{"title", ST_PARAM_STRING, "Flame graph", "The SVG's heading."},
	{"max-frames", ST_PARAM_COUNT, "20000",
	 "The SVG holds at most this many frames, the widest ones; 0 for all."},
	{"max-levels", ST_PARAM_COUNT, "2048",
	 "Levels beyond this many become one frame, [deeper]; 0 for no limit."},
	{"baseline", ST_PARAM_STRING,
	 .help = "An earlier recording, or folded stacks. Frames are coloured by their change, and "
		 "the stacks that are gone stand on the right."},
	ST_BASELINE_PERIOD_PARAM,
	{"compare", ST_PARAM_CHOICE, "auto",
	 "What to compare with the baseline: amounts, or shares of each run. auto: amounts if both "
	 "runs say what their weights stand for.",
	 "auto|amounts|shares"},
	{0},
};

typedef struct {
	StWriter writer;
	StWriterContext context;
	StProfiles profiles;
	StFlameBaseline *baseline; /* Or NULL. */
} Flamegraph;

static void put(StConsumer *consumer, const StEvent *event)
{
	st_profiles_put(&((Flamegraph *)consumer)->profiles, event);
}

static void flamegraph_free(StWriter *writer)
{
	Flamegraph *graph = (Flamegraph *)writer;
	st_profiles_clear(&graph->profiles);
	g_clear_pointer(&graph->baseline, st_flame_baseline_free);
	g_free(graph);
}

static StWriter *flamegraph_open(const StWriterContext *context, GError **error)
{
	Flamegraph *graph = g_new0(Flamegraph, 1);
	graph->writer.consumer.put = put;
	graph->context = *context;
	st_profiles_init(&graph->profiles, st_params_string(context->params, "weight"),
			 st_params_bool(context->params, "per-thread"), false);
	if (!st_params_given(context->params, "baseline"))
		return &graph->writer;
	graph->baseline = st_flame_baseline_read(&graph->context, error);
	if (graph->baseline)
		return &graph->writer;
	flamegraph_free(&graph->writer);
	return NULL;
}

/* The picture counts this run's gaps in its summary, and a program may expect none in folded
 * stacks. */
static GStrv list_caveats(const StRun *run, StFlameDifference difference)
{
	g_auto(GStrv) own = st_run_list_caveats_but_gaps(run);
	g_autoptr(GStrvBuilder) lines = g_strv_builder_new();
	g_strv_builder_addv(lines, (const char **)own);
	if (difference.comparison)
		g_strv_builder_addv(lines, (const char **)difference.caveats);
	return g_strv_builder_end(lines);
}

static void write_folded(const StWriterContext *context, const StOutline *outline,
			 StFlameDifference difference)
{
	g_auto(GStrv) caveats = list_caveats(context->run, difference);
	st_folded_write(context->output, outline, difference.comparison,
			st_writer_names(context, ST_FOR_PROGRAM), caveats);
}

static void write_svg(const StWriterContext *context, const StOutline *outline, StWeight weight,
		      StFlameDifference difference)
{
	const StRun *run = context->run;
	g_autoptr(GString) remarks = g_string_new(NULL);
	if (weight == ST_WEIGHT_SAMPLED_TIME)
		g_string_append(remarks, "; estimated from samples");
	if (run->gaps)
		g_string_append_printf(remarks,
				       "; the trace has %" PRIu64 " gap%s, so stacks may be "
				       "missing or lack their callers",
				       run->gaps, run->gaps == 1 ? "" : "s");
	if (weight == ST_WEIGHT_RUNNING || weight == ST_WEIGHT_WAITING)
		g_string_append(remarks, weight == ST_WEIGHT_RUNNING ? "; time on the CPU"
								     : "; time off the CPU");

	g_auto(GStrv) caveats = list_caveats(run, difference);
	StSvgStyle style = {
		.title = st_params_string(context->params, "title"),
		.remarks = remarks->str,
		.caveats = caveats,
		.names = st_writer_names(context, ST_FOR_LABEL),
		.inverted = st_params_bool(context->params, "inverted"),
		.max_frames = st_params_int(context->params, "max-frames"),
		.comparison = difference.comparison,
		.basis = difference.basis,
	};
	if (weight == ST_WEIGHT_CALLS || weight == ST_WEIGHT_SAMPLES)
		style.unit = weight == ST_WEIGHT_CALLS ? "calls" : "samples";
	else if (weight == ST_WEIGHT_TIME && run->time_unit != ST_TIME_NS)
		style.unit = st_time_unit_names[run->time_unit];
	st_svg_write(context->output, outline, &style);
}

static bool finish(StWriter *writer, GError **error)
{
	Flamegraph *graph = (Flamegraph *)writer;
	const StWriterContext *context = &graph->context;
	const StProfile *profile = st_profiles_choose(&graph->profiles, context->run,
						      "the flame graph", context->notes, error);
	if (!profile)
		return false;

	bool is_folded = st_params_is(context->params, "format", "folded");
	StOutlineShape shape = {
		.inverted = st_params_bool(context->params, "inverted"),
		.merges_names = is_folded || graph->baseline,
		.max_levels = st_params_int(context->params, "max-levels"),
		.names = st_writer_names(context, is_folded ? ST_FOR_PROGRAM : ST_FOR_LABEL),
	};
	g_autoptr(StOutline) outline = st_outline_new(profile, shape);
	if (st_outline_is_cut(outline))
		st_notes_add(context->notes,
			     "stacks of more than %" PRIu64 " levels end in [deeper]; "
			     "max-levels=0 keeps them whole",
			     shape.max_levels);
	StFlameDifference difference = {0};
	if (graph->baseline)
		difference = st_flame_baseline_compare(graph->baseline, &graph->profiles, profile,
						       outline, shape);
	if (is_folded)
		write_folded(context, outline, difference);
	else
		write_svg(context, outline, profile->weight, difference);
	return true;
}

const StWriterClass st_flamegraph_writer = {
	.name = "flamegraph",
	.description = "Write a flame graph: an interactive SVG, or folded stacks",
	.help = "Adds up the time, calls or samples of each distinct stack. The SVG is one file "
		"with zoom, search and tooltips, and with `source-url` each frame links to its "
		"code. With `baseline` it shows what changed.",
	.params = params,
	.load = ST_LOAD_LIGHT,
	.open = flamegraph_open,
	.finish = finish,
	.free = flamegraph_free,
};
