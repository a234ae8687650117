#include "write/report/baseline.h"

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

/* Samples, and the time that they stand for. */
typedef struct {
	double samples, ns;
} Rate;

static void add_to_rate(Rate *rate, const int64_t *figures)
{
	if (figures[ST_FIGURE_SAMPLES] > 0 && figures[ST_FIGURE_SAMPLED_TOTAL] > 0) {
		rate->samples += (double)figures[ST_FIGURE_SAMPLES];
		rate->ns += (double)figures[ST_FIGURE_SAMPLED_TOTAL];
	}
}

/* Where either run does not say what a sample stands for, samples are compared as they are. */
static double find_sample_scale(const StBaseline *baseline, const GPtrArray *rows)
{
	Rate before = {0}, now = {0};
	for (size_t i = 0; i < baseline->entries->len; i++)
		add_to_rate(&before, g_array_index(baseline->entries, StBaselineEntry, i).figures);
	for (size_t i = 0; i < rows->len; i++)
		add_to_rate(&now, ((StRow *)rows->pdata[i])->figures);
	if (!before.samples || !now.samples)
		return 1;
	double scale = (before.ns / before.samples) / (now.ns / now.samples);
	return G_APPROX_VALUE(scale, 1, 0.0005) ? 1 : scale;
}

void st_baseline_match(StBaseline *baseline, StSection *section)
{
	g_autoptr(GPtrArray) rows = st_section_list(section);
	baseline->sample_scale = find_sample_scale(baseline, rows);
	for (Pass pass = 0; pass < PASSES; pass++)
		match_pass(baseline, rows, pass);
}

GPtrArray *st_baseline_list_gone(const StBaseline *baseline)
{
	GPtrArray *names = g_ptr_array_new();
	for (size_t i = 0; i < baseline->entries->len; i++) {
		const StBaselineEntry *entry =
			&g_array_index(baseline->entries, StBaselineEntry, i);
		if (!entry->is_matched)
			g_ptr_array_add(names, (char *)entry->function.name);
	}
	return names;
}

static int64_t at_this_rate(const StBaseline *baseline, StFigure figure, int64_t value)
{
	bool counts_samples = figure == ST_FIGURE_SAMPLES || figure == ST_FIGURE_SELF_SAMPLES;
	if (!counts_samples || value == ST_UNKNOWN || baseline->sample_scale == 1)
		return value;
	double scaled = (double)value * baseline->sample_scale + 0.5;
	return scaled < (double)INT64_MAX ? (int64_t)scaled : INT64_MAX;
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
