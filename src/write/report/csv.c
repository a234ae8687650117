/* The report as CSV (RFC 4180), in which no text from a trace can act as a formula. */
#include <inttypes.h>

#include "base/csv.h"
#include "write/report/model.h"

typedef struct {
	StOutput *output;
	const StReport *report;
	const StSection *section;
	char *caveats; /* The last column, if there are any. */
} Csv;

static void write_text(StOutput *output, const char *text)
{
	g_autoptr(GString) field = g_string_new(NULL);
	st_csv_append(field, text);
	st_output_puts(output, g_string_append_c(field, ',')->str);
}

static void write_number(StOutput *output, int64_t value)
{
	char *at = st_output_reserve(output, ST_PUT_MAX_BYTES + 1);
	st_output_advance(output, ST_PUT_LITERAL(value < 0 ? at : st_put_i64(at, value), ","));
}

/* The columns of states come after all others, and only where the trace has states. */
static void write_heading(const Csv *csv)
{
	StOutput *output = csv->output;
	st_output_printf(output, "%s%sname,binary,file,line,url,",
			 csv->report->threads ? "thread,thread_name," : "",
			 csv->report->has_focus ? "focus,relation," : "");
	for (StFigure figure = 0; figure < ST_FIGURE_RUNNING; figure++)
		st_output_printf(output, "%s,", st_figures[figure].key);
	st_output_puts(output, "max_at,max_thread,");
	for (StFigure figure = 0; csv->report->baseline && figure < ST_FIGURE_RUNNING; figure++)
		st_output_printf(output, "baseline_%s,", st_figures[figure].key);
	st_output_puts(output, "time_unit");
	for (StFigure figure = ST_FIGURE_RUNNING; csv->report->has_states && figure < ST_FIGURES;
	     figure++)
		st_output_printf(output, ",%s", st_figures[figure].key);
	st_output_puts(output, *csv->caveats ? ",incomplete\r\n" : "\r\n");
}

static void write_row(const Csv *csv, const StRow *row, const StRow *focus, const char *relation)
{
	StOutput *output = csv->output;
	if (csv->section->track) {
		g_autofree char *label = st_track_label(csv->section->track);
		write_number(output, csv->section->track->id);
		write_text(output, label);
	}
	if (csv->report->has_focus) {
		write_text(output, st_function_name(focus->function, csv->report->names));
		write_text(output, relation);
	}
	const StFunction *function = row->function;
	if (function) {
		write_text(output, st_function_name(function, csv->report->names));
		write_text(output, function->binary);
		write_text(output, function->file);
		write_number(output, function->line ? (int64_t)function->line : ST_UNKNOWN);
		write_text(output, function->url);
	} else {
		st_output_puts(output, ",,,,,");
	}

	const StRun *run = csv->report->run;
	for (StFigure figure = 0; figure < ST_FIGURE_RUNNING; figure++)
		write_number(output, row->figures[figure]);
	if (row->slowest_track)
		st_output_printf(output, "%" PRId64 ",%d,", row->slowest_start_ns - run->first_ns,
				 row->slowest_track->id);
	else
		st_output_puts(output, ",,");
	for (StFigure figure = 0; csv->report->baseline && figure < ST_FIGURE_RUNNING; figure++)
		write_number(output, row->baseline ? row->baseline[figure] : ST_UNKNOWN);
	st_output_printf(output, "%s,", st_time_unit_names[run->time_unit]);
	for (StFigure figure = ST_FIGURE_RUNNING; csv->report->has_states && figure < ST_FIGURES;
	     figure++)
		write_number(output, row->figures[figure]);
	if (*csv->caveats)
		write_text(output, csv->caveats);
	/* Each cell has ended with a comma, and the last is still in the buffer. */
	st_output_advance(output, output->at - 1);
	st_output_puts(output, "\r\n");
}

static void write_section(Csv *csv, const StSection *section)
{
	csv->section = section;
	for (size_t i = 0; i < section->shown->len; i++) {
		const StRow *row = section->shown->pdata[i];
		write_row(csv, row, row, "function");
		for (size_t k = 0; row->callers && k < row->callers->len; k++)
			write_row(csv, row->callers->pdata[k], row, "caller");
		for (size_t k = 0; row->callees && k < row->callees->len; k++)
			write_row(csv, row->callees->pdata[k], row, "callee");
	}
}

void st_report_write_csv(StOutput *output, const StReport *report)
{
	g_auto(GStrv) lines = st_run_list_caveats_but_gaps(report->run);
	g_autofree char *caveats = g_strjoinv(". ", lines);
	Csv csv = {output, report, .caveats = caveats};
	write_heading(&csv);
	if (!report->threads)
		write_section(&csv, report->all);
	for (size_t i = 0; report->threads && i < report->threads->len; i++)
		write_section(&csv, report->threads->pdata[i]);
}
