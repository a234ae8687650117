#include "model/batch.h"

G_STATIC_ASSERT(sizeof(StCompactRecord) <= 64);

static bool is_small(int64_t id)
{
	return id == (int32_t)id;
}

static inline bool is_only_an_address(const StLocation *location)
{
	return !location->name && !location->binary && !location->file && !location->category &&
	       !location->url && !location->line && !location->at_line;
}

static inline bool can_be_compact(const StRecord *record)
{
	if (record->kind == ST_RECORD_BRANCH) {
		if (!is_only_an_address(&record->target) || record->opened_kind)
			return false;
	} else if (record->kind == ST_RECORD_ENTRY || record->kind == ST_RECORD_EXIT) {
		if ((record->n_args && record->call_site) || record->encloses ||
		    record->call_kind || record->duration_ns)
			return false;
	} else {
		return false;
	}
	return is_only_an_address(&record->location) && is_small(record->pid) &&
	       is_small(record->tid) && is_small(record->cpu) && !record->pid_namespace &&
	       !record->stack_id && !record->track_id;
}

static void keep_text(StArena *arena, const char **text)
{
	if (*text)
		*text = st_arena_copy(arena, *text, strlen(*text) + 1);
}

static inline void keep_location(StArena *arena, StLocation *location)
{
	if (is_only_an_address(location) && !location->at_file)
		return;
	keep_text(arena, &location->name);
	keep_text(arena, &location->binary);
	keep_text(arena, &location->file);
	keep_text(arena, &location->category);
	keep_text(arena, &location->url);
	keep_text(arena, &location->at_file);
}

static void keep_frames(StArena *arena, StRecord *sample)
{
	StLocation *frames =
		st_arena_copy(arena, sample->frames, sample->n_frames * sizeof(StLocation));
	for (size_t i = 0; i < sample->n_frames; i++)
		keep_location(arena, &frames[i]);
	sample->frames = frames;
}

static const StArg *keep_args(StArena *arena, const StRecord *record)
{
	char *memory = st_arena_take(arena, st_args_bytes(record->args, record->n_args));
	return st_args_copy(record->args, record->n_args, &memory);
}

G_GNUC_NO_INLINE static const StRecord *keep(StArena *arena, const StRecord *given)
{
	StRecord *record = st_arena_copy(arena, given, sizeof(*given));
	keep_location(arena, &record->location);
	keep_text(arena, &record->name);
	if (record->n_args)
		record->args = keep_args(arena, given);

	if (record->kind == ST_RECORD_BRANCH) {
		keep_location(arena, &record->target);
	} else if (record->kind == ST_RECORD_SAMPLE || record->kind == ST_RECORD_OPEN_CALLS) {
		keep_frames(arena, record);
		keep_text(arena, &record->problem);
	} else if (record->kind == ST_RECORD_MAP) {
		keep_text(arena, &record->map.path);
		keep_text(arena, &record->map.build_id);
	}
	return record;
}

static void put(StCollector *collector, const StRecord *record)
{
	StBatch *batch = (StBatch *)collector;
	StCompactRecord *compact = st_batch_add(batch);
	*compact = (StCompactRecord){record->time_ns, record->kind, .feed = batch->feed};
	if (!can_be_compact(record)) {
		compact->is_whole = true;
		compact->whole = keep(&batch->arena, record);
		return;
	}

	compact->pid = (int32_t)record->pid;
	compact->tid = (int32_t)record->tid;
	compact->cpu = (int32_t)record->cpu;
	compact->address = record->location.address;
	if (record->kind == ST_RECORD_BRANCH) {
		compact->branch = record->branch;
		compact->target = record->target.address;
		compact->return_address = st_record_return_address(record);
	} else {
		compact->how = record->how;
		compact->call_site = record->call_site;
		compact->frame_address = record->frame_address;
		compact->hook_site = record->hook_site;
		compact->n_args = record->n_args;
		if (record->n_args)
			compact->args = keep_args(&batch->arena, record);
	}
}

void st_batch_init(StBatch *batch)
{
	*batch = (StBatch){{put}};
}

void st_batch_clear(StBatch *batch)
{
	g_free(batch->records);
	st_arena_clear(&batch->arena);
}

void st_batch_empty(StBatch *batch)
{
	batch->count = 0;
	st_arena_empty(&batch->arena);
}

void st_batch_move(StBatch *batch, StBatch *from)
{
	batch->count = 0;
	if (from->count)
		memcpy(st_batch_reserve(batch, from->count), from->records,
		       from->count * sizeof(StCompactRecord));
	batch->count = from->count;
	StArena used = batch->arena;
	batch->arena = from->arena;
	from->arena = used;
	st_batch_empty(from);
}

void st_batch_grow(StBatch *batch)
{
	batch->capacity = MAX(64, 2 * batch->capacity);
	batch->records = g_renew(StCompactRecord, batch->records, batch->capacity);
}

static int64_t shifted(int64_t time_ns, int64_t offset_ns)
{
	return st_time_clamp(st_time_clamp(time_ns) + st_time_clamp(offset_ns));
}

void st_batch_shift(StBatch *batch, size_t first, int64_t offset_ns)
{
	for (size_t i = first; offset_ns && i < batch->count; i++) {
		StCompactRecord *compact = &batch->records[i];
		compact->time_ns = shifted(compact->time_ns, offset_ns);
		if (!compact->is_whole)
			continue;
		StRecord *record = (StRecord *)compact->whole;
		record->time_ns = compact->time_ns;
		if (record->kind == ST_RECORD_BUFFER)
			record->until_ns = shifted(record->until_ns, offset_ns);
	}
}
