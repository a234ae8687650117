#include "base/arena.h"

#define LEAST_BLOCK_BYTES 4096

void st_arena_clear(StArena *arena)
{
	st_arena_empty(arena);
	g_free(arena->block);
}

void st_arena_empty(StArena *arena)
{
	g_clear_slist(&arena->older, g_free);
	arena->free_bytes = arena->block_bytes;
	arena->used_bytes = 0;
}

void st_arena_grow(StArena *arena, size_t size)
{
	if (arena->block)
		arena->older = g_slist_prepend(arena->older, arena->block);
	arena->block_bytes = MAX(size, 2 * arena->block_bytes + LEAST_BLOCK_BYTES);
	arena->block = g_malloc(arena->block_bytes);
	arena->free_bytes = arena->block_bytes;
}
