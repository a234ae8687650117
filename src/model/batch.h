/*
 * A batch of records: the one way from a reader to the engine, or to Babeltrace messages.
 *
 * Nearly every record of a large trace is an entry, an exit or a branch that has only addresses.
 * Such a record is 64 bytes in a batch. Its arguments, or any other record as a whole, are copied
 * with their strings to memory that the batch owns. So a batch refers to nothing of its reader's,
 * and can go to another thread.
 */
#pragma once

#include "base/arena.h"
#include "model/record.h"

/* Its fields are those of StRecord. */
typedef struct {
	int64_t time_ns;
	uint8_t kind;
	bool is_whole; /* Then only `time_ns`, `kind`, `feed` and `whole` are set. */
	union {
		uint8_t how;
		uint8_t branch;
	};
	uint32_t feed; /* Which of the reader's feeds it came through. Most readers have one: 0. */
	int32_t pid, tid, cpu;
	uint32_t n_args; /* An entry or an exit that has any has `args`, and no `call_site`. */
	uint64_t address;
	union {
		struct {
			uint64_t call_site, frame_address, hook_site;
		};
		const StArg *args;
		struct {
			uint64_t target, return_address;
		};
		const StRecord *whole;
	};
} StCompactRecord;

typedef struct {
	StCollector collector; /* Takes any record. */
	uint32_t feed;	       /* Of the records that `collector` takes. */
	StCompactRecord *records;
	size_t count, capacity;
	StArena arena;
} StBatch;

void st_batch_init(StBatch *batch);
void st_batch_clear(StBatch *batch);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(StBatch, st_batch_clear)
/* Drops the records, and keeps their memory for the next. */
void st_batch_empty(StBatch *batch);
/* Replaces the records of `batch` with those of `from`, which is then empty. */
void st_batch_move(StBatch *batch, StBatch *from);
void st_batch_grow(StBatch *batch);

/* For a reader in a hurry: room at the batch's end. The caller fills it, and adds to `count`. */
static inline StCompactRecord *st_batch_reserve(StBatch *batch, size_t count)
{
	while (G_UNLIKELY(batch->count + count > batch->capacity))
		st_batch_grow(batch);
	return &batch->records[batch->count];
}

/* One more record, which the caller assigns in full. */
static inline StCompactRecord *st_batch_add(StBatch *batch)
{
	StCompactRecord *place = st_batch_reserve(batch, 1);
	batch->count++;
	return place;
}

/* Whether to hand it on now, while it still fits the processor's cache. */
static inline bool st_batch_is_full(const StBatch *batch)
{
	return batch->count >= 512 || batch->arena.used_bytes >= 256 << 10;
}

/* Of an entry or an exit that is not whole. */
static inline uint64_t st_batch_call_site(const StCompactRecord *compact)
{
	return compact->n_args ? 0 : compact->call_site;
}

/*
 * The full form of a record, which may lie in `scratch`. That starts as zeros, and serves for any
 * number of records, one at a time.
 */
static inline const StRecord *st_batch_expand(const StCompactRecord *compact, StRecord *scratch)
{
	if (G_UNLIKELY(compact->is_whole))
		return compact->whole;
	if (G_UNLIKELY((compact->kind == ST_RECORD_BRANCH) != (scratch->kind == ST_RECORD_BRANCH)))
		*scratch = (StRecord){0};
	scratch->kind = compact->kind;
	scratch->time_ns = compact->time_ns;
	scratch->pid = compact->pid;
	scratch->tid = compact->tid;
	scratch->cpu = compact->cpu;
	scratch->location.address = compact->address;
	if (compact->kind == ST_RECORD_BRANCH) {
		scratch->branch = compact->branch;
		scratch->target.address = compact->target;
		scratch->return_address = compact->return_address;
	} else {
		scratch->how = compact->how;
		scratch->n_args = compact->n_args;
		scratch->args = compact->n_args ? compact->args : NULL;
		scratch->call_site = st_batch_call_site(compact);
		scratch->frame_address = compact->frame_address;
		scratch->hook_site = compact->hook_site;
	}
	return scratch;
}

/* Moves the times of the records from `first` on, for `clock-offset`. */
void st_batch_shift(StBatch *batch, size_t first, int64_t offset_ns);
