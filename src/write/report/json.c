/* The JSON report, which is also the stored form of a baseline: a function to a line. */
#include <inttypes.h>

#include "write/json.h"
#include "write/report/baseline.h"

static void write_key(StOutput *output, const char *key)
{
	st_output_puts(output, ", \"");
	st_output_puts(output, key);
	st_output_puts(output, "\": ");
}

static void write_text(StOutput *output, const char *key, const char *text)
{
	write_key(output, key);
	if (*text)
		st_output_json(output, text);
	else
		st_output_puts(output, "null");
}

static void write_number(StOutput *output, int64_t value)
{
	char *at = st_output_reserve(output, ST_PUT_MAX_BYTES);
	st_output_advance(output, value < 0 ? ST_PUT_LITERAL(at, "null") : st_put_i64(at, value));
}

static void write_figure(StOutput *output, const int64_t *figures, StFigure figure)
{
	write_key(output, st_figures[figure].key);
	write_number(output, figures[figure]);
}

/* Opens an object. */
static void write_function(StOutput *output, const StFunction *function, StNamer *names)
{
	st_output_puts(output, "{\"name\": ");
	if (function)
		st_output_json(output, st_function_name(function, names));
	else
		st_output_puts(output, "null");
	/* A baseline is matched by full names. */
	if (function && names)
		write_text(output, "full_name", function->name);
	write_text(output, "binary", function ? function->binary : "");
	write_text(output, "file", function ? function->file : "");
	write_key(output, "line");
	write_number(output, function && function->line ? (int64_t)function->line : ST_UNKNOWN);
	write_text(output, "category", function ? function->category : "");
	write_text(output, "url", function ? function->url : "");
}

static void write_links(StOutput *output, const char *key, const GPtrArray *links, StNamer *names)
{
	write_key(output, key);
	st_output_puts(output, "[");
	for (size_t i = 0; i < links->len; i++) {
		const StRow *link = links->pdata[i];
		st_output_puts(output, i ? ", " : "");
		write_function(output, link->function, names);
		write_figure(output, link->figures, ST_FIGURE_CALLS);
		write_figure(output, link->figures, ST_FIGURE_TOTAL);
		write_figure(output, link->figures, ST_FIGURE_SAMPLES);
		st_output_puts(output, "}");
	}
	st_output_puts(output, "]");
}

static void write_row(StOutput *output, const StReport *report, const StRow *row)
{
	write_function(output, row->function, report->names);
	for (StFigure figure = 0; figure < ST_FIGURES; figure++)
		write_figure(output, row->figures, figure);
	if (row->slowest_track)
		st_output_printf(output, ", \"max_at\": %" PRId64 ", \"max_thread\": %d",
				 row->slowest_start_ns - report->run->first_ns,
				 row->slowest_track->id);
	else
		st_output_puts(output, ", \"max_at\": null, \"max_thread\": null");

	if (row->baseline) {
		st_output_printf(output, ", \"baseline\": {\"%s\": ", st_figures[0].key);
		write_number(output, row->baseline[0]);
		for (StFigure figure = 1; figure < ST_FIGURES; figure++)
			if (!st_figure_is_of_states(figure) || row->baseline[figure] != ST_UNKNOWN)
				write_figure(output, row->baseline, figure);
		st_output_puts(output, "}");
	}
	if (row->callers) {
		write_links(output, "callers", row->callers, report->names);
		write_links(output, "callees", row->callees, report->names);
	}
	st_output_puts(output, "}");
}

static void write_section(StOutput *output, const StReport *report, const StSection *section,
			  const char *indent)
{
	st_output_printf(output,
			 "%s\"calls\": %" PRId64 ", \"untimed_calls\": %" PRId64
			 ", \"samples\": %" PRId64 ", \"function_count\": %zu,\n%s\"functions\": [",
			 indent, section->calls, section->untimed, section->samples,
			 section->n_rows, indent);
	for (size_t i = 0; i < section->shown->len; i++) {
		st_output_printf(output, "%s\n%s  ", i ? "," : "", indent);
		write_row(output, report, section->shown->pdata[i]);
	}
	st_output_printf(output, "\n%s]", indent);
}

static void write_threads(StOutput *output, const StReport *report)
{
	st_output_puts(output, ",\n  \"threads\": [");
	for (size_t i = 0; i < report->threads->len; i++) {
		const StSection *section = report->threads->pdata[i];
		g_autofree char *label = st_track_label(section->track);
		st_output_printf(output, "%s\n    {\"id\": %d, \"process\": %d", i ? "," : "",
				 section->track->id, section->track->process->id);
		write_text(output, "name", label);
		st_output_puts(output, ",\n");
		write_section(output, report, section, "     ");
		st_output_puts(output, "}");
	}
	st_output_puts(output, "\n  ]");
}

static void write_strings(StOutput *output, const char *key, const GPtrArray *strings)
{
	write_key(output, key);
	st_json_write_list(output, (char **)strings->pdata, strings->len);
}

void st_report_write_json(StOutput *output, const StReport *report)
{
	const StRun *run = report->run;
	/* The origin is a string, since JavaScript's numbers cannot hold it. */
	st_output_printf(
		output,
		"{\n  \"format\": \"" ST_REPORT_FORMAT "\", \"version\": %d,\n"
		"  \"time_unit\": \"%s\", \"origin\": \"%" PRId64 "\",\n"
		"  \"gaps\": %" PRIu64 ", \"lost_events\": %" PRIu64 ", \"interrupted\": %s,\n",
		ST_REPORT_VERSION, st_time_unit_names[run->time_unit], run->first_ns, run->gaps,
		MIN(run->lost_records, INT64_MAX), run->interrupted ? "true" : "false");
	st_json_write_caveats(output, run);
	write_section(output, report, report->all, "  ");
	if (report->threads)
		write_threads(output, report);
	if (report->baseline) {
		g_autoptr(GPtrArray) gone = st_baseline_list_gone(report->baseline, NULL);
		st_output_puts(output, ",\n  \"baseline\": {\"path\": ");
		st_output_json(output, report->baseline->path);
		char scale[G_ASCII_DTOSTR_BUF_SIZE];
		write_key(output, "sample_scale");
		st_output_puts(output, g_ascii_formatd(scale, sizeof(scale), "%.6g",
						       report->baseline->sample_scale));
		write_strings(output, "gone", gone);
		st_output_puts(output, "}");
	}
	if (report->failures) {
		st_output_printf(output, ",\n  \"gate\": {\"passed\": %s",
				 report->failures->len ? "false" : "true");
		write_strings(output, "failures", report->failures);
		st_output_puts(output, "}");
	}
	st_output_puts(output, "\n}\n");
}
