#include "write/flamegraph/svg-frame.h"

#include <inttypes.h>

#define LABEL_CHARS 200
/* A longer full name is written only once. C++ has many of kilobytes, each in hundreds of frames.
 */
#define REPEATED_NAME_BYTES 100
#define NEUTRAL_COLOUR "#d3d9e0"
#define NEW_COLOUR "#ea5a54"
#define GONE_COLOUR "url(#gone)"

/* A frame takes the last colour whose `least` its weight, divided by the baseline's, reaches. */
static const struct {
	double least;
	const char *colour, *caption;
} shades[] = {
	{0, "#6c9ff0", "−50%"},
	{0.5001, "#9dbff5", "−20%"},
	{0.8001, "#cfdffa", "−5%"},
	{1.0001 - ST_LEAST_CHANGE, "#ececec", "same"},
	{1 + ST_LEAST_CHANGE, "#fbd5cf", "+5%"},
	{1.25, "#f7b0a6", "+25%"},
	{2, "#f2897d", "+100%"},
};

void st_svg_write_text(const StSvg *svg, const char *text)
{
	g_autofree char *printable = st_text_printable(text);
	g_autofree char *escaped = g_markup_escape_text(printable, -1);
	st_output_puts(svg->output, escaped);
}

/* printf()'s decimal point would follow the host program's locale. */
static void write_percent(const StSvg *svg, const char *format, double part, double whole)
{
	char text[G_ASCII_DTOSTR_BUF_SIZE];
	st_output_puts(svg->output,
		       g_ascii_formatd(text, sizeof(text), format, 100 * part / whole));
	st_output_puts(svg->output, "%");
}

void st_svg_write_weight(const StSvg *svg, int64_t weight)
{
	const char *unit = svg->style->unit;
	if (unit) {
		st_output_printf(svg->output, "%" PRId64 " %.*s", weight,
				 (int)strlen(unit) - (weight == 1), unit);
		return;
	}
	char text[ST_PUT_MAX_BYTES + 1];
	*st_put_duration(text, weight) = '\0';
	st_output_puts(svg->output, g_strchug(text));
}

/* Where runs are compared by share, a scaled weight is no amount that the baseline ever had. */
static void write_earlier_weight(const StSvg *svg, double weight)
{
	if (st_comparison_scale(svg->style->comparison).is_by_share && svg->total)
		write_percent(svg, "%.2f", weight, (double)svg->total);
	else
		st_svg_write_weight(svg, st_scale(1, weight));
}

static void write_change(const StSvg *svg, const StOutlineFrame *frame, const StChange *change)
{
	StOutput *output = svg->output;
	switch (change->kind) {
	case ST_CHANGE_IN_BOTH:
		st_output_puts(output, "; baseline ");
		write_earlier_weight(svg, change->before);
		st_output_puts(output, ", ");
		write_percent(svg, "%+.1f", (double)frame->total - change->before, change->before);
		break;
	case ST_CHANGE_NEW:
		st_output_puts(output, "; new");
		break;
	case ST_CHANGE_GONE:
		st_output_puts(output, "gone; baseline ");
		write_earlier_weight(svg, change->before);
		break;
	case ST_CHANGE_CALLER_OF_GONE:
		st_output_puts(output, "its gone stacks had ");
		write_earlier_weight(svg, (double)frame->total);
		break;
	}
	if (change->may_be_chance)
		st_output_puts(output, " (too few samples to be sure)");
}

static void write_figures(const StSvg *svg, const StOutlineFrame *frame)
{
	st_svg_write_weight(svg, frame->total);
	st_output_puts(svg->output, " (");
	write_percent(svg, "%.2f", (double)frame->total, (double)svg->total);
	st_output_puts(svg->output, ")");
	if (frame->function && !svg->style->inverted) {
		st_output_puts(svg->output, ", self ");
		st_svg_write_weight(svg, frame->self);
	}
}

/* The script gives tooltips of one number the same full name. Returns whether this is the first. */
static bool open_numbered_title(const StSvg *svg, const StFunction *function)
{
	unsigned number = GPOINTER_TO_UINT(g_hash_table_lookup(svg->numbers, function));
	bool is_first = !number;
	if (is_first) {
		number = g_hash_table_size(svg->numbers) + 1;
		g_hash_table_insert(svg->numbers, (void *)function, GUINT_TO_POINTER(number));
	}
	st_output_printf(svg->output, "<title data-name=\"%u\">", number);
	return is_first;
}

