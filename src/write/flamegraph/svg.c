/*
 * The picture is whole without its script, as in an <img>. Widths are percentages, and each frame
 * is a nested <svg>, which clips its name: so it fits any window, and zoom only moves frames.
 */
#include <inttypes.h>
#include <stdlib.h>

#include "write/flamegraph/formats.h"

extern const char st_flamegraph_css[], st_flamegraph_js[];

enum { HEADER_PX = 64, ROW_PX = 18, FOOTER_PX = 30, LABEL_CHARS = 200 };
/* Percentages of the width below which a frame, and its name, wait for a zoom. */
#define LEAST_FRAME 0.02
#define LEAST_NAME 1.5

typedef struct {
	StOutput *output;
	const StSvgStyle *style;
	int64_t total;
	GArray *totals;
	/* A frame is written if it is wider than `least`, or as wide while `n_ties` lasts. */
	int64_t least;
	uint64_t n_ties;
	uint32_t rows;
} Svg;

static void write_text(StOutput *output, const char *text)
{
	g_autofree char *printable = st_text_printable(text);
	g_autofree char *escaped = g_markup_escape_text(printable, -1);
	st_output_puts(output, escaped);
}

static double percent(const Svg *svg, int64_t weight)
{
	return 100.0 * weight / svg->total;
}

/* printf()'s decimal point would follow the host program's locale. */
static void write_percent(Svg *svg, const char *format, int64_t weight)
{
	char text[G_ASCII_DTOSTR_BUF_SIZE];
	st_output_printf(svg->output, "%s%%",
			 g_ascii_formatd(text, sizeof(text), format, percent(svg, weight)));
}

static void write_weight(Svg *svg, int64_t weight)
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

/* The script takes the name from the first line. */
static void write_tooltip(Svg *svg, const StOutlineFrame *frame)
{
	StOutput *output = svg->output;
	st_output_puts(output, "<title>");
	write_text(output, frame->name);
	st_output_puts(output, "\n");
	write_weight(svg, frame->total);
	st_output_puts(output, " (");
	write_percent(svg, "%.2f", frame->total);
	st_output_puts(output, ")");
	if (frame->function && !svg->style->inverted) {
		st_output_puts(output, ", self ");
		write_weight(svg, frame->self);
	}

	const StFunction *function = frame->function;
	if (function && *function->file) {
		st_output_puts(output, "\n");
		write_text(output, function->file);
		if (function->line)
			st_output_printf(output, ":%u", function->line);
	}
	if (function && *function->binary) {
		st_output_puts(output, "\nin ");
		write_text(output, st_text_basename(function->binary));
	}
	if (frame->has_untimed)
		st_output_puts(output, "\nincludes a call whose start or end was not seen");
	st_output_puts(output, "</title>");
}

/* A function has one warm colour wherever it appears, in every graph. */
static void write_box(Svg *svg, const StOutlineFrame *frame)
{
	uint32_t hash = g_str_hash(frame->name) * 0x9e3779b1U >> 8;
	uint32_t red = 236 + hash % 20, green = 128 + hash / 20 % 92, blue = 72 + hash / 1840 % 36;
	st_output_printf(svg->output,
			 "<rect width=\"100%%\" height=\"%d\" fill=\"#%06x\"/><text x=\"4\" "
			 "y=\"13\">",
			 ROW_PX, frame->function ? red << 16 | green << 8 | blue : 0xd3d9e0);
	g_autofree char *label = g_malloc(4 * LABEL_CHARS + 1);
	write_text(svg->output, g_utf8_strncpy(label, frame->name, LABEL_CHARS));
	st_output_puts(svg->output, "</text>");
}

static void write_row(Svg *svg, const StOutlineFrame *frame, int row)
{
	StOutput *output = svg->output;
	double width = percent(svg, frame->total);
	st_output_puts(output, "<svg x=\"");
	write_percent(svg, "%.4f", frame->offset);
	st_output_puts(output, "\" width=\"");
	write_percent(svg, "%.4f", frame->total);
	st_output_printf(output,
			 "\" y=\"%d\" height=\"%d\" class=\"frame%s%s\" data-span=\"%d %" PRId64
			 " %" PRId64 "\">",
			 (svg->style->inverted ? row : -row - 1) * ROW_PX, ROW_PX,
			 width < LEAST_FRAME  ? " hidden"
			 : width < LEAST_NAME ? " narrow"
					      : "",
			 frame->has_untimed ? " untimed" : "", row, frame->offset, frame->total);
	write_tooltip(svg, frame);

	bool is_link = frame->function && *frame->function->url;
	if (is_link) {
		st_output_puts(output, "<a target=\"_blank\" href=\"");
		write_text(output, frame->function->url);
		st_output_puts(output, "\">");
	}
	write_box(svg, frame);
	st_output_puts(output, is_link ? "</a></svg>\n" : "</svg>\n");
}

