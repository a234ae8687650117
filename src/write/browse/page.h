/*
 * A page of the browser is a list of rows, some of which fold. It may have a hundred million of
 * them, so it is never asked for their number: only for the row before or after one that is known.
 */
#pragma once

#include "write/browse/query.h"
#include "write/browse/screen.h"
#include "write/browse/trace.h"

/* Only its page knows what a row's id means. */
typedef uint64_t StRowId;
#define ST_NO_ROW UINT64_MAX

typedef enum { ST_FOLD_NONE, ST_FOLD_CLOSED, ST_FOLD_OPEN } StFold;

/* What a row shows. All text is printable. */
typedef struct {
	GString *figures; /* The columns on the left. */
	GString *text;	  /* After them, indented by `depth`. */
	uint32_t depth;
	StFold fold;
	StStyle figures_style, text_style;
	const StFunction *function; /* What the keys for a function act on; or NULL. */
} StPageLine;

typedef struct StPage StPage;

/* The members from `parent` on are NULL for a page that cannot do that. */
typedef struct {
	void (*free)(StPage *page);
	/* The visible row after or before `row`. Before the first and after the last is ST_NO_ROW.
	 */
	StRowId (*step)(StPage *page, StRowId row, bool is_forward);
	/* `line` starts empty. */
	void (*describe)(StPage *page, StRowId row, StPageLine *line);
	/*
	 * Does a little of a search, through folded rows too. It moves `*row` on as `step` does,
	 * and returns true if that row matches, which is then visible.
	 */
	bool (*search)(StPage *page, StRowId *row, bool is_forward, StQuery *query);

	/* The nearest or the outermost row that holds `row`; or ST_NO_ROW. */
	StRowId (*parent)(StPage *page, StRowId row, bool is_outermost);
	/* With `is_deep`, also all that the row holds. ST_NO_ROW stands for all rows. */
	void (*fold)(StPage *page, StRowId row, StFold fold, bool is_deep);
	/* The page that tells more of the row, or NULL. */
	StPage *(*follow)(StPage *page, StRowId row);
	void (*sort)(StPage *page); /* By the next column. */
} StPageClass;

/* The first member of each kind of page. */
struct StPage {
	const StPageClass *class;
	StBrowsed *trace;
	GString *heading;
	const char *keys;     /* The most useful ones, for the last line. */
	const StTrack *track; /* If it shows one thread, whatever the filter is. */
	StRowId selected;
	int selected_y; /* How many rows to show above that one. */
	bool is_done;	/* The user has chosen from it, so the browser closes it. */
};

static inline void st_page_free(StPage *page)
{
	g_string_free(page->heading, TRUE);
	page->class->free(page);
}

/* The figures of all functions: as a tree, an inverted tree or a table. */
StPage *st_page_new_figures(StBrowsed *trace, StRollupDirection direction);
/* The callers and callees of one function. */
StPage *st_page_new_neighbours(StBrowsed *trace, const StFunction *function);

/* One thread's events in time order, from the one with this number. `track` may be NULL. */
StPage *st_page_new_calls(StBrowsed *trace, const StTrack *track, uint64_t number);
/* All that is known of the call, or other event, that has this number on its track. */
StPage *st_page_new_details(StBrowsed *trace, const StTrack *track, uint64_t number);
/* The same, for a function's slowest call. NULL if it has no call. */
StPage *st_page_new_slowest(StBrowsed *trace, const StFunction *function);

/* Following one of its rows sets the trace's filter. */
StPage *st_page_new_threads(StBrowsed *trace);
/* NULL, with the reason, if the function's source cannot be shown. */
StPage *st_page_new_source(StBrowsed *trace, const StFunction *function, GError **error);
StPage *st_page_new_caveats(StBrowsed *trace);
StPage *st_page_new_help(StBrowsed *trace);
