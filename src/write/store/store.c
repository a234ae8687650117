#include "write/store/layout.h"

G_STATIC_ASSERT(sizeof(StPacked) == 8 && ST_HOWS <= 8 && ST_CALL_KINDS <= 4);

static void shelf_clear(StShelf *shelf)
{
	st_tape_clear(&shelf->events);
	st_tape_clear(&shelf->callers);
	if (shelf->index) {
		st_tape_clear(&shelf->index->checkpoints);
		st_tape_clear(&shelf->index->frames);
		g_array_unref(shelf->index->open);
		g_array_unref(shelf->index->saved);
		g_free(shelf->index);
	}
}

static void shelf_free(StShelf *shelf)
{
	shelf_clear(shelf);
	g_free(shelf);
}

StStore *st_store_new(const char *directory, StStoreUses uses)
{
	StStore *store = g_new0(StStore, 1);
	st_scratch_init(&store->scratch, directory);
	store->uses = uses;
	st_slots_init(&store->shelves, sizeof(StShelf), (GDestroyNotify)shelf_clear);
	store->tracks = g_ptr_array_new();
	store->trackless = g_ptr_array_new_with_free_func((GDestroyNotify)shelf_free);
	store->functions = g_ptr_array_new();
	return store;
}

void st_store_free(StStore *store)
{
	st_scratch_clear(&store->scratch);
	st_slots_clear(&store->shelves);
	g_ptr_array_unref(store->tracks);
	g_ptr_array_unref(store->trackless);
	g_ptr_array_unref(store->functions);
	g_free(store);
}

const GPtrArray *st_store_borrow_tracks(const StStore *store)
{
	return store->tracks;
}

const GPtrArray *st_store_borrow_functions(const StStore *store)
{
	return store->functions;
}

bool st_store_check(const StStore *store, GError **error)
{
	return st_scratch_check(&store->scratch, error);
}

#define APPEND(store, tape, Type) ((Type *)st_tape_extend(tape, &(store)->scratch, sizeof(Type)))

/* Appends `event` as a whole one if `is_whole`, and then what it borrows. */
static void pack_details(StStore *store, StTape *tape, const StEvent *event, bool is_whole)
{
	size_t event_bytes = is_whole ? sizeof(StEvent) : 0;
	size_t size_bytes = (st_event_borrowed_bytes(event) + 7) / 8 * 8;
	size_t all_bytes = event_bytes + sizeof(StPackedBorrowed) + size_bytes;
	char *start = memset(st_tape_extend(tape, &store->scratch, all_bytes), 0, all_bytes);
	StPackedBorrowed *borrowed = (StPackedBorrowed *)(start + event_bytes);
	*borrowed = (StPackedBorrowed){(char *)(borrowed + 1), size_bytes, event->n_args};
	StEvent moved = *event;
	st_event_move_borrowed(&moved, borrowed + 1);
	memcpy(start, &moved, event_bytes);
}

static void *relocate(const void *pointer, const char *base, char *bytes)
{
	return pointer ? bytes + ((uintptr_t)pointer - (uintptr_t)base) : NULL;
}

void st_shelf_unpack_borrowed(StShelfReader *reader, StPosition *position, StEvent *event)
{
	StPackedBorrowed borrowed =
		*(StPackedBorrowed *)st_shelf_take(reader, position, sizeof(borrowed));
	const char *stored = st_shelf_take(reader, position, borrowed.size_bytes);
	char *bytes = reader->borrowed = g_realloc(reader->borrowed, MAX(borrowed.size_bytes, 1));
	memcpy(bytes, stored, borrowed.size_bytes);

	StArg *args = event->args ? relocate(event->args, borrowed.base, bytes) : (StArg *)bytes;
	event->args = args;
	event->n_args = borrowed.n_args;
	event->frames = relocate(event->frames, borrowed.base, bytes);
	event->name = relocate(event->name, borrowed.base, bytes);
	event->problem = relocate(event->problem, borrowed.base, bytes);
	for (size_t i = 0; i < event->n_args; i++) {
		args[i].name = relocate(args[i].name, borrowed.base, bytes);
		if (st_arg_has_text(&args[i]))
			args[i].text = relocate(args[i].text, borrowed.base, bytes);
	}
}

