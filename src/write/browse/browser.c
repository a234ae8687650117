#include "write/browse/browser.h"

#include "write/browse/draw.h"

/* Going back reaches no further. A page of figures can take megabytes. */
#define MAX_OPENED 8
/* A search looks for a key this often. */
#define SEARCH_US 30000

typedef struct {
	StBrowsed *trace;
	StScreen *screen;
	StPage *tabs[ST_TABS]; /* Each is made when it is first shown. */
	StTab tab;
	GPtrArray *opened; /* The pages that lie over the tab, the shown one last. */
	int room;	   /* For rows. */
	GString *status;   /* Until the next key. */
	StQuery query;
} Browser;

/* Without a filter, the calls start with the thread that has the most events. */
static const StTrack *choose_track(const StBrowsed *trace)
{
	const GPtrArray *tracks = st_store_borrow_tracks(trace->events);
	const StTrack *chosen = trace->filter;
	uint64_t most = 0;
	for (size_t i = 0; !trace->filter && i < tracks->len; i++) {
		g_autoptr(StCursor) cursor = st_cursor_new(trace->events, tracks->pdata[i]);
		if (st_cursor_count_events(cursor) > most) {
			most = st_cursor_count_events(cursor);
			chosen = tracks->pdata[i];
		}
	}
	return chosen;
}

static StPage *new_tab(StBrowsed *trace, StTab tab)
{
	switch (tab) {
	case ST_TAB_TREE:
		return st_page_new_figures(trace, ST_ROLLUP_CALLEES);
	case ST_TAB_INVERTED:
		return st_page_new_figures(trace, ST_ROLLUP_CALLERS);
	case ST_TAB_FUNCTIONS:
		return st_page_new_figures(trace, ST_ROLLUP_FLAT);
	case ST_TAB_CALLS:
		return st_page_new_calls(trace, choose_track(trace), 0);
	}
	g_assert_not_reached();
}

static StPage *shown_page(Browser *browser)
{
	if (browser->opened->len)
		return browser->opened->pdata[browser->opened->len - 1];
	if (!browser->tabs[browser->tab])
		browser->tabs[browser->tab] = new_tab(browser->trace, browser->tab);
	return browser->tabs[browser->tab];
}

static void draw(Browser *browser)
{
	browser->room = st_draw_page(browser->screen, shown_page(browser), browser->tab,
				     browser->status->str);
}

static void say(Browser *browser, const char *text)
{
	st_text_append_printable(g_string_truncate(browser->status, 0), text);
}

static void open_page(Browser *browser, StPage *page)
{
	if (browser->opened->len == MAX_OPENED)
		g_ptr_array_remove_index(browser->opened, 0);
	g_ptr_array_add(browser->opened, page);
}

static void go_back(Browser *browser)
{
	if (browser->opened->len)
		g_ptr_array_remove_index(browser->opened, browser->opened->len - 1);
}

static void show_tab(Browser *browser, StTab tab)
{
	g_ptr_array_set_size(browser->opened, 0);
	browser->tab = tab;
}

static void close_pages(Browser *browser)
{
	g_ptr_array_set_size(browser->opened, 0);
	for (StTab tab = 0; tab < ST_TABS; tab++)
		g_clear_pointer(&browser->tabs[tab], st_page_free);
}

/* With `scrolls`, the selected row keeps its place on the screen. */
static void move(StPage *page, int count, bool is_forward, bool scrolls)
{
	for (int i = 0; i < count; i++) {
		StRowId row = page->class->step(page, page->selected, is_forward);
		if (row == ST_NO_ROW)
			return;
		page->selected = row;
		if (!scrolls)
			page->selected_y += is_forward ? 1 : -1;
	}
}

/* The page scrolls only if `row` is not on the screen. */
static void select_row(Browser *browser, StPage *page, StRowId row)
{
	StRowId shown = page->selected;
	for (int i = 0; i < page->selected_y; i++)
		shown = page->class->step(page, shown, false);
	int y = 0;
	for (; y < browser->room && shown != row && shown != ST_NO_ROW; y++)
		shown = page->class->step(page, shown, true);
	page->selected = row;
	page->selected_y = shown == row && y < browser->room ? y : browser->room / 3;
}

static bool go_to_parent(Browser *browser, StPage *page)
{
	StRowId row =
		page->class->parent ? page->class->parent(page, page->selected, false) : ST_NO_ROW;
	if (row != ST_NO_ROW)
		select_row(browser, page, row);
	return row != ST_NO_ROW;
}

