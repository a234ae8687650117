/* The report for people. It has the columns that the trace can fill. */
#include <inttypes.h>

#include "write/names.h"
#include "write/report/baseline.h"

enum { CELL_BYTES = G_ASCII_DTOSTR_BUF_SIZE + 2, MAX_COLUMNS = 2 * ST_FIGURES, MAX_GONE = 5 };
#define PLURAL(count) (count), (count) == 1 ? "" : "s"

typedef enum { VALUE, CHANGE, SHARE, MAX_AT, MAX_THREAD } Kind;

typedef struct {
	Kind kind;
	StFigure figure;
	int width;
} Column;

typedef struct {
	StOutput *output;
	const StReport *report;
	const StSection *section;
	GHashTable *shared_names; /* Those that several functions have. */
} Table;

static const char *heading(const Column *column)
{
	static const char *const headings[] = {[CHANGE] = "Change",
					       [SHARE] = "Share",
					       [MAX_AT] = "Max at",
					       [MAX_THREAD] = "Thread"};
	return column->kind == VALUE ? st_figures[column->figure].heading : headings[column->kind];
}

static void format_value(const Table *table, const StRow *row, StFigure figure, char *cell)
{
	bool is_marked =
		row->is_approximate && (figure == ST_FIGURE_TOTAL || figure == ST_FIGURE_SELF);
	/* Samples beside a count of instructions have real periods; a counted record has none. */
	StTimeUnit unit = table->report->run->time_unit;
	bool is_ns = st_figure_is_of_samples(figure) ? unit != ST_TIME_RECORDS : unit == ST_TIME_NS;
	*cell = '~';
	st_format_figure(cell + is_marked, row->figures[figure],
			 st_figures[figure].is_time && is_ns);
}

static void format_cell(const Table *table, const StRow *row, const Column *column, char *cell)
{
	const StReport *report = table->report;
	int64_t value = row->figures[column->figure];
	if (column->kind == VALUE || value == ST_UNKNOWN) {
		format_value(table, row, column->figure, cell);
	} else if (column->kind == CHANGE && row->baseline) {
		g_autofree char *change = st_format_change(
			st_baseline_figure(report->baseline, row, column->figure), value);
		g_strlcpy(cell, change, CELL_BYTES);
	} else if (column->kind == CHANGE) {
		g_strlcpy(cell, report->baseline->is_partial ? "-" : "new", CELL_BYTES);
	} else if (column->kind == SHARE) {
		g_ascii_formatd(cell, CELL_BYTES, "%.2f", 100.0 * value / table->section->samples);
		g_strlcat(cell, "%", CELL_BYTES);
	} else if (column->kind == MAX_THREAD) {
		st_format_figure(cell, row->slowest_track->id, false);
	} else {
		/* As `begin` takes it. */
		int64_t at = row->slowest_start_ns - report->run->first_ns;
		*(report->run->time_unit == ST_TIME_NS
			  ? ST_PUT_LITERAL(st_put_fixed(cell, at, 9), "s")
			  : st_put_i64(cell, at)) = '\0';
	}
}

static bool can_fill(const Table *table, const GPtrArray *rows, const Column *column)
{
	const StReport *report = table->report;
	if (column->kind == MAX_THREAD && (table->section->track || !report->has_many_tracks))
		return false;
	for (size_t i = 0; i < rows->len; i++) {
		int64_t value = ((StRow *)rows->pdata[i])->figures[column->figure];
		if (column->figure == ST_FIGURE_UNTIMED ? value > 0 : value != ST_UNKNOWN)
			return true;
	}
	return false;
}

static void write_printable(StOutput *output, const char *text)
{
	g_autofree char *printable = st_text_printable(text);
	st_output_puts(output, printable);
}

static void write_name(const Table *table, const StFunction *function)
{
	const char *name = function ? st_function_name(function, table->report->names)
				    : "[no caller in the trace]";
	write_printable(table->output, name);
	if (!g_hash_table_contains(table->shared_names, name))
		return;

	g_autoptr(GString) place = g_string_new(NULL);
	st_names_append_place(place, function);
	st_output_puts(table->output, place->str);
}

static void write_cell(StOutput *output, const char *text, int width)
{
	size_t size = strlen(text), blanks = width + 2 - size;
	char *at = memset(st_output_reserve(output, blanks + size), ' ', blanks);
	st_output_advance(output, st_put_bytes(at + blanks, text, size));
}