static void write_frame(void *data, const StOutlineFrame *frame)
{
	Svg *svg = data;
	if (frame->total < svg->least || (frame->total == svg->least && !svg->n_ties))
		return;
	svg->n_ties -= frame->total == svg->least;
	write_row(svg, frame, (int)frame->depth + 1);
}

static void measure_frame(void *data, const StOutlineFrame *frame)
{
	Svg *svg = data;
	g_array_append_val(svg->totals, frame->total);
	if (percent(svg, frame->total) >= LEAST_FRAME)
		svg->rows = MAX(svg->rows, frame->depth + 2);
}

static int widest_first(const void *left, const void *right)
{
	int64_t a = *(const int64_t *)left, b = *(const int64_t *)right;
	return (a < b) - (a > b);
}

/* Returns how many frames are left out. A frame comes before those on it and is no narrower. */
static uint64_t limit_frames(Svg *svg)
{
	uint64_t limit = svg->style->max_frames;
	if (!limit || svg->totals->len <= limit)
		return 0;
	int64_t *totals = (int64_t *)svg->totals->data;
	qsort(totals, svg->totals->len, sizeof(*totals), widest_first);
	svg->least = totals[limit - 1];
	while (svg->n_ties < limit && totals[limit - 1 - svg->n_ties] == svg->least)
		svg->n_ties++;
	return svg->totals->len - limit;
}

static void write_header(Svg *svg, uint64_t n_left_out)
{
	StOutput *output = svg->output;
	st_output_printf(output,
			 "<?xml version=\"1.0\" encoding=\"UTF-8\"?>\n"
			 "<svg xmlns=\"http://www.w3.org/2000/svg\" width=\"100%%\" height=\"%u\" "
			 "data-row=\"%d\" data-least-frame=\"%s\" data-least-name=\"%s\"%s>\n"
			 "<style><![CDATA[\n%s]]></style>\n"
			 "<rect class=\"paper\" width=\"100%%\" height=\"100%%\"/>\n"
			 "<g id=\"header\"><rect class=\"paper\" width=\"100%%\" height=\"%d\"/>\n"
			 "<text id=\"title\" x=\"1%%\" y=\"27\">",
			 HEADER_PX + svg->rows * ROW_PX + FOOTER_PX, ROW_PX,
			 G_STRINGIFY(LEAST_FRAME), G_STRINGIFY(LEAST_NAME),
			 svg->style->inverted ? " data-inverted=\"\"" : "", st_flamegraph_css,
			 HEADER_PX);
	write_text(output, svg->style->title);
	st_output_puts(output, "</text>\n<text id=\"summary\" x=\"1%\" y=\"50\">");
	if (svg->total) {
		write_weight(svg, svg->total);
		st_output_puts(output, svg->style->inverted ? " in all, callers below" : " in all");
	} else {
		st_output_puts(output, "Nothing to draw");
	}
	write_text(output, svg->style->caveats);
	if (n_left_out)
		st_output_printf(output, "; max-frames leaves out the narrowest %" PRIu64,
				 n_left_out);
	st_output_puts(output, "</text></g>\n");
}

void st_svg_write(StOutput *output, const StOutline *outline, const StSvgStyle *style)
{
	g_autoptr(GArray) totals = g_array_new(FALSE, FALSE, sizeof(int64_t));
	Svg svg = {output, style, st_outline_total(outline), totals, .rows = 1};
	st_outline_walk(outline, measure_frame, &svg);
	write_header(&svg, limit_frames(&svg));

	st_output_printf(output, "<svg id=\"frames\" x=\"1%%\" width=\"98%%\" y=\"%u\">\n",
			 HEADER_PX + (style->inverted ? 0 : svg.rows * ROW_PX));
	if (svg.total)
		write_row(&svg, &(StOutlineFrame){"all", .total = svg.total}, 0);
	st_outline_walk(outline, write_frame, &svg);
	st_output_printf(output, "</svg>\n<script><![CDATA[\n%s]]></script>\n</svg>\n",
			 st_flamegraph_js);
}
