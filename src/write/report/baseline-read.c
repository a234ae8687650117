/* Makes a baseline: from a stored report, or by gathering a recording's figures as a report does.
 */
#include "write/baseline-run.h"
#include "write/report/baseline.h"
#include "write/report/stats.h"

typedef struct {
	StConsumer consumer;
	StStats stats;
} Gatherer;

static void put(StConsumer *consumer, const StEvent *event)
{
	st_stats_put(&((Gatherer *)consumer)->stats, event);
}

static void add_entry(StBaseline *baseline, const StRow *row, bool has_period)
{
	const StFunction *function = row->function;
	StBaselineEntry entry = {{
		.name = g_string_chunk_insert(baseline->strings, function->name),
		.binary = g_string_chunk_insert_const(baseline->strings, function->binary),
		.file = g_string_chunk_insert_const(baseline->strings, function->file),
		.category = g_string_chunk_insert_const(baseline->strings, function->category),
		.line = function->line,
	}};
	memcpy(entry.figures, row->figures, sizeof(entry.figures));
	/* Folded stacks may be of traced calls. With `baseline-period`, they have those calls'
	 * times. */
	if (has_period && entry.figures[ST_FIGURE_TOTAL] == ST_UNKNOWN) {
		entry.figures[ST_FIGURE_TOTAL] = entry.figures[ST_FIGURE_SAMPLED_TOTAL];
		entry.figures[ST_FIGURE_SELF] = entry.figures[ST_FIGURE_SAMPLED_SELF];
	}
	g_array_append_val(baseline->entries, entry);
}

/* As a stored report has them, so that the first to be named as gone are those that mattered. */
static int heaviest_first(const void *left, const void *right)
{
	const StBaselineEntry *a = left, *b = right;
	const StFigure keys[] = {ST_FIGURE_TOTAL, ST_FIGURE_SAMPLES};
	for (size_t i = 0; i < G_N_ELEMENTS(keys); i++)
		if (a->figures[keys[i]] != b->figures[keys[i]])
			return a->figures[keys[i]] < b->figures[keys[i]] ? 1 : -1;
	return st_function_compare(&a->function, &b->function);
}

static bool read_recording(StBaseline *baseline, const StWriterContext *context, GError **error)
{
	g_autofree Gatherer *gatherer = g_new0(Gatherer, 1);
	gatherer->consumer.put = put;
	st_stats_init(&gatherer->stats, false);
	g_autoptr(StBaselineRun) earlier =
		st_baseline_run_read(context, &gatherer->consumer, error);
	if (earlier) {
		st_stats_finish(&gatherer->stats);
		g_autoptr(GPtrArray) rows = st_section_list(&gatherer->stats.all);
		for (size_t i = 0; i < rows->len; i++)
			add_entry(baseline, rows->pdata[i],
				  st_params_given(context->params, "baseline-period"));
		g_array_sort(baseline->entries, heaviest_first);
		baseline->time_unit = st_time_unit_names[earlier->run.time_unit];
		baseline->has_gaps = earlier->run.incomplete != NULL;
	}
	st_stats_clear(&gatherer->stats);
	return earlier != NULL;
}

/* A file that no reader takes is tried as JSON, whose reader says what is wrong with it. */
static bool is_recording(const char *path)
{
	return g_file_test(path, G_FILE_TEST_IS_DIR) ||
	       (!st_baseline_run_is_report(path) && st_baseline_run_is_recognised(path));
}

StBaseline *st_baseline_read(const StWriterContext *context, GError **error)
{
	g_autoptr(StBaseline) baseline = g_new0(StBaseline, 1);
	baseline->path = g_strdup(st_params_string(context->params, "baseline"));
	baseline->entries = g_array_new(FALSE, FALSE, sizeof(StBaselineEntry));
	baseline->strings = g_string_chunk_new(4096);
	bool ok = is_recording(baseline->path) ? read_recording(baseline, context, error)
					       : st_baseline_read_json(baseline, error);
	return ok ? g_steal_pointer(&baseline) : NULL;
}

void st_baseline_free(StBaseline *baseline)
{
	g_free(baseline->path);
	g_array_unref(baseline->entries);
	g_string_chunk_free(baseline->strings);
	g_free(baseline);
}
