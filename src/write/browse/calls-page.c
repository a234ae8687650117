/* The page of one thread's calls in time order. A row's id is the number of its event. */
#include "write/browse/page.h"

/* Going back, and a search, read this many events at a time. */
#define BLOCK_EVENTS 512

/* The calls with numbers from `first` to `last` are all open, or all closed. */
typedef struct {
	uint64_t first, last;
	bool is_open;
	GArray *only; /* If set, the range holds only these numbers, which are in order. */
} Range;

typedef struct {
	StPage page;
	StCursor *cursor; /* NULL if the trace has no thread. */
	GArray *ranges;	  /* A later one overrules an earlier one. Other calls are open. */
} Calls;

static bool is_row(const StEvent *event)
{
	switch (event->kind) {
	case ST_EVENT_ENTER:
	case ST_EVENT_ENCLOSE:
	case ST_EVENT_SAMPLE:
	case ST_EVENT_MARK:
	case ST_EVENT_GAP:
		return true;
	case ST_EVENT_STATE:
		return st_event_ends_wait(event);
	case ST_EVENT_LEAVE:
		break;
	}
	return false;
}

static int compare_numbers(const void *left, const void *right)
{
	uint64_t a = *(const uint64_t *)left, b = *(const uint64_t *)right;
	return (a > b) - (a < b);
}

static void range_clear(Range *range)
{
	g_clear_pointer(&range->only, g_array_unref);
}

static bool is_open(const Calls *calls, uint64_t number)
{
	for (size_t i = calls->ranges->len; i-- > 0;) {
		const Range *range = &g_array_index(calls->ranges, Range, i);
		if (number >= range->first && number <= range->last &&
		    (!range->only ||
		     g_array_binary_search(range->only, &number, compare_numbers, NULL)))
			return range->is_open;
	}
	return true;
}

/* NULL only after an I/O error, which ends the browser. */
static const StEvent *read_event(Calls *calls, uint64_t number)
{
	st_cursor_seek(calls->cursor, number);
	return st_cursor_next(calls->cursor);
}

/* The number of a call's exit. Any other event ends with itself. */
static uint64_t find_end(Calls *calls, uint64_t number)
{
	const StEvent *event = read_event(calls, number);
	if (event && event->kind == ST_EVENT_ENTER)
		st_cursor_read_exit(calls->cursor, event->depth, &number);
	return number;
}

static StRowId first_row_from(Calls *calls, uint64_t number)
{
	st_cursor_seek(calls->cursor, number);
	for (const StEvent *event; (event = st_cursor_next(calls->cursor));)
		if (is_row(event))
			return st_cursor_tell(calls->cursor) - 1;
	return ST_NO_ROW;
}

static bool matches(const StBrowsed *trace, const StEvent *event, StQuery *query)
{
	if (!is_row(event))
		return false;
	if (!query || (event->name && st_query_matches(query, event->name)) ||
	    (event->kind == ST_EVENT_ENTER &&
	     st_query_matches_function(query, event->function, trace->names)))
		return true;
	for (size_t i = 0; i < event->n_frames; i++)
		if (st_query_matches_function(query, event->frames[i].function, trace->names))
			return true;
	char buffer[ST_ARG_TEXT_BYTES];
	for (size_t i = 0; i < event->n_args; i++)
		if (st_query_matches(query, st_arg_text(&event->args[i], buffer)))
			return true;
	return false;
}

/* The first or last row from `first` to before `end` that matches; any row if `query` is NULL. */
static StRowId find_between(Calls *calls, uint64_t first, uint64_t end, bool wants_first,
			    StQuery *query)
{
	StRowId found = ST_NO_ROW;
	st_cursor_seek(calls->cursor, first);
	for (uint64_t number = first; number < end && !(wants_first && found != ST_NO_ROW);
	     number++) {
		const StEvent *event = st_cursor_next(calls->cursor);
		if (event && matches(calls->page.trace, event, query))
			found = number;
	}
	return found;
}

static uint64_t block_before(uint64_t end)
{
	return end - MIN(end, BLOCK_EVENTS);
}