static void fold_all(StPage *page, StFold fold)
{
	if (!page->class->fold)
		return;
	StRowId top = page->class->parent(page, page->selected, true);
	if (fold == ST_FOLD_CLOSED && top != ST_NO_ROW)
		page->selected = top;
	page->class->fold(page, ST_NO_ROW, fold, true);
}

static void follow(Browser *browser, StPage *page)
{
	StPage *next = page->class->follow(page, page->selected);
	if (next)
		open_page(browser, next);
	else if (page->is_done)
		close_pages(browser);
}

/* Drawing takes the page back to its selected row, which can be far, so it is done only for news.
 */
static void show_search_time(Browser *browser, int64_t elapsed_us)
{
	g_autofree char *text = g_strdup_printf("Searching for %d s; any key stops it.",
						(int)(elapsed_us / G_USEC_PER_SEC));
	if (g_str_equal(text, browser->status->str))
		return;
	say(browser, text);
	draw(browser);
}

/* It goes once round the page. Any key stops it. */
static void search(Browser *browser, bool is_forward)
{
	StPage *page = shown_page(browser);
	StRowId row = page->selected;
	int64_t start_us = g_get_monotonic_time(), looked_us = start_us;
	for (int n_ends = 0; n_ends < 2 && browser->query.text->len; n_ends += row == ST_NO_ROW) {
		if (page->class->search(page, &row, is_forward, &browser->query)) {
			say(browser, n_ends ? "The search went on from the other end." : "");
			select_row(browser, page, row);
			return;
		}
		if (g_get_monotonic_time() - looked_us < SEARCH_US)
			continue;
		looked_us = g_get_monotonic_time();
		show_search_time(browser, looked_us - start_us);
		if (st_screen_read_key(browser->screen, false) != ST_KEY_NONE) {
			say(browser, "The search was stopped.");
			return;
		}
	}
	say(browser, browser->query.text->len ? "Nothing matches." : "Press / to search.");
}

static void ask_for_query(Browser *browser)
{
	g_autoptr(GString) text = g_string_new(NULL);
	for (int key = 0; key != ST_KEY_ENTER;) {
		st_text_append_printable(g_string_assign(browser->status, "Search: "), text->str);
		g_string_append_c(browser->status, '_');
		draw(browser);
		key = st_screen_read_key(browser->screen, true);
		say(browser, "");
		if (key == ST_KEY_ESCAPE || key == ST_KEY_QUIT)
			return;
		if (key == ST_KEY_BACKSPACE && text->len)
			g_string_truncate(text,
					  g_utf8_prev_char(text->str + text->len) - text->str);
		else if (key < ST_KEY_NONE && g_unichar_isprint(key))
			g_string_append_unichar(text, key);
	}
	if (text->len) {
		st_query_clear(&browser->query);
		st_query_init(&browser->query, text->str);
	}
	search(browser, true);
}

static void act_on_function(Browser *browser, const StFunction *function, int key)
{
	g_autoptr(GError) error = NULL;
	StPage *page = NULL;
	if (!function)
		st_fail(&error, ST_ERROR_PARAMETER, "This row is no function.");
	else if (key == 'g')
		page = st_page_new_neighbours(browser->trace, function);
	else if (key == 'a')
		page = st_page_new_source(browser->trace, function, &error);
	else if (!(page = st_page_new_slowest(browser->trace, function)))
		st_fail(&error, ST_ERROR_PARAMETER,
			"It has no traced call here. Samples do not time calls; 4 lists them.");
	if (page)
		open_page(browser, page);
	if (error)
		say(browser, error->message);
}