static inline void pack(StStore *store, StShelf *shelf, const StEvent *event, StPackedForm form)
{
	bool is_entry = form == ST_PACKED_ENTER, is_whole = form == ST_PACKED_WHOLE;
	uint64_t elapsed_ns = (uint64_t)event->time_ns - shelf->end.last_ns;
	uint64_t value = is_entry ? event->function->index : (uint64_t)event->self_ns;
	uint64_t skip = store->uses.sweeps ? store->n_arrivals - shelf->next_arrival : 0;
	StPacked packed = {
		.elapsed_ns = elapsed_ns,
		.value = value,
		.form = form,
		.how = is_entry ? event->begin : event->end,
		.call_kind = event->call_kind,
		.has_skip = skip != 0,
		.is_wide = !is_whole && (elapsed_ns > UINT32_MAX || value >> ST_PACKED_VALUE_BITS ||
					 event->cpu != shelf->end.last_cpu),
		.has_place = !is_whole && event->line,
		.has_borrowed = is_whole || event->n_args,
	};
	if (is_entry) {
		if (G_UNLIKELY(value >= store->functions->len))
			g_ptr_array_set_size(store->functions, (int)value + 1);
		store->functions->pdata[value] = (void *)event->function;
	}

	StTape *tape = &shelf->events;
	*APPEND(store, tape, StPacked) = packed;
	if (skip)
		*APPEND(store, tape, uint64_t) = skip;
	if (G_UNLIKELY(packed.is_wide))
		*APPEND(store, tape, StPackedWide) =
			(StPackedWide){event->time_ns, (int64_t)value, event->cpu};
	if (packed.has_place)
		*APPEND(store, tape, StPackedPlace) = (StPackedPlace){event->file, event->line};
	if (G_UNLIKELY(packed.has_borrowed))
		pack_details(store, tape, event, is_whole);

	shelf->end = (StPosition){st_tape_size(tape), shelf->end.n_events + 1, event->time_ns,
				  event->cpu};
	shelf->next_arrival = store->n_arrivals + 1;
}

/* Most events are a bare StPacked, or that and a skip. Returns false for any other. */
static inline bool pack_bare(StStore *store, StShelf *shelf, const StEvent *event,
			     StPackedForm form)
{
	bool is_entry = form == ST_PACKED_ENTER;
	uint64_t elapsed_ns = (uint64_t)event->time_ns - shelf->end.last_ns;
	uint64_t value = is_entry ? event->function->index : (uint64_t)event->self_ns;
	uint64_t skip = store->uses.sweeps ? store->n_arrivals - shelf->next_arrival : 0;
	if (G_UNLIKELY(elapsed_ns >> 32 | value >> ST_PACKED_VALUE_BITS | event->n_args |
		       event->line | event->call_kind |
		       (uint32_t)(event->cpu ^ shelf->end.last_cpu)) ||
	    G_UNLIKELY(is_entry &&
		       (value >= store->functions->len || !store->functions->pdata[value])))
		return false;

	size_t size = sizeof(StPacked) + (skip ? sizeof(skip) : 0);
	StPacked *packed = st_tape_extend(&shelf->events, &store->scratch, size);
	*packed = (StPacked){elapsed_ns, value, form, is_entry ? event->begin : event->end,
			     .has_skip = skip != 0};
	if (skip)
		memcpy(packed + 1, &skip, sizeof(skip));
	shelf->end.offset += size;
	shelf->end.n_events++;
	shelf->end.last_ns = event->time_ns;
	shelf->next_arrival = store->n_arrivals + 1;
	return true;
}

static uint64_t innermost_saved(const StShelfIndex *index)
{
	const GArray *saved = index->saved;
	return saved->len ? g_array_index(saved, uint64_t, saved->len - 1) : ST_NO_FRAME;
}

static void add_checkpoint(StStore *store, StShelf *shelf)
{
	StShelfIndex *index = shelf->index;
	while (index->saved->len < index->depth) {
		uint64_t number = st_tape_size(&index->frames) / sizeof(StStoredFrame);
		*APPEND(store, &index->frames, StStoredFrame) =
			(StStoredFrame){g_array_index(index->open, StStoredCall, index->saved->len),
					innermost_saved(index)};
		g_array_append_val(index->saved, number);
	}
	*APPEND(store, &index->checkpoints, StCheckpoint) =
		(StCheckpoint){shelf->end, innermost_saved(index), index->n_ended_callers};
	index->next_checkpoint = shelf->end.n_events + ST_CHECKPOINT_EVENTS;
}

static void index_entry(StShelf *shelf, const StEvent *entry)
{
	StShelfIndex *index = shelf->index;
	if (G_UNLIKELY(index->depth == index->open->len))
		g_array_set_size(index->open, index->depth + 1);
	g_array_index(index->open, StStoredCall, index->depth) =
		(StStoredCall){entry->function,	 entry->time_ns, entry->begin,
			       entry->call_kind, index->depth,	 shelf->end};
	index->depth++;
}

