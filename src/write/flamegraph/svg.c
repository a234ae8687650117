/*
 * The SVG as a whole: its header, and the choice of frames. The picture is complete without its
 * script, as in an <img>. Widths are percentages, and each frame is a nested <svg>, which clips its
 * name. So the picture fits any window, and a zoom only has to move frames.
 */
#include <inttypes.h>
#include <stdlib.h>

#include "write/flamegraph/svg-frame.h"

extern const char st_flamegraph_css[], st_flamegraph_js[];

enum { TITLE_PX = 62, LINE_PX = 20, FOOTER_PX = 12, MAX_CAVEATS = 4 };

typedef struct {
	StSvg svg;
	GArray *totals;
	/* A frame is written if it is wider than `least`, or as wide while `n_ties` lasts. */
	int64_t least;
	uint64_t n_ties;
	uint32_t rows;
	StChangeVisit *visit; /* Of the walk that is under way. */
} Picture;

static void write_frame(void *data, const StOutlineFrame *frame, const StChange *change)
{
	Picture *picture = data;
	if (frame->total < picture->least || (frame->total == picture->least && !picture->n_ties))
		return;
	picture->n_ties -= frame->total == picture->least;
	st_svg_write_frame(&picture->svg, frame, change, (int)frame->depth + 1);
}

static void measure_frame(void *data, const StOutlineFrame *frame,
			  const StChange *change G_GNUC_UNUSED)
{
	Picture *picture = data;
	g_array_append_val(picture->totals, frame->total);
	if (100.0 * (double)frame->total / (double)picture->svg.width >= ST_SVG_LEAST_FRAME)
		picture->rows = MAX(picture->rows, frame->depth + 2);
}

static void visit_without_change(void *data, const StOutlineFrame *frame)
{
	((Picture *)data)->visit(data, frame, NULL);
}

static void walk(Picture *picture, const StOutline *outline, StChangeVisit *visit)
{
	picture->visit = visit;
	if (picture->svg.style->comparison)
		st_comparison_walk(picture->svg.style->comparison, visit, picture);
	else
		st_outline_walk(outline, visit_without_change, picture);
}

static int widest_first(const void *left, const void *right)
{
	int64_t a = *(const int64_t *)left, b = *(const int64_t *)right;
	return (a < b) - (a > b);
}

/*
 * Returns how many frames are left out. A frame that is kept never lacks its caller, because the
 * caller comes first and is no narrower.
 */
static uint64_t limit_frames(Picture *picture)
{
	uint64_t limit = picture->svg.style->max_frames;
	if (!limit || picture->totals->len <= limit)
		return 0;
	int64_t *totals = (int64_t *)picture->totals->data;
	qsort(totals, picture->totals->len, sizeof(*totals), widest_first);
	picture->least = totals[limit - 1];
	while (picture->n_ties < limit && totals[limit - 1 - picture->n_ties] == picture->least)
		picture->n_ties++;
	return picture->totals->len - limit;
}

static unsigned count_caveat_lines(const StSvgStyle *style)
{
	return MIN(g_strv_length((char **)style->caveats), MAX_CAVEATS);
}

/* Each line's tooltip holds its caveat whole. That of the last line holds all the rest too. */
static void write_caveats(const StSvg *svg)
{
	char *const *caveats = svg->style->caveats;
	for (unsigned i = 0; i < count_caveat_lines(svg->style); i++) {
		unsigned n_more =
			i + 1 == MAX_CAVEATS ? g_strv_length((char **)caveats) - MAX_CAVEATS : 0;
		st_output_puts(svg->output, "<g class=\"caveat\"><title>");
		for (unsigned k = i; k <= i + n_more; k++) {
			st_svg_write_text(svg, caveats[k]);
			st_output_puts(svg->output, "\n");
		}
		st_output_printf(svg->output, "</title><text x=\"1%%\" y=\"%u\">",
				 TITLE_PX + i * LINE_PX + 8);
		st_svg_write_text(svg, caveats[i]);
		if (n_more)
			st_output_printf(svg->output, " (and %u more)", n_more);
		st_output_puts(svg->output, "</text></g>\n");
	}
}

