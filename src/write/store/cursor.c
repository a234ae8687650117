#include "write/store/cursor.h"

#include "write/store/layout.h"

struct StCursor {
	StShelfReader reader;
	const StShelf *shelf;
	StScratch *scratch;
	StPosition position;
	StEvent event;

	/*
	 * The late callers of this stretch end at number `callers_end` on their tape. Of them,
	 * `n_late` are the outermost open calls, and `n_due` have yet to be entered.
	 */
	StWindow callers;
	uint64_t callers_end;
	uint32_t n_due, n_late;

	StStoredCall *open;
	uint32_t depth, capacity;
};

/* For a tape that is read backwards, where a window that began at item `number` would be useless.
 */
static inline const void *borrow_in_group(StWindow *window, uint64_t number, size_t item_bytes)
{
	enum { GROUP = 128 };
	uint64_t start = number / GROUP * GROUP * item_bytes;
	const char *group = st_window_borrow(
		window, start, MIN(GROUP * item_bytes, st_tape_size(window->tape) - start));
	return group + number % GROUP * item_bytes;
}

static StStoredCaller read_caller(StCursor *cursor, uint64_t number)
{
	return *(StStoredCaller *)borrow_in_group(&cursor->callers, number, sizeof(StStoredCaller));
}

/* How many late callers belong to stretches that start after at most `n_events` events. */
static uint64_t count_callers(StCursor *cursor, uint64_t n_events)
{
	uint64_t low = 0;
	for (uint64_t high = st_shelf_count_callers(cursor->shelf); low < high;) {
		uint64_t middle = (low + high) / 2;
		if (read_caller(cursor, middle).stretch_start <= n_events)
			low = middle + 1;
		else
			high = middle;
	}
	return low;
}

static void begin_stretch(StCursor *cursor)
{
	g_assert(!cursor->depth);
	while (cursor->callers_end < st_shelf_count_callers(cursor->shelf) &&
	       read_caller(cursor, cursor->callers_end).stretch_start ==
		       cursor->position.n_events) {
		cursor->callers_end++;
		cursor->n_due++;
	}
}

static void rewind_to_start(StCursor *cursor)
{
	cursor->position = (StPosition){0};
	cursor->callers_end = cursor->n_due = cursor->n_late = cursor->depth = 0;
	begin_stretch(cursor);
}

StCursor *st_cursor_new(StStore *store, const StTrack *track)
{
	static const StShelf empty;
	const StShelf *shelf = st_slots_peek(&store->shelves, track->index);
	StCursor *cursor = g_new0(StCursor, 1);
	cursor->shelf = shelf ? shelf : &empty;
	cursor->scratch = &store->scratch;
	cursor->reader = st_shelf_reader(store, cursor->shelf);
	cursor->callers = (StWindow){&cursor->shelf->callers, cursor->scratch};
	rewind_to_start(cursor);
	return cursor;
}

void st_cursor_free(StCursor *cursor)
{
	st_shelf_reader_clear(&cursor->reader);
	st_window_clear(&cursor->callers);
	g_free(cursor->open);
	g_free(cursor);
}

uint64_t st_cursor_tell(const StCursor *cursor)
{
	return cursor->position.n_events + cursor->callers_end - cursor->n_due;
}

uint64_t st_cursor_count_events(const StCursor *cursor)
{
	return cursor->shelf->end.n_events + st_shelf_count_callers(cursor->shelf);
}

uint32_t st_cursor_depth(const StCursor *cursor)
{
	return cursor->depth;
}

static inline void reserve_depth(StCursor *cursor, uint32_t depth)
{
	if (G_UNLIKELY(depth > cursor->capacity)) {
		cursor->capacity = MAX(2 * depth, 16);
		cursor->open = g_renew(StStoredCall, cursor->open, cursor->capacity);
	}
}

static inline void push(StCursor *cursor, const StEvent *entry, const StPosition *position)
{
	reserve_depth(cursor, cursor->depth + 1);
	cursor->open[cursor->depth++] = (StStoredCall){
		entry->function, entry->time_ns, entry->begin, entry->call_kind, 0, *position};
}

/* The late caller that is, or will be, open at `depth`. */
static StStoredCaller late_caller(StCursor *cursor, uint32_t depth)
{
	return read_caller(cursor, cursor->callers_end - 1 - depth);
}

static void read_late_entry(StCursor *cursor, uint32_t depth)
{
	StStoredCaller caller = late_caller(cursor, depth);
	cursor->event = st_shelf_caller_event(cursor->shelf, &caller);
	cursor->event.kind = ST_EVENT_ENTER;
	cursor->event.time_ns = caller.start_ns;
	cursor->event.depth = depth;
}

