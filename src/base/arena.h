/* Memory that is taken piece by piece and given back all at once. A piece never moves. */
#pragma once

#include <glib.h>
#include <string.h>

/* Starts as zeros. */
typedef struct {
	char *block; /* The newest and largest. */
	size_t block_bytes, free_bytes;
	GSList *older;
	size_t used_bytes; /* In all blocks. */
} StArena;

void st_arena_clear(StArena *arena);
/* Gives back every piece, and keeps one block for the next. */
void st_arena_empty(StArena *arena);
void st_arena_grow(StArena *arena, size_t size);

/* The result is aligned for any integer or pointer. */
static inline void *st_arena_take(StArena *arena, size_t size)
{
	size = (MAX(size, 1) + 7) & ~(size_t)7;
	if (G_UNLIKELY(size > arena->free_bytes))
		st_arena_grow(arena, size);
	char *piece = arena->block + arena->block_bytes - arena->free_bytes;
	arena->free_bytes -= size;
	arena->used_bytes += size;
	return piece;
}

static inline void *st_arena_copy(StArena *arena, const void *bytes, size_t size)
{
	void *piece = st_arena_take(arena, size);
	return size ? memcpy(piece, bytes, size) : piece;
}
