/* sink.stacktrace.report */
#include "base/overlap.h"
#include "write/baseline-run.h"
#include "write/names.h"
#include "write/report/focus.h"
#include "write/report/gate.h"
#include "write/writer.h"

#define MAX_NAMED_FAILURES 10

static const StParamSpec params[] = {
	{"format", ST_PARAM_CHOICE, "table",
	 "A table for people, JSON (which can be a baseline), or CSV.", "table|json|csv"},
	{"sort", ST_PARAM_CHOICE, "total",
	 "The order of functions, largest first; `change` is the growth of self time since the "
	 "baseline.",
	 "total|self|calls|min|mean|p50|p99|max|samples|self-samples|running|blocked|preempted|"
	 "self-running|"
	 "self-blocked|self-preempted|name|change"},
	{"top", ST_PARAM_COUNT, "0", "Show only this many functions; 0 for all."},
	{"per-thread", ST_PARAM_BOOL, "false", "Report on each thread."},
	{"focus", ST_PARAM_STRINGS,
	 .help = "Show only these functions (globs), each with its callers and callees."},
	{"baseline", ST_PARAM_STRING,
	 .help = "An earlier run to compare with: its JSON report, its recording, or folded "
		 "stacks."},
	ST_BASELINE_PERIOD_PARAM,
	{"budgets", ST_PARAM_MAPS,
	 .help = "Limits that fail the run, such as {function=\"parse\", calls=100, "
		 "p99=\"50us\"}. A string with a sign is a change from the baseline: \"+10%\", "
		 "\"+2ms\", \"+0\".",
	 .fields = st_budget_fields},
	{"allow-gaps", ST_PARAM_BOOL, "false",
	 "Let budgets pass on a recording that is incomplete, or has a call that may have hung."},
	{0},
};

typedef struct {
	StWriter writer;
	StWriterContext context;
	StStats stats;
	StFocus *focus;
	StBaseline *baseline;
	StGate *gate;
} Report;

static void put(StConsumer *consumer, const StEvent *event)
{
	st_stats_put(&((Report *)consumer)->stats, event);
}

static void put_with_focus(StConsumer *consumer, const StEvent *event)
{
	st_focus_put(((Report *)consumer)->focus, event);
	put(consumer, event);
}

static void report_free(StWriter *writer)
{
	Report *report = (Report *)writer;
	st_stats_clear(&report->stats);
	g_clear_pointer(&report->focus, st_focus_free);
	g_clear_pointer(&report->baseline, st_baseline_free);
	g_clear_pointer(&report->gate, st_gate_free);
	g_free(report);
}

static bool prepare_comparison(Report *report, GError **error)
{
	const StParams *given = report->context.params;
	const char *path = st_params_string(given, "baseline");
	if (!path && st_params_is(given, "sort", "change"))
		return st_fail(error, ST_ERROR_PARAMETER, "sort=\"change\" needs `baseline`");
	/* Otherwise a gate that failed would pass when it is run again. */
	if (!st_overlap_check(report->context.path, path, error))
		return false;
	report->gate = st_gate_new(given, error);
	if (report->gate && path)
		report->baseline = st_baseline_read(&report->context, error);
	return report->gate && (!path || report->baseline);
}

static StWriter *report_open(const StWriterContext *context, GError **error)
{
	Report *report = g_new0(Report, 1);
	report->context = *context;
	bool per_thread = st_params_bool(context->params, "per-thread");
	st_stats_init(&report->stats, per_thread);
	const char *const *focus = st_params_strings(context->params, "focus");
	if (*focus)
		report->focus = st_focus_new(focus, per_thread);
	report->writer.consumer.put = report->focus ? put_with_focus : put;
	if (prepare_comparison(report, error))
		return &report->writer;
	report_free(&report->writer);
	return NULL;
}

static void arrange(const StWriterContext *context, const StReport *result)
{
	StArrangement arrangement = {st_params_string(context->params, "sort"), result->has_focus,
				     st_params_int(context->params, "top"), result->baseline,
				     result->names};
	st_section_arrange(result->all, &arrangement);
	for (size_t i = 0; result->threads && i < result->threads->len; i++)
		st_section_arrange(result->threads->pdata[i], &arrangement);
	if (result->has_focus && !result->all->shown->len)
		st_notes_add(context->notes,
			     "`focus` matches no function; patterns are globs on whole names");
}

static bool give_verdict(const GPtrArray *failures, GError **error)
{
	if (!failures || !failures->len)
		return true;
	g_autoptr(GString) text = g_string_new("the budgets are not met:");
	for (size_t i = 0; i < MIN(failures->len, MAX_NAMED_FAILURES); i++)
		g_string_append_printf(text, "\n%s", (char *)failures->pdata[i]);
	if (failures->len > MAX_NAMED_FAILURES)
		g_string_append_printf(text, "\nand %u more, which the table and the JSON list",
				       failures->len - MAX_NAMED_FAILURES);
	return st_fail(error, ST_ERROR_VERDICT, "%s", text->str);
}

static bool finish(StWriter *writer, GError **error)
{
	Report *report = (Report *)writer;
	const StWriterContext *context = &report->context;
	g_autoptr(GPtrArray) threads = st_stats_finish(&report->stats);
	if (report->focus)
		st_focus_finish(report->focus, &report->stats);
	if (report->baseline &&
	    !st_baseline_match(report->baseline, &report->stats.all, context, error))
		return false;
	st_sample_kinds_explain(&report->stats.kinds, context->notes);

	bool is_table = st_params_is(context->params, "format", "table");
	StReport result = {
		.run = context->run,
		.all = &report->stats.all,
		.threads = threads,
		.has_many_tracks = report->stats.n_tracks > 1,
		.has_focus = report->focus != NULL,
		.has_states = report->stats.has_states,
		.names = st_writer_names(context, is_table ? ST_FOR_TERMINAL : ST_FOR_PROGRAM),
		.baseline = report->baseline,
	};
	g_autoptr(GPtrArray) failures = st_gate_judge(report->gate, &result, context->notes);
	result.failures = failures;
	arrange(context, &result);
	if (st_params_is(context->params, "format", "json"))
		st_report_write_json(context->output, &result);
	else if (st_params_is(context->params, "format", "csv"))
		st_report_write_csv(context->output, &result);
	else
		st_report_write_table(context->output, &result);
	return give_verdict(failures, error);
}

const StWriterClass st_report_writer = {
	.name = "report",
	.description = "Write statistics for each function, and hold them to budgets",
	.help = "For each function: its calls, total and self time, the spread of its durations "
		"and when the slowest call began; or its samples. With `baseline` it shows what "
		"changed, and with `budgets` it is a gate for CI: the report is written, and the "
		"run fails.",
	.params = params,
	.load = ST_LOAD_LIGHT,
	.terminal = ST_TERMINAL_AT_THE_END,
	.open = report_open,
	.finish = finish,
	.free = report_free,
};