static void enter_late_caller(StCursor *cursor)
{
	read_late_entry(cursor, cursor->n_late++);
	push(cursor, &cursor->event, &(StPosition){0});
}

static inline void complete_exit(StCursor *cursor, uint32_t depth)
{
	const StStoredCall *call = &cursor->open[depth];
	cursor->event.function = call->function;
	cursor->event.start_ns = call->start_ns;
	cursor->event.begin = call->begin;
	cursor->event.depth = depth;
}

static inline __attribute__((always_inline)) const StEvent *next_event(StCursor *cursor)
{
	StEvent *event = &cursor->event;
	if (G_UNLIKELY(cursor->n_due)) {
		cursor->n_due--;
		enter_late_caller(cursor);
		return cursor->scratch->error ? NULL : event;
	}
	StPosition before = cursor->position;
	if (G_UNLIKELY(before.n_events == cursor->shelf->end.n_events))
		return NULL;
	st_shelf_unpack(&cursor->reader, &cursor->position, event);
	if (G_UNLIKELY(cursor->scratch->error))
		return NULL;

	event->depth = cursor->depth;
	switch (event->kind) {
	case ST_EVENT_ENTER:
		push(cursor, event, &before);
		break;
	case ST_EVENT_LEAVE:
		g_assert(cursor->depth);
		complete_exit(cursor, --cursor->depth);
		cursor->n_late = MIN(cursor->n_late, cursor->depth);
		break;
	case ST_EVENT_GAP:
		begin_stretch(cursor);
		break;
	case ST_EVENT_ENCLOSE:
	case ST_EVENT_SAMPLE:
	case ST_EVENT_MARK:
	case ST_EVENT_STATE:
		break;
	}
	return event;
}

const StEvent *st_cursor_next(StCursor *cursor)
{
	return next_event(cursor);
}

bool st_store_replay(StStore *store, const StTrack *track, StConsumer *consumer, GError **error)
{
	g_autoptr(StCursor) cursor = st_cursor_new(store, track);
	for (const StEvent *event; (event = next_event(cursor));)
		st_event_put(consumer, event);
	return st_store_check(store, error);
}

static uint64_t count_checkpoints(const StCursor *cursor)
{
	g_assert(cursor->reader.store->uses.seeks);
	const StShelfIndex *index = cursor->shelf->index;
	return index ? st_tape_size(&index->checkpoints) / sizeof(StCheckpoint) : 0;
}

static StCheckpoint read_checkpoint(StCursor *cursor, uint64_t number)
{
	StCheckpoint checkpoint;
	st_tape_read(&cursor->shelf->index->checkpoints, cursor->scratch,
		     number * sizeof(checkpoint), &checkpoint, sizeof(checkpoint));
	return checkpoint;
}

static StStoredFrame read_frame(StCursor *cursor, uint64_t number)
{
	StStoredFrame frame;
	st_tape_read(&cursor->shelf->index->frames, cursor->scratch, number * sizeof(frame), &frame,
		     sizeof(frame));
	return frame;
}

/* The calls that are open both here and at the checkpoint stay, so a short jump is quick. */
static void restore(StCursor *cursor, const StCheckpoint *checkpoint)
{
	uint64_t callers_end = count_callers(cursor, checkpoint->position.n_events);
	uint32_t n_late = callers_end - checkpoint->n_ended_callers;
	if (callers_end != cursor->callers_end || n_late != cursor->n_late) {
		cursor->n_late =
			callers_end == cursor->callers_end ? MIN(n_late, cursor->n_late) : 0;
		cursor->depth = cursor->n_late;
		cursor->callers_end = callers_end;
		while (cursor->n_late < n_late && !cursor->scratch->error)
			enter_late_caller(cursor);
	}
	cursor->position = checkpoint->position;
	cursor->n_due = 0;

	uint32_t n_known = cursor->depth;
	cursor->depth = cursor->n_late;
	StWindow frames = {&cursor->shelf->index->frames, cursor->scratch};
	for (uint64_t number = checkpoint->frame; number != ST_NO_FRAME;) {
		const StStoredFrame *frame = borrow_in_group(&frames, number, sizeof(*frame));
		if (cursor->scratch->error)
			break;
		uint32_t depth = n_late + frame->call.depth;
		cursor->depth = MAX(cursor->depth, depth + 1);
		if (depth < n_known && cursor->open[depth].entry.offset == frame->call.entry.offset)
			break;
		reserve_depth(cursor, depth + 1);
		cursor->open[depth] = frame->call;
		number = frame->caller;
	}
	st_window_clear(&frames);
}

