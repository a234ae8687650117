/* The small pages: threads, source, caveats and help. */
#include <sys/stat.h>

#include "write/browse/list-page.h"

#define MAX_SOURCE_BYTES (16 << 20)
/* Source is shown this far to each side of a function's first line. */
#define SOURCE_LINES 2000
#define BACK "/ search  Esc back"

StPage *st_page_new_threads(StBrowsed *trace)
{
	StPage *page =
		st_list_page_new(trace, "  Share       Total  Thread", "Enter choose  " BACK);
	g_autoptr(StRollupView) view = st_rollup_view_new(
		trace->rollup, (StRollupShape){ST_ROLLUP_CALLEES, .per_thread = true});
	StRollupRow *root = st_rollup_borrow_root(view);
	st_rollup_list(view, root, ST_BY_TOTAL);
	g_autoptr(GHashTable) listed = g_hash_table_new(NULL, NULL);
	for (size_t i = 0; i <= root->n_children; i++) {
		const StRollupRow *row = i ? root->children[i - 1] : root;
		const StTrack *track = i ? row->name->track : NULL;
		char share[ST_CELL_BYTES], total[ST_CELL_BYTES];
		st_list_page_add(page, (StListRow){.link = ST_LINK_FILTER, .track = track},
				 "%7s %11s  %s", st_figure_share(share, row->total, root->total),
				 st_figure_weight(total, row->total, false, trace->weight,
						  trace->run->time_unit),
				 track ? row->name->text : "All threads");
		g_hash_table_add(listed, (void *)track);
		if (track == trace->filter)
			st_list_page_select_last(page);
	}

	/* These have only marks, or only what the figures do not count. */
	const GPtrArray *tracks = st_store_borrow_tracks(trace->events);
	for (size_t i = 0; i < tracks->len; i++) {
		if (g_hash_table_contains(listed, tracks->pdata[i]))
			continue;
		g_autofree char *title = st_track_title(tracks->pdata[i]);
		st_list_page_add(page,
				 (StListRow){.link = ST_LINK_FILTER, .track = tracks->pdata[i]},
				 "%21s%s", "", title);
	}
	return page;
}

/* The path comes from the trace, so it may name a device or a pipe. */
static char *read_source(const StFunction *function, GError **error)
{
	struct stat status;
	char *text = NULL;
	if (!function->line)
		st_fail(error, ST_ERROR_UNSUPPORTED, "No source line is known: build with -g");
	else if (stat(function->file, &status))
		st_fail_errno(error, "%s", function->file);
	else if (!S_ISREG(status.st_mode) || !status.st_size || status.st_size > MAX_SOURCE_BYTES)
		st_fail(error, ST_ERROR_UNSUPPORTED, "%s is no source file", function->file);
	else
		g_file_get_contents(function->file, &text, NULL, error);
	return text;
}

static void expand_tabs(GString *out, const char *line, const char *end)
{
	for (; line < end; line++)
		if (*line == '\t')
			g_string_append_printf(out, "%*s", 8 - (int)(out->len % 8), "");
		else if (*line != '\r')
			g_string_append_c(out, *line);
}

StPage *st_page_new_source(StBrowsed *trace, const StFunction *function, GError **error)
{
	g_autofree char *source = read_source(function, error);
	if (!source)
		return NULL;
	StPage *page = st_list_page_new(trace, function->file, BACK);
	g_autoptr(GString) text = g_string_new(NULL);
	uint64_t number = 1;
	for (const char *line = source, *end; *line; line = end + (*end != 0), number++) {
		end = strchrnul(line, '\n');
		if (number + SOURCE_LINES < function->line ||
		    number > (uint64_t)function->line + SOURCE_LINES)
			continue;
		expand_tabs(g_string_truncate(text, 0), line, end);
		st_list_page_add(page, (StListRow){.function = function}, "%5u  %s",
				 (unsigned)number, text->str);
		if (number == function->line)
			st_list_page_select_last(page);
	}
	return page;
}

StPage *st_page_new_caveats(StBrowsed *trace)
{
	StPage *page = st_list_page_new(trace, "What the recording lacks", BACK);
	g_auto(GStrv) caveats = st_run_list_caveats(trace->run);
	for (char **caveat = caveats; *caveat; caveat++)
		st_list_page_add_wrapped(page, (StListRow){0}, *caveat);
	if (!*caveats)
		st_list_page_add(page, (StListRow){0}, "Nothing is known to be missing.");
	return page;
}

StPage *st_page_new_help(StBrowsed *trace)
{
	static const char *const keys[][2] = {
		{"1 G  2 i  3 R  4 o", "The tree; inverted; the functions; calls in time order"},
		{"Tab", "The next of these"},
		{"g", "The callers and callees of this function"},
		{"m", "Its slowest call, with arguments, waits and stack"},
		{"a", "Its source"},
		{"d", "The details of this call"},
		{"t T", "Choose a thread"},
		{"s", "Sort by the next column"},
		{"/", "Search, through folded rows too"},
		{"n >  N <", "The next match; the one before"},
		{"Enter +", "Fold or unfold; on other rows, go there"},
		{"Right Left", "Unfold; fold, go to the caller, or go back"},
		{"e c  E C", "Unfold or fold all under this row; all rows"},
		{"Down j  Up k  u", "Move; go to the caller"},
		{"PgDn Space  PgUp", "Move a page. Home and End go to the ends."},
		{"I", "What the recording lacks"},
		{"Esc Backspace", "Go back"},
		{"q  h ?", "Quit; this help"},
		{"~", "marks a time with a call whose ends were not both seen"},
	};
	StPage *page = st_list_page_new(trace, "Keys", BACK);
	for (size_t i = 0; i < G_N_ELEMENTS(keys); i++)
		st_list_page_add(page, (StListRow){0}, "%-20s%s", keys[i][0], keys[i][1]);
	return page;
}
