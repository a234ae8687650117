/* The page of one call: its times, arguments, stack and waits. It shows other events too. */
#include "write/browse/list-page.h"

#define MAX_FRAMES 200
#define MAX_WAITS 5
/* No more of a call's changes of state are read, so that the page comes at once. */
#define MAX_STATES 200000

#define SECTION ((StListRow){.style = ST_STYLE_BOLD})
#define FACT ((StListRow){.depth = 1})

static StListRow link_to(const StPage *page, const StFunction *function, uint64_t number)
{
	return (StListRow){1, ST_STYLE_PLAIN, function, ST_LINK_EVENT, page->track, number};
}

static void add_args(StPage *page, const StEvent *event, const char *title)
{
	if (event->n_args)
		st_list_page_add(page, SECTION, "%s", title);
	for (size_t i = 0; i < event->n_args; i++) {
		g_autoptr(GString) text = g_string_new(NULL);
		st_browsed_append_args(text, &(StEvent){.args = &event->args[i], .n_args = 1});
		st_list_page_add_wrapped(page, FACT, text->str);
	}
}

static void append_place(GString *out, const char *word, const char *file, uint32_t line)
{
	if (line)
		g_string_append_printf(out, "  %s %s:%u", word, st_text_basename(file), line);
}

/* The cursor's open calls, innermost first, each with the line from which it was called. */
static void add_stack(StPage *page, StCursor *cursor)
{
	uint32_t count = st_cursor_depth(cursor);
	if (count)
		st_list_page_add(page, SECTION, "Stack");
	for (uint32_t depth = count; depth-- > count - MIN(count, MAX_FRAMES);) {
		const StEvent *entry = st_cursor_read_entry(cursor, depth, NULL);
		if (!entry)
			return;
		g_autoptr(GString) text = g_string_new(NULL);
		st_browsed_append_name(page->trace, text, entry->function);
		if (entry->n_args) {
			st_browsed_append_args(g_string_append_c(text, '('), entry);
			g_string_append_c(text, ')');
		}
		append_place(text, "from", entry->file, entry->line);

		const StEvent *exit = st_cursor_read_exit(cursor, depth, NULL);
		char duration[ST_CELL_BYTES];
		if (exit)
			st_list_page_add(page,
					 link_to(page, exit->function,
						 st_cursor_entry_number(cursor, depth)),
					 "%11s  %s",
					 st_browsed_duration(page->trace, duration,
							     exit->time_ns - exit->start_ns,
							     st_event_is_timed(exit)),
					 text->str);
	}
	if (count > MAX_FRAMES)
		st_list_page_add(page, FACT, "and %u more callers", count - MAX_FRAMES);
}

static void add_frames(StPage *page, const StEvent *sample)
{
	st_list_page_add(page, SECTION, "Sampled stack");
	for (size_t i = sample->n_frames; i-- > 0;) {
		const StFrame *frame = &sample->frames[i];
		g_autoptr(GString) text = g_string_new(NULL);
		st_browsed_append_name(page->trace, text, frame->function);
		append_place(text, "at", frame->file, frame->line);
		st_list_page_add(page, (StListRow){1, .function = frame->function}, "%s%s",
				 text->str, frame->inlined ? "  (inlined)" : "");
	}
	if (sample->problem)
		st_list_page_add(page, FACT, "The outer frames are missing: %s", sample->problem);
}

static uint64_t number_at(StPage *page, const StTrack *track, int64_t time_ns)
{
	g_autoptr(StCursor) cursor = st_cursor_new(page->trace->events, track);
	st_cursor_seek_time(cursor, time_ns);
	return st_cursor_tell(cursor);
}

/* What the waker was in when it ended the wait: most often, the cause. */
static void add_waker(StPage *page, const StEvent *wait)
{
	g_autoptr(StCursor) cursor = st_cursor_new(page->trace->events, wait->peer);
	st_cursor_seek_time(cursor, wait->wake_ns);
	StListRow row = {2, ST_STYLE_NOTE, NULL, ST_LINK_EVENT, wait->peer, st_cursor_tell(cursor)};
	g_autofree char *title = st_track_title(wait->peer);
	g_autoptr(GString) text = g_string_new(title);
	uint32_t count = st_cursor_depth(cursor);
	for (uint32_t depth = count; depth-- > count - MIN(count, 8);) {
		const StEvent *entry = st_cursor_read_entry(cursor, depth, NULL);
		if (!entry)
			return;
		st_browsed_append_name(page->trace,
				       g_string_append(text, row.function ? " < " : " was in "),
				       entry->function);
		if (!row.function) {
			row.function = entry->function;
			row.number = st_cursor_entry_number(cursor, depth);
		}
	}
	st_list_page_add(page, row, "%11s%s", "", text->str);
}

