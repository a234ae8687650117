/* The call tree for people. */
#include "write/figures.h"
#include "write/tree/formats.h"

static void put_columns(const StTreeSheet *sheet, const char *share, const char *total,
			const char *self, const char *calls)
{
	st_output_printf(sheet->output, "%7s %12s", share, total);
	if (!sheet->is_inverted)
		st_output_printf(sheet->output, " %12s", self);
	if (sheet->has_calls)
		st_output_printf(sheet->output, " %10s", calls);
}

static void begin(StTreeSheet *sheet)
{
	bool weighs_self = sheet->is_inverted && !sheet->has_focus;
	put_columns(sheet, "Share", weighs_self ? "Self" : "Total", "Self", "Calls");
	st_output_puts(sheet->output, sheet->is_inverted ? "  Function, and under it its callers\n"
							 : "  Function\n");
}

static void put(StTreeSheet *sheet, const StTreeLine *line)
{
	const StRollupRow *row = &line->row;
	char share[ST_CELL_BYTES], total[ST_CELL_BYTES], self[ST_CELL_BYTES] = "",
							 calls[ST_CELL_BYTES] = "";
	st_figure_share(share, row->total, sheet->total);
	st_figure_weight(total, row->total, row->has_untimed, sheet->weight, sheet->run->time_unit);
	if (row->name ? row->name->function != NULL : row->count > 0) {
		st_figure_weight(self, row->self, row->has_untimed, sheet->weight,
				 sheet->run->time_unit);
		st_figure_count(calls, row->count);
	}
	sheet->has_untimed |= *total == '~';

	put_columns(sheet, share, total, self, calls);
	st_output_printf(sheet->output, "%*s", 2 * (int)row->depth, "");
	if (row->name)
		st_output_puts(sheet->output, row->name->text);
	else
		st_output_printf(sheet->output, "[%u more]", line->n_omitted);
	st_output_puts(sheet->output, "\n");
}

static void end(StTreeSheet *sheet)
{
	g_autoptr(GString) text = g_string_new(NULL);
	const char *meaning = st_figure_meaning(sheet->weight, sheet->run->time_unit);
	if (meaning)
		g_string_append_printf(text, "The figures count %s.\n", meaning);
	if (sheet->has_untimed)
		g_string_append(text,
				"A time with ~ holds a call whose start or end was not seen.\n");
	g_auto(GStrv) caveats = st_run_list_caveats(sheet->run);
	for (char **caveat = caveats; *caveat; caveat++) {
		st_text_append_printable(text, *caveat);
		g_string_append(text, ".\n");
	}
	if (text->len)
		st_output_printf(sheet->output, "\n%s", text->str);
}

const StTreeFormat st_tree_text = {begin, put, end};
