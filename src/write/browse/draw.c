#include "write/browse/draw.h"

/* Rows are moved left so that the selected one is indented by no more than this part of the room.
 */
#define INDENT_SHARE 3

static StPageLine describe(StPage *page, StRowId row, GString *figures, GString *text)
{
	StPageLine line = {g_string_truncate(figures, 0), g_string_truncate(text, 0)};
	if (row != ST_NO_ROW)
		page->class->describe(page, row, &line);
	return line;
}

StPageLine st_page_describe_selected(StPage *page)
{
	g_autoptr(GString) figures = g_string_new(NULL);
	g_autoptr(GString) text = g_string_new(NULL);
	StPageLine line = describe(page, page->selected, figures, text);
	line.figures = line.text = NULL;
	return line;
}

static void draw_tabs(StScreen *screen, const StPage *page, StTab current)
{
	static const char *const titles[ST_TABS] = {" 1 Tree ", " 2 Inverted ", " 3 Functions ",
						    " 4 Calls "};
	int x = 0;
	for (StTab tab = 0; tab < ST_TABS; tab++)
		x = st_screen_put(screen, 0, x, tab == current ? ST_STYLE_BOLD : ST_STYLE_BAR,
				  titles[tab]);

	const StBrowsed *trace = page->trace;
	const StTrack *track = page->track ? page->track : trace->filter;
	g_autofree char *title = track ? st_track_title(track) : g_strdup("All threads");
	g_autoptr(GString) text = g_string_new(" | ");
	st_text_append_printable(text, title);
	const char *meaning = st_figure_meaning(trace->weight, trace->run->time_unit);
	if (meaning)
		g_string_append_printf(text, " | %s", meaning);
	st_screen_fill(screen, 0, st_screen_put(screen, 0, x, ST_STYLE_BAR, text->str),
		       ST_STYLE_BAR);
}

/* Returns the number of lines drawn. */
static int draw_caveat(StScreen *screen, int y, const StRun *run)
{
	g_auto(GStrv) caveats = st_run_list_caveats(run);
	if (!*caveats)
		return 0;
	g_autoptr(GString) text = g_string_new(NULL);
	g_string_printf(text, "[I: 1 of %u] ", g_strv_length(caveats));
	st_text_append_printable(text, *caveats);
	st_screen_put(screen, y, 0, run->incomplete ? ST_STYLE_HOT : ST_STYLE_NOTE, text->str);
	return 1;
}

/* In a row that is too narrow for a short name, its outer scopes give way to the function's own. */
static void drop_scopes(GString *text, const char *name, int room)
{
	static const char dots[] = "..";
	const char *kept = name;
	if (!g_str_has_prefix(text->str, name) || g_utf8_strlen(name, -1) <= room)
		return;
	for (const char *colons; (colons = strstr(kept, "::"));) {
		kept = colons + 2;
		if (g_utf8_strlen(kept, -1) + (int)strlen(dots) <= room)
			break;
	}
	if (kept > name)
		g_string_prepend(g_string_erase(text, 0, kept - name), dots);
}

/* Levels above `first_depth` are not indented, and their rows start with "<". */
static void draw_row(StScreen *screen, int y, int width, const StPageLine *line,
		     uint32_t first_depth, bool is_selected)
{
	static const char *const marks[] = {
		[ST_FOLD_NONE] = "  ", [ST_FOLD_CLOSED] = "+ ", [ST_FOLD_OPEN] = "- "};
	if (is_selected)
		st_screen_fill(screen, y, 0, ST_STYLE_BAR);
	int x = st_screen_put(screen, y, 0, is_selected ? ST_STYLE_BAR : line->figures_style,
			      line->figures->str);
	StStyle style = is_selected ? ST_STYLE_BAR : line->text_style;
	if (x)
		x = st_screen_put(screen, y, x, style, line->depth < first_depth ? "<" : " ");
	x += 2 * (int)(line->depth - MIN(line->depth, first_depth));
	x = st_screen_put(screen, y, MIN(x, width - 12), style, marks[line->fold]);
	if (line->function)
		drop_scopes(line->text, line->function->short_name, width - x);
	st_screen_put(screen, y, x, style, line->text->str);
}