static void write_summary(const StSvg *svg, uint64_t n_left_out)
{
	StOutput *output = svg->output;
	st_output_puts(output, "<text id=\"summary\" x=\"1%\" y=\"50\">");
	if (svg->width) {
		st_svg_write_weight(svg, svg->total);
		st_output_puts(output, svg->style->inverted ? " in all, callers below" : " in all");
	} else {
		st_output_puts(output, "Nothing to draw");
	}
	st_svg_write_text(svg, svg->style->remarks);
	if (n_left_out)
		st_output_printf(output, "; max-frames leaves out the narrowest %" PRIu64,
				 n_left_out);
	st_output_puts(output, "</text>\n");
}

/* Returns the header's height. */
static unsigned write_header(const Picture *picture, uint64_t n_left_out)
{
	const StSvg *svg = &picture->svg;
	const StSvgStyle *style = svg->style;
	unsigned legend_y = TITLE_PX + count_caveat_lines(style) * LINE_PX;
	unsigned height = legend_y + (style->comparison ? LINE_PX + 6 : 0);
	st_output_printf(svg->output,
			 "<?xml version=\"1.0\" encoding=\"UTF-8\"?>\n"
			 "<svg xmlns=\"http://www.w3.org/2000/svg\" width=\"100%%\" height=\"%u\" "
			 "data-row=\"%d\" data-total=\"%" PRId64
			 "\" data-least-frame=\"%s\" data-least-name=\"%s\"%s%s%s>\n"
			 "<style><![CDATA[\n%s]]></style>\n"
			 "<rect class=\"paper\" width=\"100%%\" height=\"100%%\"/>\n"
			 "<g id=\"header\"><rect class=\"paper\" width=\"100%%\" height=\"%u\"/>\n"
			 "<text id=\"title\" x=\"1%%\" y=\"27\">",
			 height + picture->rows * ST_SVG_ROW_PX + FOOTER_PX, ST_SVG_ROW_PX,
			 svg->total, G_STRINGIFY(ST_SVG_LEAST_FRAME),
			 G_STRINGIFY(ST_SVG_LEAST_NAME),
			 style->inverted ? " data-inverted=\"\"" : "",
			 style->comparison ? " data-compared=\"\"" : "",
			 n_left_out ? " data-partial=\"\"" : "", st_flamegraph_css, height);
	st_svg_write_text(svg, style->title);
	st_output_puts(svg->output, "</text>\n");
	write_summary(svg, n_left_out);
	write_caveats(svg);
	if (style->comparison)
		st_svg_write_legend(svg, legend_y);
	st_output_puts(svg->output, "</g>\n");
	return height;
}

static void write_roots(const StSvg *svg)
{
	const StComparison *comparison = svg->style->comparison;
	StChange whole = comparison ? st_comparison_whole(comparison) : (StChange){0};
	if (svg->total)
		st_svg_write_frame(svg, &(StOutlineFrame){"all", .total = svg->total},
				   comparison ? &whole : NULL, 0);
	StOutlineFrame gone = {"[only in the baseline]", .offset = svg->total,
			       .total = svg->width - svg->total};
	if (gone.total)
		st_svg_write_frame(svg, &gone, &(StChange){ST_CHANGE_CALLER_OF_GONE}, 0);
}

void st_svg_write(StOutput *output, const StOutline *outline, const StSvgStyle *style)
{
	int64_t total = st_outline_total(outline);
	int64_t gone = style->comparison ? st_comparison_gone(style->comparison) : 0;
	g_autoptr(GArray) totals = g_array_new(FALSE, FALSE, sizeof(int64_t));
	g_autoptr(GHashTable) numbers = g_hash_table_new(NULL, NULL);
	Picture picture = {{output, style, total, st_sum(total, gone), numbers}, totals, .rows = 1};
	walk(&picture, outline, measure_frame);
	unsigned header_px = write_header(&picture, limit_frames(&picture));

	st_output_printf(output, "<svg id=\"frames\" x=\"1%%\" width=\"98%%\" y=\"%u\">\n",
			 header_px + (style->inverted ? 0 : picture.rows * ST_SVG_ROW_PX));
	write_roots(&picture.svg);
	walk(&picture, outline, write_frame);
	st_output_printf(output, "</svg>\n<script><![CDATA[\n%s]]></script>\n</svg>\n",
			 st_flamegraph_js);
}
