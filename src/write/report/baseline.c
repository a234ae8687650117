#include "write/report/baseline.h"

#include "symbols/name.h"
#include "write/tree.h"

/*
 * Functions are paired in passes, each of which asks less than the last, because checkouts move,
 * lines shift and binaries are renamed. The name must always be equal.
 */
typedef enum { BY_PLACE, BY_FILE_AND_BINARY, BY_FILE, BY_BINARY, BY_NAME, PASSES } Pass;

typedef struct {
	StBaselineEntry *entry;
	StRow *row;
	size_t n_entries, n_rows;
} Candidates;

static char *identify(const StFunction *function, Pass pass)
{
	GString *key = g_string_new(NULL);
	const char *file = st_text_basename(function->file);
	const char *binary = st_text_basename(function->binary);
	const char *parts[PASSES][4] = {
		[BY_PLACE] = {function->file, function->binary, function->category},
		[BY_FILE_AND_BINARY] = {file, binary, function->category},
		[BY_FILE] = {file},
		[BY_BINARY] = {binary},
	};
	g_string_printf(key, "%u ", pass == BY_PLACE ? function->line : 0);
	for (const char **part = parts[pass]; *part; part++)
		g_string_append_printf(key, "%zu %s", strlen(*part), *part);
	return g_string_free(g_string_append(key, function->name), FALSE);
}

static Candidates *candidates_for(GHashTable *table, const StFunction *function, Pass pass)
{
	g_autofree char *key = identify(function, pass);
	Candidates *candidates = g_hash_table_lookup(table, key);
	if (!candidates)
		g_hash_table_insert(table, g_steal_pointer(&key),
				    candidates = g_new0(Candidates, 1));
	return candidates;
}

/* A pair is made only if each side has one candidate. */
static void pair(void *key G_GNUC_UNUSED, void *value, void *data G_GNUC_UNUSED)
{
	const Candidates *candidates = value;
	if (candidates->n_entries == 1 && candidates->n_rows == 1) {
		candidates->entry->is_matched = true;
		candidates->row->baseline = candidates->entry->figures;
	}
}

static void match_pass(StBaseline *baseline, const GPtrArray *rows, Pass pass)
{
	g_autoptr(GHashTable) table =
		g_hash_table_new_full(g_str_hash, g_str_equal, g_free, g_free);
	for (size_t i = 0; i < baseline->entries->len; i++) {
		StBaselineEntry *entry = &g_array_index(baseline->entries, StBaselineEntry, i);
		if (entry->is_matched)
			continue;
		Candidates *candidates = candidates_for(table, &entry->function, pass);
		candidates->entry = entry;
		candidates->n_entries++;
	}
	for (size_t i = 0; i < rows->len; i++) {
		StRow *row = rows->pdata[i];
		if (row->baseline)
			continue;
		Candidates *candidates = candidates_for(table, row->function, pass);
		candidates->row = row;
		candidates->n_rows++;
	}
	g_hash_table_foreach(table, pair, NULL);
}

/* What kinds of figure a run has. */
typedef struct {
	const char *time_unit;
	bool has_times, has_samples;
	double timed_samples, sampled_ns; /* The samples that say what they stand for, and that. */
} Contents;

static void add_contents(Contents *contents, const int64_t *figures)
{
	contents->has_times |= figures[ST_FIGURE_TOTAL] != ST_UNKNOWN;
	contents->has_samples |= figures[ST_FIGURE_SAMPLES] != ST_UNKNOWN;
	if (figures[ST_FIGURE_SAMPLES] > 0 && figures[ST_FIGURE_SAMPLED_TOTAL] > 0) {
		contents->timed_samples += (double)figures[ST_FIGURE_SAMPLES];
		contents->sampled_ns += (double)figures[ST_FIGURE_SAMPLED_TOTAL];
	}
}

/* The time that a sample stands for, or 0. Where time counts records, a period is no time. */
static double find_period_ns(const Contents *contents)
{
	if (!contents->timed_samples ||
	    g_str_equal(contents->time_unit, st_time_unit_names[ST_TIME_RECORDS]))
		return 0;
	return contents->sampled_ns / contents->timed_samples;
}