/* A call that is on a tape of its own learns there where it ends. */
static void index_exit(StStore *store, StShelf *shelf)
{
	StShelfIndex *index = shelf->index;
	if (G_UNLIKELY(!index->depth)) {
		uint64_t offset = index->n_ended_callers++ * sizeof(StStoredCaller);
		st_tape_overwrite(&shelf->callers, &store->scratch,
				  offset + offsetof(StStoredCaller, leave), &shelf->end,
				  sizeof(shelf->end));
	} else if (G_UNLIKELY(index->depth-- == index->saved->len)) {
		uint64_t offset = innermost_saved(index) * sizeof(StStoredFrame);
		st_tape_overwrite(&index->frames, &store->scratch,
				  offset + offsetof(StStoredFrame, leave), &shelf->end,
				  sizeof(shelf->end));
		g_array_set_size(index->saved, index->depth);
	}
}

static void add_track(StStore *store, StShelf *shelf, const StTrack *track)
{
	shelf->track = track;
	g_ptr_array_add(store->tracks, (void *)track);
	if (store->uses.seeks) {
		shelf->index = g_new(StShelfIndex, 1);
		*shelf->index =
			(StShelfIndex){.open = g_array_new(FALSE, FALSE, sizeof(StStoredCall)),
				       .saved = g_array_new(FALSE, FALSE, sizeof(uint64_t)),
				       .next_checkpoint = ST_CHECKPOINT_EVENTS};
	}
}

/* Time must not go back on a shelf, so a mark that is earlier than all shelves starts another. */
static StShelf *find_trackless_shelf(StStore *store, int64_t time_ns)
{
	size_t low = 0;
	for (size_t high = store->trackless->len; low < high;) {
		size_t middle = (low + high) / 2;
		if (((StShelf *)store->trackless->pdata[middle])->end.last_ns > time_ns)
			low = middle + 1;
		else
			high = middle;
	}
	if (low == store->trackless->len)
		g_ptr_array_add(store->trackless, g_new0(StShelf, 1));
	return store->trackless->pdata[low];
}

G_GNUC_NO_INLINE static void put_on_shelf(StStore *store, StShelf *shelf, const StEvent *event)
{
	StPackedForm form = ST_PACKED_WHOLE;
	switch (event->kind) {
	case ST_EVENT_ENTER:
		form = event->n_frames ? ST_PACKED_WHOLE : ST_PACKED_ENTER;
		if (shelf->index)
			index_entry(shelf, event);
		break;
	case ST_EVENT_LEAVE:
		form = ST_PACKED_LEAVE;
		if (shelf->index)
			index_exit(store, shelf);
		break;
	case ST_EVENT_ENCLOSE:
		*APPEND(store, &shelf->callers, StStoredCaller) = (StStoredCaller){
			shelf->stretch_start, store->n_arrivals, event->function, event->start_ns,
			event->time_ns,	      event->cpu,	 event->begin,	  event->call_kind};
		return;
	case ST_EVENT_GAP:
		shelf->stretch_start = shelf->end.n_events + 1;
		break;
	case ST_EVENT_SAMPLE:
	case ST_EVENT_MARK:
	case ST_EVENT_STATE:
		break;
	}
	pack(store, shelf, event, form);
	if (shelf->index && shelf->end.n_events >= shelf->index->next_checkpoint &&
	    shelf->end.n_events != shelf->stretch_start)
		add_checkpoint(store, shelf);
}

bool st_store_put(StStore *store, const StEvent *event, GError **error)
{
	StShelf *shelf;
	if (G_LIKELY(event->track)) {
		shelf = st_slots_get(&store->shelves, event->track->index);
		if (G_UNLIKELY(!shelf->track))
			add_track(store, shelf, event->track);
	} else {
		shelf = find_trackless_shelf(store, event->time_ns);
	}
	bool is_packed = false;
	if (!shelf->index && event->kind == ST_EVENT_ENTER && !event->n_frames)
		is_packed = pack_bare(store, shelf, event, ST_PACKED_ENTER);
	else if (!shelf->index && event->kind == ST_EVENT_LEAVE)
		is_packed = pack_bare(store, shelf, event, ST_PACKED_LEAVE);
	if (!is_packed)
		put_on_shelf(store, shelf, event);
	store->n_arrivals++;
	return G_LIKELY(!store->scratch.error) || st_store_check(store, error);
}