static void add_wait(StPage *page, const StEvent *wait, int64_t duration_ns)
{
	g_autofree char *description = st_event_describe_wait(wait);
	char duration[ST_CELL_BYTES];
	st_list_page_add(page, link_to(page, NULL, number_at(page, page->track, wait->start_ns)),
			 "%11s  %s", st_browsed_duration(page->trace, duration, duration_ns, true),
			 description);
	if (wait->peer)
		add_waker(page, wait);
}

typedef struct {
	int64_t duration_ns; /* Within the call. */
	uint64_t number;     /* Among the thread's states. */
} Wait;

typedef struct {
	int64_t in_state_ns[ST_STATES];
	Wait longest[MAX_WAITS + 1]; /* The last is spare. */
	uint64_t n_waits;
	int64_t end_ns; /* Of what was read. */
} Waits;

static void rank_wait(Waits *waits, Wait wait)
{
	size_t place = MIN(waits->n_waits, MAX_WAITS);
	for (; place && waits->longest[place - 1].duration_ns < wait.duration_ns; place--)
		waits->longest[place] = waits->longest[place - 1];
	waits->longest[place] = wait;
	waits->n_waits++;
}

/* Each change of state tells how the time before it was spent. */
static Waits sum_waits(StCursor *states, int64_t start_ns, int64_t end_ns)
{
	Waits waits = {.end_ns = start_ns};
	st_cursor_seek_time(states, start_ns);
	for (size_t i = 0; i < MAX_STATES && waits.end_ns < end_ns; i++) {
		const StEvent *state = st_cursor_next(states);
		waits.end_ns = state ? MIN(state->time_ns, end_ns) : end_ns;
		int64_t duration_ns = state ? waits.end_ns - MAX(state->start_ns, start_ns) : 0;
		if (duration_ns <= 0)
			continue;
		waits.in_state_ns[state->past_state] += duration_ns;
		if (st_state_is_off_cpu(state->past_state))
			rank_wait(&waits, (Wait){duration_ns, st_cursor_tell(states) - 1});
	}
	return waits;
}

static void add_waits(StPage *page, int64_t start_ns, int64_t end_ns)
{
	const StBrowsed *trace = page->trace;
	g_autoptr(StCursor) states = st_cursor_new(trace->states, page->track);
	if (!st_cursor_count_events(states)) {
		st_list_page_add(page, SECTION, "Waits");
		st_list_page_add(page, FACT, "The trace does not tell; %s.",
				 st_run_advise_on_states(trace->run));
		return;
	}

	Waits waits = sum_waits(states, start_ns, end_ns);
	char cell[ST_CELL_BYTES];
	if (waits.end_ns < end_ns)
		st_list_page_add(page, SECTION, "Waits, in its first %s only",
				 st_browsed_duration(trace, cell, waits.end_ns - start_ns, true));
	else
		st_list_page_add(page, SECTION, "Waits");
	static const char *const words[ST_STATES] = {[ST_STATE_UNKNOWN] = "unknown",
						     [ST_STATE_RUNNING] = "running",
						     [ST_STATE_BLOCKED] = "blocked",
						     [ST_STATE_PREEMPTED] = "pre-empted"};
	g_autoptr(GString) sums = g_string_new(NULL);
	int64_t unknown_ns = waits.end_ns - start_ns;
	for (StState state = ST_STATE_RUNNING; state < ST_STATES; state++) {
		unknown_ns -= waits.in_state_ns[state];
		g_string_append_printf(
			sums, "%s%s %s", sums->len ? ", " : "", words[state],
			st_browsed_duration(trace, cell, waits.in_state_ns[state], true));
	}
	if (unknown_ns > 0)
		g_string_append_printf(sums, ", %s %s", words[ST_STATE_UNKNOWN],
				       st_browsed_duration(trace, cell, unknown_ns, true));
	st_list_page_add_wrapped(page, FACT, sums->str);

	for (size_t i = 0; i < MIN(waits.n_waits, MAX_WAITS); i++) {
		st_cursor_seek(states, waits.longest[i].number);
		const StEvent *wait = st_cursor_next(states);
		if (wait)
			add_wait(page, wait, waits.longest[i].duration_ns);
	}
	if (waits.n_waits > MAX_WAITS)
		st_list_page_add(page, FACT, "and %" G_GUINT64_FORMAT " shorter waits",
				 waits.n_waits - MAX_WAITS);
}