/* The script reads it: the short name, then the figures, and any full name on the last line. */
static void write_tooltip(const StSvg *svg, const StOutlineFrame *frame, const StChange *change)
{
	StOutput *output = svg->output;
	const StFunction *function = frame->function;
	bool needs_full_name = function && !g_str_equal(function->name, function->short_name);
	if (needs_full_name && strlen(function->name) > REPEATED_NAME_BYTES)
		needs_full_name = open_numbered_title(svg, function);
	else
		st_output_puts(output, "<title>");
	st_svg_write_text(svg, function ? function->short_name : frame->name);
	st_output_puts(output, "\n");
	if (!change || !st_change_is_in_gone_part(change))
		write_figures(svg, frame);
	if (change)
		write_change(svg, frame, change);

	if (function && *function->file) {
		st_output_puts(output, "\n");
		st_svg_write_text(svg, function->file);
		if (function->line)
			st_output_printf(output, ":%u", function->line);
	}
	if (function && *function->binary) {
		st_output_puts(output, "\nin ");
		st_svg_write_text(svg, st_text_basename(function->binary));
	}
	if (frame->has_untimed)
		st_output_puts(output, "\nincludes a call whose start or end was not seen");
	if (needs_full_name) {
		st_output_puts(output, "\nfull name: ");
		st_svg_write_text(svg, function->name);
	}
	st_output_puts(output, "</title>");
}

static const char *colour_of_change(const StOutlineFrame *frame, const StChange *change)
{
	size_t shade = G_N_ELEMENTS(shades) - 1;
	switch (change->kind) {
	case ST_CHANGE_IN_BOTH:
		while ((double)frame->total < shades[shade].least * change->before)
			shade--;
		return shades[shade].colour;
	case ST_CHANGE_NEW:
		return NEW_COLOUR;
	case ST_CHANGE_GONE:
		return GONE_COLOUR;
	case ST_CHANGE_CALLER_OF_GONE:
		return NEUTRAL_COLOUR;
	}
	g_assert_not_reached();
}

/* Without a comparison, a function has one warm colour wherever it appears, in every graph. */
static void write_box(const StSvg *svg, const StOutlineFrame *frame, const StChange *change)
{
	st_output_printf(svg->output, "<rect width=\"100%%\" height=\"%d\" fill=\"", ST_SVG_ROW_PX);
	if (change) {
		st_output_puts(svg->output, colour_of_change(frame, change));
	} else if (frame->function) {
		uint32_t hash = g_str_hash(frame->name) * 0x9e3779b1U >> 8;
		st_output_printf(svg->output, "#%02x%02x%02x", 236 + hash % 20,
				 128 + hash / 20 % 92, 72 + hash / 1840 % 36);
	} else {
		st_output_puts(svg->output, NEUTRAL_COLOUR);
	}
	st_output_puts(svg->output, "\"/>");
}

/* Where the function's own name begins: after C++'s and Rust's scopes, or Go's and Java's path. */
static const char *skip_scope(const char *name)
{
	const char *colons = g_strrstr(name, "::");
	if (colons)
		return colons + 2;
	return strchr(name, ' ') ? name : st_text_basename(name);
}

/*
 * The style sheet is told the lengths of the label and of its scope. With them it slides the scope
 * out to the left, in a frame that is too narrow for both that and the function's own name. A
 * twin's hint may be cut.
 */
static void write_label(const StSvg *svg, const StOutlineFrame *frame)
{
	const StFunction *function = frame->function;
	g_autofree char *name = st_text_printable(
		function ? st_function_name(function, svg->style->names) : frame->name);
	const char *own = function && svg->style->names ? skip_scope(name) : name;
	long hint_chars = own == name
				  ? 0
				  : g_utf8_strlen(st_function_name(function, svg->style->names) +
							  strlen(function->short_name),
						  -1);
	long scope_chars = g_utf8_pointer_to_offset(name, own);
	g_autofree char *scope =
		g_utf8_substring(name, MAX(scope_chars - LABEL_CHARS, 0), scope_chars);
	g_autofree char *label = g_utf8_substring(own, 0, MIN(g_utf8_strlen(own, -1), LABEL_CHARS));

	st_output_puts(svg->output, "<text x=\"4\" y=\"13\"");
	if (*scope) {
		st_output_printf(svg->output, " style=\"--scope:%ld;--own:%ld\"><tspan>",
				 g_utf8_strlen(scope, -1),
				 MIN(g_utf8_strlen(own, -1) - hint_chars, LABEL_CHARS));
		st_svg_write_text(svg, scope);
	}
	st_output_puts(svg->output, *scope ? "</tspan>" : ">");
	st_svg_write_text(svg, label);
	st_output_puts(svg->output, "</text>");
}