/* Goes to the last checkpoint that comes before both the event `number` and the time. */
static void seek_checkpoint(StCursor *cursor, uint64_t number, int64_t time_ns)
{
	uint64_t low = 0;
	for (uint64_t high = count_checkpoints(cursor); low < high;) {
		uint64_t middle = (low + high) / 2;
		StPosition at = read_checkpoint(cursor, middle).position;
		if (at.last_ns < time_ns &&
		    at.n_events + count_callers(cursor, at.n_events) <= number)
			low = middle + 1;
		else
			high = middle;
	}
	StCheckpoint checkpoint = low ? read_checkpoint(cursor, low - 1) : (StCheckpoint){0};
	if (low && !cursor->scratch->error)
		restore(cursor, &checkpoint);
	else if (!cursor->scratch->error)
		rewind_to_start(cursor);
}

void st_cursor_seek(StCursor *cursor, uint64_t number)
{
	uint64_t here = st_cursor_tell(cursor);
	if (number < here || number - here > ST_CHECKPOINT_EVENTS)
		seek_checkpoint(cursor, number, INT64_MAX);
	while (st_cursor_tell(cursor) < number && st_cursor_next(cursor))
		;
}

void st_cursor_seek_time(StCursor *cursor, int64_t time_ns)
{
	seek_checkpoint(cursor, UINT64_MAX, time_ns);
	for (const StEvent *event; (event = st_cursor_next(cursor));) {
		if (event->time_ns >= time_ns) {
			st_cursor_seek(cursor, st_cursor_tell(cursor) - 1);
			return;
		}
	}
}

uint64_t st_cursor_entry_number(StCursor *cursor, uint32_t depth)
{
	g_assert(depth < cursor->depth);
	if (depth >= cursor->n_late)
		return cursor->open[depth].entry.n_events + cursor->callers_end;
	uint64_t start = late_caller(cursor, depth).stretch_start;
	return start + (start ? count_callers(cursor, start - 1) : 0) + depth;
}

const StEvent *st_cursor_read_entry(StCursor *cursor, uint32_t depth, uint64_t *number)
{
	g_assert(depth < cursor->depth);
	if (number)
		*number = st_cursor_entry_number(cursor, depth);
	StPosition position = cursor->open[depth].entry;
	if (depth < cursor->n_late)
		read_late_entry(cursor, depth);
	else
		st_shelf_unpack(&cursor->reader, &position, &cursor->event);
	cursor->event.depth = depth;
	return cursor->scratch->error ? NULL : &cursor->event;
}

/* Whether the call was open at a checkpoint. Frames are in the order of their entries. */
static bool find_frame(StCursor *cursor, const StStoredCall *call, StStoredFrame *frame)
{
	uint64_t low = 0;
	for (uint64_t high = st_tape_size(&cursor->shelf->index->frames) / sizeof(*frame);
	     low < high;) {
		uint64_t middle = (low + high) / 2;
		*frame = read_frame(cursor, middle);
		if (frame->call.entry.offset == call->entry.offset)
			return true;
		if (frame->call.entry.offset < call->entry.offset)
			low = middle + 1;
		else
			high = middle;
	}
	return false;
}

static StPosition find_exit(StCursor *cursor, uint32_t depth)
{
	if (depth < cursor->n_late)
		return late_caller(cursor, depth).leave;
	StStoredFrame frame;
	if (find_frame(cursor, &cursor->open[depth], &frame))
		return frame.leave;

	/* Any other call ends before the next checkpoint. */
	StPosition at = cursor->position, before = at;
	for (uint32_t open = cursor->depth; open > depth && !cursor->scratch->error;) {
		before = at;
		st_shelf_unpack(&cursor->reader, &at, &cursor->event);
		open += cursor->event.kind == ST_EVENT_ENTER;
		open -= cursor->event.kind == ST_EVENT_LEAVE;
	}
	return before;
}

const StEvent *st_cursor_read_exit(StCursor *cursor, uint32_t depth, uint64_t *number)
{
	g_assert(depth < cursor->depth && cursor->shelf->index);
	StPosition position = find_exit(cursor, depth);
	if (number)
		*number = position.n_events + cursor->callers_end;
	st_shelf_unpack(&cursor->reader, &position, &cursor->event);
	complete_exit(cursor, depth);
	return cursor->scratch->error ? NULL : &cursor->event;
}
