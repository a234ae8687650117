/*
 * Tapes: any number of growing byte strings that share one scratch file. A tape keeps only its last
 * few kilobytes in memory. The rest lies in stretches of the file that double in size, so a few
 * offsets find any byte of a tape, however long it is.
 *
 * The first I/O error sticks. After it, writes are dropped and reads give zeros.
 */
#pragma once

#include "base/error.h"

typedef struct {
	char *directory;
	int fd; /* -1 until memory is not enough. The file has no name. */
	uint64_t size_bytes;
	size_t n_busy; /* The tapes that have outgrown the smallest buffer. */
	GError *error;
} StScratch;

void st_scratch_init(StScratch *scratch, const char *directory);
void st_scratch_clear(StScratch *scratch);
bool st_scratch_check(const StScratch *scratch, GError **error);

/* Starts as zeros. */
typedef struct {
	char *buffer; /* What follows the bytes in the file. */
	size_t buffered_bytes, capacity_bytes;
	uint64_t filed_bytes;
	uint64_t *extents; /* Where each stretch lies in the file. */
	uint32_t n_extents;
	bool is_busy;
} StTape;

void st_tape_clear(StTape *tape);
void st_tape_make_room(StTape *tape, StScratch *scratch, size_t size);

static inline uint64_t st_tape_size(const StTape *tape)
{
	return tape->filed_bytes + tape->buffered_bytes;
}

/* Adds `size` bytes, a multiple of 8. The caller fills them before it uses the tape again. */
static inline void *st_tape_extend(StTape *tape, StScratch *scratch, size_t size)
{
	if (G_UNLIKELY(tape->capacity_bytes - tape->buffered_bytes < size))
		st_tape_make_room(tape, scratch, size);
	tape->buffered_bytes += size;
	return tape->buffer + tape->buffered_bytes - size;
}

/* Both take bytes that the tape already has. */
void st_tape_read(const StTape *tape, StScratch *scratch, uint64_t offset, void *bytes,
		  size_t size);
void st_tape_overwrite(StTape *tape, StScratch *scratch, uint64_t offset, const void *bytes,
		       size_t size);

/* A window on a tape, for reading it piece by piece. Set the first two members, and zero the rest.
 */
typedef struct {
	const StTape *tape;
	StScratch *scratch;
	char *bytes;
	uint64_t offset;
	size_t size_bytes;
} StWindow;

/* Frees its memory. The window can be used again. */
void st_window_clear(StWindow *window);
void st_window_move(StWindow *window, uint64_t offset, size_t size);

/* The result lasts until the next call. */
static inline const void *st_window_borrow(StWindow *window, uint64_t offset, size_t size)
{
	if (G_UNLIKELY(offset < window->offset ||
		       offset + size > window->offset + window->size_bytes))
		st_window_move(window, offset, size);
	return window->bytes + (offset - window->offset);
}

/* The same, and moves `*offset` past the bytes. */
static inline const void *st_window_take(StWindow *window, uint64_t *offset, size_t size)
{
	*offset += size;
	return st_window_borrow(window, *offset - size, size);
}