/* The last row before `end`, or the outermost closed call that hides it. */
static StRowId last_row_before(Calls *calls, uint64_t end)
{
	st_cursor_seek(calls->cursor, end);
	uint32_t n_open = st_cursor_depth(calls->cursor);
	StRowId row = ST_NO_ROW;
	for (; end && row == ST_NO_ROW; end = block_before(end))
		row = find_between(calls, block_before(end), end, false, NULL);
	if (row == ST_NO_ROW || !calls->ranges->len)
		return row;

	st_cursor_seek(calls->cursor, row);
	for (uint32_t depth = n_open; depth < st_cursor_depth(calls->cursor); depth++)
		if (!is_open(calls, st_cursor_entry_number(calls->cursor, depth)))
			return st_cursor_entry_number(calls->cursor, depth);
	return row;
}

static StRowId step(StPage *page, StRowId row, bool is_forward)
{
	Calls *calls = (Calls *)page;
	if (!calls->cursor)
		return ST_NO_ROW;
	if (!is_forward)
		return last_row_before(calls, MIN(row, st_cursor_count_events(calls->cursor)));
	if (row == ST_NO_ROW)
		return first_row_from(calls, 0);
	return first_row_from(calls, (is_open(calls, row) ? row : find_end(calls, row)) + 1);
}

/* One range opens all the row's callers, however many they are. */
static void reveal(Calls *calls, StRowId row)
{
	g_autoptr(GArray) closed = g_array_new(FALSE, FALSE, sizeof(uint64_t));
	st_cursor_seek(calls->cursor, row);
	for (uint32_t depth = 0; calls->ranges->len && depth < st_cursor_depth(calls->cursor);
	     depth++) {
		uint64_t caller = st_cursor_entry_number(calls->cursor, depth);
		if (!is_open(calls, caller))
			g_array_append_val(closed, caller);
	}
	if (closed->len) {
		Range range = {g_array_index(closed, uint64_t, 0), row, true, g_array_ref(closed)};
		g_array_append_val(calls->ranges, range);
	}
}

static bool search(StPage *page, StRowId *row, bool is_forward, StQuery *query)
{
	Calls *calls = (Calls *)page;
	if (!calls->cursor)
		return false;
	uint64_t count = st_cursor_count_events(calls->cursor);
	uint64_t first = *row == ST_NO_ROW ? 0 : *row + 1, end = MIN(first + BLOCK_EVENTS, count);
	if (!is_forward) {
		end = MIN(*row, count);
		first = block_before(end);
	}
	*row = find_between(calls, first, end, is_forward, query);
	if (*row != ST_NO_ROW) {
		reveal(calls, *row);
		return true;
	}
	if (first < end)
		*row = is_forward ? end - 1 : first;
	return false;
}

static StRowId parent(StPage *page, StRowId row, bool is_outermost)
{
	StCursor *cursor = ((Calls *)page)->cursor;
	st_cursor_seek(cursor, row);
	uint32_t depth = st_cursor_depth(cursor);
	return depth ? st_cursor_entry_number(cursor, is_outermost ? 0 : depth - 1) : ST_NO_ROW;
}

static void fold(StPage *page, StRowId row, StFold fold, bool is_deep)
{
	Calls *calls = (Calls *)page;
	Range range = {row, row, fold == ST_FOLD_OPEN};
	if (row == ST_NO_ROW) {
		g_array_set_size(calls->ranges, 0);
		range.first = 0;
	} else if (is_deep) {
		range.last = find_end(calls, row);
	}
	g_array_append_val(calls->ranges, range);
}

static void put_columns(GString *out, const char *start, const char *duration, const char *self)
{
	g_string_append_printf(out, "%14s %11s %11s", start, duration, self);
}

/* Whether no row lies between the cursor, which is just after an entry, and the event `exit`. */
static bool is_leaf(Calls *calls, uint64_t exit)
{
	uint64_t first = st_cursor_tell(calls->cursor);
	return find_between(calls, first, exit, true, NULL) == ST_NO_ROW;
}

