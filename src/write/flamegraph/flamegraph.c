/* sink.stacktrace.flamegraph */
#include <inttypes.h>

#include "write/flamegraph/formats.h"
#include "write/sample-kinds.h"
#include "write/writer.h"

static const StParamSpec params[] = {
	{"format", ST_PARAM_CHOICE, "svg",
	 "A picture with zoom and search, or folded stacks for flamegraph.pl and speedscope.",
	 "svg|folded"},
	{"weight", ST_PARAM_CHOICE, NULL,
	 "What a frame's width stands for. The default is time for traced calls, and samples "
	 "where the trace has nothing else.",
	 "time|calls|samples"},
	{"per-thread", ST_PARAM_BOOL, "false", "Start each stack with its thread."},
	{"inverted", ST_PARAM_BOOL, "false",
	 "Start each stack with its innermost function, to see who calls the costly ones."},
	{"title", ST_PARAM_STRING, "Flame graph", "The SVG's heading."},
	{"max-frames", ST_PARAM_COUNT, "20000",
	 "The SVG holds at most this many frames, the widest ones; 0 for all."},
	{"max-levels", ST_PARAM_COUNT, "2048",
	 "Levels beyond this many become one frame, [deeper]; 0 for no limit."},
	{0},
};

typedef struct {
	StWriter writer;
	StWriterContext context;
	/* Which of them is drawn depends on what the trace turns out to hold. */
	StProfile calls, samples;
	StSampleKinds kinds;
	uint64_t n_samples, n_without_period;
} Flamegraph;

static void put(StConsumer *consumer, const StEvent *event)
{
	Flamegraph *graph = (Flamegraph *)consumer;
	if (G_LIKELY(event->kind != ST_EVENT_SAMPLE)) {
		st_profile_put(&graph->calls, event);
		return;
	}
	graph->n_samples += event->count;
	graph->n_without_period += event->period_ns ? 0 : event->count;
	st_sample_kinds_add(&graph->kinds, event);
	st_profile_put(&graph->samples, event);
}

static StWriter *flamegraph_open(const StWriterContext *context, GError **error G_GNUC_UNUSED)
{
	Flamegraph *graph = g_new0(Flamegraph, 1);
	graph->writer.consumer.put = put;
	graph->context = *context;
	bool per_thread = st_params_bool(context->params, "per-thread");
	bool by_calls = st_params_is(context->params, "weight", "calls");
	bool by_time = st_params_is(context->params, "weight", "time");
	st_profile_init(&graph->calls, by_calls ? ST_WEIGHT_CALLS : ST_WEIGHT_TIME, per_thread);
	st_profile_init(&graph->samples, by_time ? ST_WEIGHT_SAMPLED_TIME : ST_WEIGHT_SAMPLES,
			per_thread);
	return &graph->writer;
}

static void flamegraph_free(StWriter *writer)
{
	Flamegraph *graph = (Flamegraph *)writer;
	st_profile_clear(&graph->calls);
	st_profile_clear(&graph->samples);
	st_sample_kinds_clear(&graph->kinds);
	g_free(graph);
}

static bool check_weight(const Flamegraph *graph, bool has_calls, GError **error)
{
	const StParams *given = graph->context.params;
	if (has_calls && !graph->n_samples && st_params_is(given, "weight", "samples"))
		return st_fail(error, ST_ERROR_PARAMETER,
			       "the trace has calls but no samples; use weight=\"time\" or "
			       "weight=\"calls\"");
	if (has_calls || !graph->n_samples)
		return true;
	if (st_params_is(given, "weight", "calls"))
		return st_fail(error, ST_ERROR_PARAMETER,
			       "the trace has samples, which do not count calls; use "
			       "weight=\"samples\"");
	if (st_params_is(given, "weight", "time") && graph->n_without_period == graph->n_samples)
		return st_fail(error, ST_ERROR_PARAMETER,
			       "the samples do not say how much time they stand for; use "
			       "weight=\"samples\"");
	return true;
}

static const StProfile *choose_profile(const Flamegraph *graph, bool has_calls)
{
	StNotes *notes = graph->context.notes;
	if (!graph->n_samples)
		return &graph->calls;
	if (has_calls && !st_params_is(graph->context.params, "weight", "samples")) {
		st_notes_add(notes, "the flame graph shows the traced calls; for the samples, use "
				    "weight=\"samples\"");
		return &graph->calls;
	}

	st_sample_kinds_explain(&graph->kinds, notes);
	if (graph->samples.weight == ST_WEIGHT_SAMPLED_TIME && graph->n_without_period)
		st_notes_add(notes,
			     "%" PRIu64 " of %" PRIu64 " samples stand for no known time and are "
			     "left out; weight=\"samples\" counts them",
			     graph->n_without_period, graph->n_samples);
	return &graph->samples;
}

static void write_svg(const StWriterContext *context, const StOutline *outline, StWeight weight)
{
	const StRun *run = context->run;
	g_autoptr(GString) caveats = g_string_new(NULL);
	if (weight == ST_WEIGHT_SAMPLED_TIME)
		g_string_append(caveats, "; estimated from samples");
	if (run->gaps)
		g_string_append_printf(caveats,
				       "; the trace has %" PRIu64 " gap%s, so stacks may be "
				       "missing or lack their callers",
				       run->gaps, run->gaps == 1 ? "" : "s");
	if (run->interrupted)
		g_string_append(caveats, "; interrupted before the end of the trace");

	StSvgStyle style = {
		.title = st_params_string(context->params, "title"),
		.caveats = caveats->str,
		.inverted = st_params_bool(context->params, "inverted"),
		.max_frames = st_params_int(context->params, "max-frames"),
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
	st_profile_finish(&graph->calls);
	bool has_calls = graph->calls.tree.count > 1;
	if (!check_weight(graph, has_calls, error))
		return false;

	const StProfile *profile = choose_profile(graph, has_calls);
	bool is_folded = st_params_is(context->params, "format", "folded");
	StOutlineShape shape = {
		.inverted = st_params_bool(context->params, "inverted"),
		.merges_names = is_folded,
		.max_levels = st_params_int(context->params, "max-levels"),
	};
	g_autoptr(StOutline) outline = st_outline_new(profile, shape);
	if (st_outline_is_cut(outline))
		st_notes_add(context->notes,
			     "stacks of more than %" PRIu64 " levels end in [deeper]; "
			     "max-levels=0 keeps them whole",
			     shape.max_levels);
	if (is_folded)
		st_folded_write(context->output, outline);
	else
		write_svg(context, outline, profile->weight);
	return true;
}

const StWriterClass st_flamegraph_writer = {
	.name = "flamegraph",
	.description = "Write a flame graph: an interactive SVG, or folded stacks",
	.help = "Adds up the time, calls or samples of each distinct stack. The SVG is one file "
		"with zoom, search and tooltips, and with `source-url` each frame links to its "
		"code.",
	.params = params,
	.open = flamegraph_open,
	.finish = finish,
	.free = flamegraph_free,
};