static void write_rows(const Table *table, const GPtrArray *rows, const Column *wanted,
		       size_t n_wanted, const char *last_heading)
{
	Column columns[MAX_COLUMNS];
	size_t n_columns = 0;
	for (size_t i = 0; i < n_wanted; i++)
		if (can_fill(table, rows, &wanted[i]))
			columns[n_columns++] = wanted[i];

	char cell[CELL_BYTES];
	for (Column *column = columns; column < columns + n_columns; column++) {
		column->width = strlen(heading(column));
		for (size_t i = 0; i < rows->len; i++) {
			format_cell(table, rows->pdata[i], column, cell);
			column->width = MAX(column->width, (int)strlen(cell));
		}
		write_cell(table->output, heading(column), column->width);
	}
	st_output_printf(table->output, "  %s\n", last_heading);

	for (size_t i = 0; i < rows->len; i++) {
		const StRow *row = rows->pdata[i];
		for (const Column *column = columns; column < columns + n_columns; column++) {
			format_cell(table, row, column, cell);
			write_cell(table->output, cell, column->width);
		}
		st_output_puts(table->output, "  ");
		write_name(table, row->function);
		st_output_puts(table->output, "\n");
	}
}

static const Column plain_columns[] = {
	{VALUE, ST_FIGURE_TOTAL},	 {VALUE, ST_FIGURE_SELF},
	{VALUE, ST_FIGURE_RUNNING},	 {VALUE, ST_FIGURE_BLOCKED},
	{VALUE, ST_FIGURE_PREEMPTED},	 {VALUE, ST_FIGURE_SELF_RUNNING},
	{VALUE, ST_FIGURE_SELF_BLOCKED}, {VALUE, ST_FIGURE_SELF_PREEMPTED},
	{VALUE, ST_FIGURE_CALLS},	 {VALUE, ST_FIGURE_UNTIMED},
	{VALUE, ST_FIGURE_MIN},		 {VALUE, ST_FIGURE_MEAN},
	{VALUE, ST_FIGURE_P50},		 {VALUE, ST_FIGURE_P99},
	{VALUE, ST_FIGURE_MAX},		 {MAX_AT, ST_FIGURE_MAX},
	{MAX_THREAD, ST_FIGURE_MAX},	 {VALUE, ST_FIGURE_SAMPLES},
	{SHARE, ST_FIGURE_SAMPLES},	 {VALUE, ST_FIGURE_SELF_SAMPLES},
	{SHARE, ST_FIGURE_SELF_SAMPLES}, {VALUE, ST_FIGURE_SAMPLED_TOTAL},
	{VALUE, ST_FIGURE_SAMPLED_SELF},
};

static const Column compared_columns[] = {
	{VALUE, ST_FIGURE_TOTAL},	  {CHANGE, ST_FIGURE_TOTAL},
	{VALUE, ST_FIGURE_SELF},	  {CHANGE, ST_FIGURE_SELF},
	{VALUE, ST_FIGURE_RUNNING},	  {CHANGE, ST_FIGURE_RUNNING},
	{VALUE, ST_FIGURE_CALLS},	  {CHANGE, ST_FIGURE_CALLS},
	{VALUE, ST_FIGURE_UNTIMED},	  {VALUE, ST_FIGURE_P50},
	{CHANGE, ST_FIGURE_P50},	  {VALUE, ST_FIGURE_P99},
	{CHANGE, ST_FIGURE_P99},	  {VALUE, ST_FIGURE_SAMPLES},
	{CHANGE, ST_FIGURE_SAMPLES},	  {VALUE, ST_FIGURE_SELF_SAMPLES},
	{CHANGE, ST_FIGURE_SELF_SAMPLES},
};

static const Column link_columns[] = {
	{VALUE, ST_FIGURE_TOTAL}, {VALUE, ST_FIGURE_CALLS}, {VALUE, ST_FIGURE_SAMPLES}};

static void write_links(const Table *table, const StRow *row, bool callers)
{
	const GPtrArray *links = callers ? row->callers : row->callees;
	if (!links || !links->len)
		return;
	st_output_puts(table->output, callers ? "\nCallers of " : "\nCallees of ");
	write_name(table, row->function);
	st_output_puts(table->output, "\n");
	write_rows(table, links, link_columns, G_N_ELEMENTS(link_columns),
		   callers ? "Caller" : "Callee");
}

static void write_section(Table *table, const StSection *section)
{
	table->section = section;
	const GPtrArray *rows = section->shown;
	if (!rows->len)
		return;
	if (section->track) {
		g_autofree char *title = st_track_title(section->track);
		write_printable(table->output, title);
		st_output_puts(table->output, "\n");
	}
	if (table->report->baseline && !section->track)
		write_rows(table, rows, compared_columns, G_N_ELEMENTS(compared_columns),
			   "Function");
	else
		write_rows(table, rows, plain_columns, G_N_ELEMENTS(plain_columns), "Function");
	for (size_t i = 0; i < rows->len; i++) {
		write_links(table, rows->pdata[i], true);
		write_links(table, rows->pdata[i], false);
	}
	st_output_puts(table->output, "\n");
}