static double find_sample_scale(const Contents *before, const Contents *now, StNotes *notes)
{
	if (find_period_ns(before) && find_period_ns(now)) {
		double scale = find_period_ns(before) / find_period_ns(now);
		return G_APPROX_VALUE(scale, 1, 0.0005) ? 1 : scale;
	}
	if (before->has_samples && now->has_samples)
		st_notes_add(notes,
			     "%s does not say its sampling rate, so samples are compared as they "
			     "are; for folded stacks, give `%s`",
			     find_period_ns(before) ? "the trace" : "the baseline",
			     find_period_ns(before) ? "period" : "baseline-period");
	return 1;
}

bool st_baseline_match(StBaseline *baseline, StSection *section, const StWriterContext *context,
		       GError **error)
{
	g_autoptr(GPtrArray) rows = st_section_list(section);
	Contents before = {baseline->time_unit},
		 now = {st_time_unit_names[context->run->time_unit]};
	for (size_t i = 0; i < baseline->entries->len; i++)
		add_contents(&before, g_array_index(baseline->entries, StBaselineEntry, i).figures);
	for (size_t i = 0; i < rows->len; i++)
		add_contents(&now, ((StRow *)rows->pdata[i])->figures);

	if (before.has_times && now.has_times && !g_str_equal(before.time_unit, now.time_unit))
		return st_fail(error, ST_ERROR_FORMAT,
			       "%s: the baseline's `time_unit` is not this trace's, which is %s; "
			       "record both in the same way",
			       baseline->path, now.time_unit);
	if (!(before.has_times && now.has_times) && !(before.has_samples && now.has_samples) &&
	    rows->len && baseline->entries->len)
		st_notes_add(
			context->notes,
			"one run has only calls and the other only samples, so no figure can be "
			"compared; if the baseline is folded times, give baseline-period=\"1ns\"");

	baseline->sample_scale = find_sample_scale(&before, &now, context->notes);
	for (Pass pass = 0; pass < PASSES; pass++)
		match_pass(baseline, rows, pass);
	return true;
}

GPtrArray *st_baseline_list_gone(const StBaseline *baseline, StNamer *names)
{
	GPtrArray *gone = g_ptr_array_new();
	for (size_t i = 0; i < baseline->entries->len; i++) {
		StBaselineEntry *entry = &g_array_index(baseline->entries, StBaselineEntry, i);
		if (entry->is_matched)
			continue;
		StFunction *function = &entry->function;
		g_autofree char *text = names ? st_name_shorten(function->name, "") : NULL;
		function->short_name =
			text ? g_string_chunk_insert(baseline->strings, text) : function->name;
		g_ptr_array_add(gone, function);
	}
	st_namer_introduce_all(names, gone);
	for (size_t i = 0; i < gone->len; i++)
		gone->pdata[i] = (char *)st_function_name(gone->pdata[i], names);
	return gone;
}

static int64_t at_this_rate(const StBaseline *baseline, StFigure figure, int64_t value)
{
	bool counts_samples = figure == ST_FIGURE_SAMPLES || figure == ST_FIGURE_SELF_SAMPLES;
	return counts_samples && value != ST_UNKNOWN ? st_scale(value, baseline->sample_scale)
						     : value;
}

int64_t st_baseline_figure(const StBaseline *baseline, const StRow *row, StFigure figure)
{
	return row->baseline ? at_this_rate(baseline, figure, row->baseline[figure]) : ST_UNKNOWN;
}

int64_t st_baseline_whole(const StBaseline *baseline, StFigure figure)
{
	StFigure part = ST_FIGURE_SELF_SAMPLES;
	if (figure == ST_FIGURE_CALLS)
		part = ST_FIGURE_CALLS;
	else if (st_figures[figure].is_time)
		part = ST_FIGURE_SELF;

	int64_t sum = 0;
	for (size_t i = 0; i < baseline->entries->len; i++) {
		int64_t value = g_array_index(baseline->entries, StBaselineEntry, i).figures[part];
		sum = st_sum(sum, MAX(value, 0));
	}
	return at_this_rate(baseline, part, sum);
}
