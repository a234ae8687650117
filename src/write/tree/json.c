/* The call tree as nested JSON objects, one to a line. */
#include <inttypes.h>

#include "write/figures.h"
#include "write/json.h"
#include "write/tree/formats.h"

static void put_text(StOutput *output, const char *key, const char *text)
{
	st_output_printf(output, ", \"%s\": ", key);
	if (*text)
		st_output_json(output, text);
	else
		st_output_puts(output, "null");
}

static void put_number(StOutput *output, const char *key, int64_t value, bool is_known)
{
	if (is_known)
		st_output_printf(output, ", \"%s\": %" PRId64, key, value);
	else
		put_text(output, key, "");
}

static void begin(StTreeSheet *sheet)
{
	StOutput *output = sheet->output;
	static const char *const weights[] = {
		[ST_WEIGHT_TIME] = "time",	 [ST_WEIGHT_CALLS] = "calls",
		[ST_WEIGHT_SAMPLES] = "samples", [ST_WEIGHT_SAMPLED_TIME] = "sampled_time",
		[ST_WEIGHT_RUNNING] = "running", [ST_WEIGHT_WAITING] = "waiting",
	};
	st_output_puts(output, "{\"format\": \"bt2-stacktrace-tree\", \"version\": 1");
	put_text(output, "weight", weights[sheet->weight]);
	put_text(output, "unit", st_figure_unit(sheet->weight, sheet->run->time_unit));
	st_output_printf(output, ", \"inverted\": %s", sheet->is_inverted ? "true" : "false");
	put_number(output, "total", sheet->total, true);
	st_output_puts(output, ",\n");
	st_json_write_caveats(output, sheet->run);
	st_output_puts(output, " \"children\": [");
}

static void put_name(const StTreeSheet *sheet, const StTreeLine *line)
{
	StOutput *output = sheet->output;
	const StRollupName *name = line->row.name;
	if (!name) {
		st_output_printf(output, "\"[%u more]\", \"omitted\": %u", line->n_omitted,
				 line->n_omitted);
	} else if (name->function) {
		const StFunction *function = name->function;
		st_output_json(output, st_function_name(function, sheet->names));
		put_text(output, "binary", function->binary);
		put_text(output, "file", function->file);
		put_number(output, "line", function->line, function->line);
	} else {
		st_output_json(output, name->text);
		if (name->track)
			put_number(output, "thread", name->track->id, true);
	}
}

static void close_to(StTreeSheet *sheet, uint32_t depth)
{
	for (; sheet->depth > depth; sheet->depth--)
		st_output_puts(sheet->output, "]}");
}

static void put(StTreeSheet *sheet, const StTreeLine *line)
{
	StOutput *output = sheet->output;
	const StRollupRow *row = &line->row;
	bool has_sibling = sheet->depth >= row->depth;
	close_to(sheet, row->depth - 1);
	sheet->depth = row->depth;
	st_output_puts(output, has_sibling ? ",\n{\"name\": " : "\n{\"name\": ");
	put_name(sheet, line);

	bool is_function = !row->name || row->name->function;
	put_number(output, "calls", row->count, is_function && sheet->has_calls);
	put_number(output, "total", row->total, true);
	put_number(output, "self", row->self, !sheet->is_inverted);
	char share[G_ASCII_DTOSTR_BUF_SIZE];
	g_ascii_formatd(share, sizeof(share), "%.6g",
			(double)row->total / (double)MAX(sheet->total, 1));
	st_output_printf(output, ", \"share\": %s, \"has_untimed\": %s, \"children\": [", share,
			 row->has_untimed ? "true" : "false");
}

static void end(StTreeSheet *sheet)
{
	close_to(sheet, 0);
	st_output_puts(sheet->output, "\n]}\n");
}

const StTreeFormat st_tree_json = {begin, put, end};