static void describe_call(Calls *calls, StRowId row, const StEvent *entry, StPageLine *line)
{
	const StBrowsed *trace = calls->page.trace;
	line->function = entry->function;
	st_browsed_append_name(trace, line->text, entry->function);
	if (entry->n_args) {
		st_browsed_append_args(g_string_append_c(line->text, '('), entry);
		g_string_append_c(line->text, ')');
	}

	uint64_t end;
	const StEvent *exit = st_cursor_read_exit(calls->cursor, entry->depth, &end);
	if (!exit)
		return;
	if (exit->n_args)
		st_browsed_append_args(g_string_append(line->text, " = "), exit);
	bool is_timed = st_event_is_timed(exit);
	if (!is_timed)
		g_string_append_printf(line->text, "  [%s to %s]", st_how_names[exit->begin],
				       st_how_names[exit->end]);
	char start[ST_CELL_BYTES], duration[ST_CELL_BYTES], self[ST_CELL_BYTES];
	put_columns(line->figures, st_browsed_moment(trace, start, exit->start_ns),
		    st_browsed_duration(trace, duration, exit->time_ns - exit->start_ns, is_timed),
		    st_browsed_duration(trace, self, exit->self_ns, is_timed));
	if (!is_leaf(calls, end))
		line->fold = is_open(calls, row) ? ST_FOLD_OPEN : ST_FOLD_CLOSED;
}

/* The innermost frames come first, so that they are the ones that fit. */
static void describe_sample(const StBrowsed *trace, const StEvent *sample, StPageLine *line)
{
	enum { MAX_FRAMES = 16 };
	for (size_t i = 0; i < MIN(sample->n_frames, MAX_FRAMES); i++) {
		const StFunction *function = sample->frames[sample->n_frames - 1 - i].function;
		st_browsed_append_name(trace, g_string_append(line->text, i ? " < " : ""),
				       function);
		if (!i)
			line->function = function;
	}
	if (sample->n_frames > MAX_FRAMES || sample->problem)
		g_string_append(line->text, " < ...");
}

static void describe(StPage *page, StRowId row, StPageLine *line)
{
	const StEvent *event = read_event((Calls *)page, row);
	if (!event)
		return;
	line->depth = event->depth;
	int64_t start_ns = event->start_ns;
	char start[ST_CELL_BYTES], duration[ST_CELL_BYTES] = "";
	switch (event->kind) {
	case ST_EVENT_ENTER:
		describe_call((Calls *)page, row, event, line);
		return;
	case ST_EVENT_LEAVE:
	case ST_EVENT_ENCLOSE:
		g_assert_not_reached();
	case ST_EVENT_SAMPLE:
		start_ns = event->time_ns;
		describe_sample(page->trace, event, line);
		break;
	case ST_EVENT_MARK:
		start_ns = event->time_ns;
		line->text_style = ST_STYLE_NOTE;
		st_text_append_printable(line->text, event->name);
		st_browsed_append_args(g_string_append(line->text, event->n_args ? ": " : ""),
				       event);
		break;
	case ST_EVENT_GAP:
		line->text_style = ST_STYLE_HOT;
		st_text_append_printable(g_string_append(line->text, "gap: "), event->name);
		st_browsed_duration(page->trace, duration, event->time_ns - start_ns, false);
		break;
	case ST_EVENT_STATE: {
		g_autofree char *wait = st_event_describe_wait(event);
		line->text_style = ST_STYLE_WARM;
		st_text_append_printable(line->text, wait);
		st_browsed_duration(page->trace, duration, event->time_ns - start_ns, true);
		break;
	}
	}
	put_columns(line->figures, st_browsed_moment(page->trace, start, start_ns), duration, "");
}

static StPage *follow(StPage *page, StRowId row)
{
	return st_page_new_details(page->trace, page->track, row);
}

static void calls_free(StPage *page)
{
	Calls *calls = (Calls *)page;
	g_clear_pointer(&calls->cursor, st_cursor_free);
	g_array_unref(calls->ranges);
	g_free(calls);
}

StPage *st_page_new_calls(StBrowsed *trace, const StTrack *track, uint64_t number)
{
	static const StPageClass class = {calls_free, step, describe, search, parent, fold, follow};
	Calls *calls = g_new(Calls, 1);
	*calls = (Calls){
		{&class, trace, g_string_new(NULL),
		 "Enter fold  d details  m slowest  / search  t thread  u up  g callers", track,
		 ST_NO_ROW, .selected_y = 5},
		track ? st_cursor_new(trace->events, track) : NULL,
		g_array_new(FALSE, FALSE, sizeof(Range)),
	};
	g_array_set_clear_func(calls->ranges, (GDestroyNotify)range_clear);
	put_columns(calls->page.heading, "Start", "Duration", "Self");
	g_string_append(calls->page.heading, "   Call");
	if (track)
		calls->page.selected = first_row_from(calls, number);
	if (calls->page.selected == ST_NO_ROW)
		calls->page.selected = step(&calls->page, ST_NO_ROW, false);
	return &calls->page;
}