/* The cursor stands just after the call's entry. */
static void add_call(StPage *page, StCursor *cursor, const StEvent *entry)
{
	const StBrowsed *trace = page->trace;
	uint32_t depth = entry->depth;
	StListRow own = link_to(page, entry->function, st_cursor_tell(cursor) - 1);
	own.depth = 0;
	st_list_page_add_wrapped(page, own, st_function_name(entry->function, trace->names));

	const StEvent *exit = st_cursor_read_exit(cursor, depth, NULL);
	if (!exit)
		return;
	int64_t start_ns = exit->start_ns, end_ns = exit->time_ns;
	bool is_timed = st_event_is_timed(exit);
	char duration[ST_CELL_BYTES], self[ST_CELL_BYTES], start[ST_CELL_BYTES];
	own.depth = 1;
	st_list_page_add(page, own, "lasted %s (self %s), from %s",
			 st_browsed_duration(trace, duration, end_ns - start_ns, is_timed),
			 st_browsed_duration(trace, self, exit->self_ns, is_timed),
			 st_browsed_moment(trace, start, start_ns));
	if (!is_timed)
		st_list_page_add(page, FACT,
				 "That is not measured: its beginning is %s, and its end is %s.",
				 st_how_names[exit->begin], st_how_names[exit->end]);
	if ((entry = st_cursor_read_entry(cursor, depth, NULL)))
		add_args(page, entry, "Arguments");
	if ((exit = st_cursor_read_exit(cursor, depth, NULL)))
		add_args(page, exit, "Result");
	add_waits(page, start_ns, end_ns);
}

static void add_event(StPage *page, StCursor *cursor, const StEvent *event)
{
	char moment[ST_CELL_BYTES];
	switch (event->kind) {
	case ST_EVENT_ENTER:
		add_call(page, cursor, event);
		break;
	case ST_EVENT_LEAVE:
	case ST_EVENT_ENCLOSE:
		g_assert_not_reached();
	case ST_EVENT_SAMPLE:
	case ST_EVENT_MARK:
	case ST_EVENT_GAP:
		st_list_page_add_wrapped(page, (StListRow){0}, event->name);
		st_list_page_add(page, FACT, "at %s",
				 st_browsed_moment(page->trace, moment, event->time_ns));
		add_args(page, event, "Fields");
		if (event->kind == ST_EVENT_SAMPLE)
			add_frames(page, event);
		break;
	case ST_EVENT_STATE:
		add_wait(page, event, event->time_ns - event->start_ns);
		add_args(page, event, "Fields");
		break;
	}
}

static StPage *details_new(StBrowsed *trace, const StTrack *track, uint64_t number,
			   const char *heading)
{
	StPage *page = st_list_page_new(trace, heading,
					"Enter show in time order  g callers  a source  Esc back");
	page->track = track;
	g_autoptr(StCursor) cursor = st_cursor_new(trace->events, track);
	st_cursor_seek(cursor, number);
	const StEvent *event = st_cursor_next(cursor);
	if (!event)
		return page;
	const StFunction *function = event->kind == ST_EVENT_ENTER ? event->function : NULL;
	add_event(page, cursor, event);
	add_stack(page, cursor);
	/* It comes last, since it can fill several screens. */
	if (function && st_browsed_shortens(trace, function)) {
		st_list_page_add(page, SECTION, "Full name");
		st_list_page_add_wrapped(page, FACT, function->name);
	}
	return page;
}

StPage *st_page_new_details(StBrowsed *trace, const StTrack *track, uint64_t number)
{
	return details_new(trace, track, number, "Details");
}

StPage *st_page_new_slowest(StBrowsed *trace, const StFunction *function)
{
	StSlowest slowest = st_browsed_find_slowest(trace, function);
	if (!slowest.track)
		return NULL;
	g_autoptr(StCursor) cursor = st_cursor_new(trace->events, slowest.track);
	st_cursor_seek_time(cursor, slowest.start_ns + slowest.duration_ns);
	for (const StEvent *event; (event = st_cursor_next(cursor));) {
		if (event->kind == ST_EVENT_LEAVE && event->function == function &&
		    event->start_ns == slowest.start_ns) {
			uint32_t depth = event->depth;
			st_cursor_seek(cursor, st_cursor_tell(cursor) - 1);
			if (depth < st_cursor_depth(cursor))
				return details_new(trace, slowest.track,
						   st_cursor_entry_number(cursor, depth),
						   "Slowest call");
		}
	}
	return NULL;
}