static void write_summary(StOutput *output, const StReport *report)
{
	const StSection *all = report->all;
	const StRun *run = report->run;
	if (all->calls || !all->samples)
		st_output_printf(output, "%" PRId64 " call%s%s", PLURAL(all->calls),
				 all->samples ? " and " : "");
	if (all->samples)
		st_output_printf(output, "%" PRId64 " sample%s", PLURAL(all->samples));
	st_output_printf(output, " of %zu function%s", PLURAL(all->n_rows));
	if (all->shown->len < all->n_rows && !report->threads)
		st_output_printf(output, ", %u shown", all->shown->len);
	st_output_puts(output, ".\n");

	if (all->untimed)
		st_output_printf(
			output,
			"%" PRId64
			" untimed call%s, whose start or end was not seen. Total and Self (~) "
			"hold what the\ntrace shows of such calls; the other times leave them "
			"out.\n",
			PLURAL(all->untimed));
	if (all->calls && run->time_unit != ST_TIME_NS)
		st_output_printf(output, "The trace has no clock: times are counts of %s.\n",
				 st_time_unit_names[run->time_unit]);
	if (run->gaps)
		st_output_printf(output,
				 "The trace has %" PRIu64 " gap%s: figures may be too low.\n",
				 PLURAL(run->gaps));
	g_auto(GStrv) caveats = st_run_list_caveats_but_gaps(run);
	for (char **caveat = caveats; *caveat; caveat++) {
		write_printable(output, *caveat);
		st_output_puts(output, ".\n");
	}
}

static void write_rates(StOutput *output, const StBaseline *baseline)
{
	char scale[G_ASCII_DTOSTR_BUF_SIZE];
	if (baseline->sample_scale != 1)
		st_output_printf(
			output,
			"The baseline was sampled at another rate: each of its samples "
			"counts as %s.\n",
			g_ascii_formatd(scale, sizeof(scale), "%.4g", baseline->sample_scale));
}

static void write_gone(StOutput *output, const StReport *report)
{
	g_autoptr(GPtrArray) gone = st_baseline_list_gone(report->baseline, report->names);
	if (!gone->len)
		return;
	st_output_puts(output, "Only in the baseline: ");
	for (size_t i = 0; i < MIN(gone->len, MAX_GONE); i++) {
		st_output_puts(output, i ? ", " : "");
		write_printable(output, gone->pdata[i]);
	}
	if (gone->len > MAX_GONE)
		st_output_printf(output, " and %u more", gone->len - MAX_GONE);
	st_output_puts(output, ".\n");
}

static GHashTable *find_shared_names(const StSection *section, StNamer *names)
{
	g_autoptr(GPtrArray) rows = st_section_list(section);
	g_autoptr(GHashTable) seen = g_hash_table_new(g_str_hash, g_str_equal);
	GHashTable *shared = g_hash_table_new(g_str_hash, g_str_equal);
	for (size_t i = 0; i < rows->len; i++) {
		char *name = (char *)st_function_name(((StRow *)rows->pdata[i])->function, names);
		if (!g_hash_table_add(seen, name))
			g_hash_table_add(shared, name);
	}
	return shared;
}

static bool shows_twins(const StReport *report)
{
	const GPtrArray *rows = report->all->shown;
	for (size_t i = 0; report->names && i < rows->len; i++) {
		const StFunction *function = ((StRow *)rows->pdata[i])->function;
		if (!g_str_equal(st_function_name(function, report->names), function->short_name))
			return true;
	}
	return false;
}

void st_report_write_table(StOutput *output, const StReport *report)
{
	g_autoptr(GHashTable) shared_names = find_shared_names(report->all, report->names);
	Table table = {output, report, .shared_names = shared_names};
	for (size_t i = 0; report->threads && i < report->threads->len; i++)
		write_section(&table, report->threads->pdata[i]);
	/* Threads differ from run to run, so only their sum can be compared. */
	if (report->threads && report->baseline)
		st_output_puts(output, "All threads\n");
	if (!report->threads || report->baseline)
		write_section(&table, report->all);

	write_summary(output, report);
	if (shows_twins(report))
		st_output_puts(
			output,
			"Some functions share a short name, and differ in the [types] shown; "
			"merge-names adds them up.\n");
	if (report->baseline) {
		write_rates(output, report->baseline);
		write_gone(output, report);
	}
	if (report->failures && !report->failures->len)
		st_output_puts(output, "All budgets are met.\n");
	for (size_t i = 0; report->failures && i < report->failures->len; i++)
		st_output_printf(output, "FAILED: %s\n", (char *)report->failures->pdata[i]);
}