static void press_on_row(Browser *browser, StPage *page, int key)
{
	StPageLine line = st_page_describe_selected(page);
	bool is_closed = line.fold == ST_FOLD_CLOSED;
	switch (key) {
	case ST_KEY_ENTER:
	case '+':
		if (line.fold != ST_FOLD_NONE)
			page->class->fold(page, page->selected,
					  is_closed ? ST_FOLD_OPEN : ST_FOLD_CLOSED, false);
		else if (key == ST_KEY_ENTER)
			follow(browser, page);
		break;
	case ST_KEY_RIGHT:
		if (is_closed)
			page->class->fold(page, page->selected, ST_FOLD_OPEN, false);
		else if (line.fold == ST_FOLD_OPEN)
			move(page, 1, true, false);
		break;
	case ST_KEY_LEFT:
		if (line.fold == ST_FOLD_OPEN)
			page->class->fold(page, page->selected, ST_FOLD_CLOSED, false);
		else if (!go_to_parent(browser, page))
			go_back(browser);
		break;
	case 'e':
	case 'c':
		if (line.fold != ST_FOLD_NONE)
			page->class->fold(page, page->selected,
					  key == 'e' ? ST_FOLD_OPEN : ST_FOLD_CLOSED, true);
		break;
	case 'E':
	case 'C':
		fold_all(page, key == 'E' ? ST_FOLD_OPEN : ST_FOLD_CLOSED);
		break;
	case 'u':
		go_to_parent(browser, page);
		break;
	case 'd':
		follow(browser, page);
		break;
	case 'g':
	case 'm':
	case 'a':
		act_on_function(browser, line.function, key);
		break;
	default:
		break;
	}
}

static void press_on_page(Browser *browser, StPage *page, int key)
{
	switch (key) {
	case ST_KEY_DOWN:
	case ST_KEY_UP:
		move(page, 1, key == ST_KEY_DOWN, false);
		break;
	case ST_KEY_PAGE_DOWN:
	case ST_KEY_PAGE_UP:
		move(page, browser->room, key == ST_KEY_PAGE_DOWN, true);
		break;
	case ST_KEY_HOME:
	case ST_KEY_END:
		page->selected = page->class->step(page, ST_NO_ROW, key == ST_KEY_HOME);
		break;
	case 's':
		if (page->class->sort)
			page->class->sort(page);
		break;
	case '/':
		ask_for_query(browser);
		break;
	case 'n':
	case 'N':
		search(browser, key == 'n');
		break;
	default:
		press_on_row(browser, page, key);
	}
}

/* The habits of `perf report`, `uftrace tui` and less. */
static int resolve_alias(int key)
{
	static const int aliases[][2] = {
		{'G', '1'},	    {'i', '2'},
		{'R', '3'},	    {'o', '4'},
		{'T', 't'},	    {'>', 'n'},
		{'<', 'N'},	    {'j', ST_KEY_DOWN},
		{'k', ST_KEY_UP},   {' ', ST_KEY_PAGE_DOWN},
		{'h', ST_KEY_HELP}, {'?', ST_KEY_HELP},
		{'q', ST_KEY_QUIT}, {ST_KEY_BACKSPACE, ST_KEY_ESCAPE},
	};
	for (size_t i = 0; i < G_N_ELEMENTS(aliases); i++)
		if (aliases[i][0] == key)
			return aliases[i][1];
	return key;
}

static void press(Browser *browser, int key)
{
	switch (key) {
	case '1' ... '4':
		show_tab(browser, key - '1');
		break;
	case '\t':
		show_tab(browser, (browser->tab + 1) % ST_TABS);
		break;
	case 't':
		open_page(browser, st_page_new_threads(browser->trace));
		break;
	case 'I':
		open_page(browser, st_page_new_caveats(browser->trace));
		break;
	case ST_KEY_HELP:
		open_page(browser, st_page_new_help(browser->trace));
		break;
	case ST_KEY_ESCAPE:
		go_back(browser);
		break;
	default:
		if (shown_page(browser)->selected != ST_NO_ROW)
			press_on_page(browser, shown_page(browser), key);
	}
}

static bool check(const StBrowsed *trace, GError **error)
{
	return st_store_check(trace->events, error) && st_store_check(trace->states, error);
}

bool st_browser_run(StBrowsed *trace, int fd, GError **error)
{
	g_autoptr(StScreen) screen = st_screen_open(fd, error);
	if (!screen)
		return false;
	g_autoptr(GPtrArray) opened = g_ptr_array_new_with_free_func((GDestroyNotify)st_page_free);
	g_autoptr(GString) status = g_string_new(NULL);
	Browser browser = {trace, screen, .opened = opened, .status = status};
	st_query_init(&browser.query, "");

	for (int key = ST_KEY_NONE; key != ST_KEY_QUIT && check(trace, NULL);
	     key = resolve_alias(st_screen_read_key(screen, true))) {
		if (key != ST_KEY_NONE) {
			say(&browser, "");
			press(&browser, key);
		}
		draw(&browser);
	}
	close_pages(&browser);
	st_query_clear(&browser.query);
	return check(trace, error);
}