static const char *size_class(const StSvg *svg, const StOutlineFrame *frame)
{
	double percent = 100.0 * (double)frame->total / (double)svg->width;
	if (percent < ST_SVG_LEAST_FRAME)
		return " hidden";
	return percent < ST_SVG_LEAST_NAME ? " narrow" : "";
}

void st_svg_write_frame(const StSvg *svg, const StOutlineFrame *frame, const StChange *change,
			int row)
{
	StOutput *output = svg->output;
	bool is_unsure = frame->has_untimed || (change && change->may_be_chance);
	st_output_puts(output, "<svg x=\"");
	write_percent(svg, "%.4f", (double)frame->offset, (double)svg->width);
	st_output_puts(output, "\" width=\"");
	write_percent(svg, "%.4f", (double)frame->total, (double)svg->width);
	st_output_printf(output,
			 "\" y=\"%d\" height=\"%d\" class=\"frame%s%s\" data-span=\"%d %" PRId64
			 " %" PRId64 "\">",
			 (svg->style->inverted ? row : -row - 1) * ST_SVG_ROW_PX, ST_SVG_ROW_PX,
			 size_class(svg, frame), is_unsure ? " unsure" : "", row, frame->offset,
			 frame->total);
	write_tooltip(svg, frame, change);

	bool is_link = frame->function && *frame->function->url;
	if (is_link) {
		st_output_puts(output, "<a target=\"_blank\" href=\"");
		st_svg_write_text(svg, frame->function->url);
		st_output_puts(output, "\">");
	}
	write_box(svg, frame, change);
	write_label(svg, frame);
	st_output_puts(output, is_link ? "</a></svg>\n" : "</svg>\n");
}

/* The legend shrinks in a window that is narrower than it. */
enum { SWATCH_PX = 50, LEGEND_PX = (G_N_ELEMENTS(shades) + 2) * SWATCH_PX };

static void write_swatch(const StSvg *svg, size_t place, const char *colour, const char *caption)
{
	st_output_printf(svg->output,
			 "<rect x=\"%zu\" width=\"%d\" height=\"%d\" fill=\"%s\"/><text x=\"%zu\" "
			 "y=\"13\" text-anchor=\"middle\">%s</text>\n",
			 place * SWATCH_PX, SWATCH_PX - 1, ST_SVG_ROW_PX, colour,
			 place * SWATCH_PX + SWATCH_PX / 2, caption);
}

void st_svg_write_legend(const StSvg *svg, unsigned y)
{
	st_output_printf(
		svg->output,
		"<pattern id=\"gone\" width=\"8\" height=\"8\" patternUnits=\"userSpaceOnUse\" "
		"patternTransform=\"rotate(45)\"><rect width=\"8\" height=\"8\" "
		"fill=\"#b5cdf7\"/><rect width=\"3\" height=\"8\" fill=\"#86b0f2\"/></pattern>\n"
		"<svg id=\"legend\" x=\"1%%\" y=\"%u\" width=\"98%%\" height=\"%d\" "
		"viewBox=\"0 0 %d %d\" preserveAspectRatio=\"xMinYMid\">\n",
		y, ST_SVG_ROW_PX, LEGEND_PX, ST_SVG_ROW_PX);
	size_t place = 0;
	write_swatch(svg, place++, GONE_COLOUR, "gone");
	for (size_t i = 0; i < G_N_ELEMENTS(shades); i++)
		write_swatch(svg, place++, shades[i].colour, shades[i].caption);
	write_swatch(svg, place++, NEW_COLOUR, "new");
	st_output_printf(svg->output, "<text id=\"basis\" x=\"%d\" y=\"13\">", LEGEND_PX + 10);
	st_svg_write_text(svg, svg->style->basis);
	st_output_puts(svg->output, "</text></svg>\n");
}