/* Lists the rows on the screen. It keeps the selected one there, and leaves no room unused. */
static GArray *list_rows(StPage *page, int room)
{
	GArray *rows = g_array_new(FALSE, FALSE, sizeof(StRowId));
	if (page->selected == ST_NO_ROW)
		page->selected = page->class->step(page, ST_NO_ROW, true);
	int below = room - CLAMP(page->selected_y, 0, room - 1);
	for (StRowId row = page->selected; row != ST_NO_ROW && (int)rows->len < below;
	     row = page->class->step(page, row, true))
		g_array_append_val(rows, row);

	page->selected_y = 0;
	for (StRowId row = page->selected; rows->len && (int)rows->len < room; page->selected_y++) {
		if ((row = page->class->step(page, row, false)) == ST_NO_ROW)
			break;
		g_array_prepend_val(rows, row);
	}
	while (rows->len && (int)rows->len < room) {
		StRowId row =
			page->class->step(page, g_array_index(rows, StRowId, rows->len - 1), true);
		if (row == ST_NO_ROW)
			break;
		g_array_append_val(rows, row);
	}
	return rows;
}

/* Returns the selected row's function, or NULL. */
static const StFunction *draw_rows(StScreen *screen, StPage *page, int top, int width, int room)
{
	g_autoptr(GArray) rows = list_rows(page, room);
	g_autoptr(GString) figures = g_string_new(NULL);
	g_autoptr(GString) text = g_string_new(NULL);
	StPageLine selected = describe(page, page->selected, figures, text);
	uint32_t max_levels = MAX(width - (int)figures->len, 0) / 2 / INDENT_SHARE + 2;
	/* In steps, so that the rows do not move at every key. */
	uint32_t stride = MAX(max_levels / 2, 1),
		 excess = selected.depth - MIN(selected.depth, max_levels);
	uint32_t first_depth = (excess + stride - 1) / stride * stride;

	for (int i = 0; i < (int)rows->len; i++) {
		StPageLine line = describe(page, g_array_index(rows, StRowId, i), figures, text);
		draw_row(screen, top + i, width, &line, first_depth, i == page->selected_y);
	}
	if (!rows->len)
		st_screen_put(screen, top, 2, ST_STYLE_PLAIN, "There is nothing to show.");
	return selected.function;
}

/* The shown name comes before the full one, which seldom fits. */
static void draw_place(StScreen *screen, int y, const StBrowsed *trace, const StFunction *function)
{
	g_autoptr(GString) text = g_string_new(NULL);
	st_text_append_printable(
		text, st_text_basename(function->line ? function->file : function->binary));
	if (function->line)
		g_string_append_printf(text, ":%u", function->line);
	st_browsed_append_name(trace, g_string_append(text, text->len ? "  " : ""), function);
	if (st_browsed_shortens(trace, function))
		st_text_append_printable(g_string_append(text, "  "), function->name);
	st_screen_put(screen, y, 0, ST_STYLE_NOTE, text->str);
}

/* Help and quitting come first, so that they fit on any screen. */
static void draw_keys(StScreen *screen, int y, int width, const char *keys)
{
	g_autoptr(GString) text = g_string_new("? help  q quit  ");
	g_string_append(text, keys);
	for (const char *last; (int)text->len > width && (last = g_strrstr(text->str, "  "));)
		g_string_truncate(text, last - text->str);
	st_screen_fill(screen, y, st_screen_put(screen, y, 0, ST_STYLE_BAR, text->str),
		       ST_STYLE_BAR);
}

int st_draw_page(StScreen *screen, StPage *page, StTab tab, const char *status)
{
	int width, height;
	st_screen_erase(screen, &width, &height);
	draw_tabs(screen, page, tab);
	int y = 1 + draw_caveat(screen, 1, page->trace->run);
	st_screen_put(screen, y++, 0, ST_STYLE_BOLD, page->heading->str);
	int room = MAX(height - y - 2, 1);
	const StFunction *function = draw_rows(screen, page, y, width, room);
	if (*status)
		st_screen_put(screen, y + room, 0, ST_STYLE_BOLD, status);
	else if (function)
		draw_place(screen, y + room, page->trace, function);
	draw_keys(screen, y + room + 1, width, page->keys);
	return room;
}
