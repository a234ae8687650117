/* Items in order of time, for merging streams. Of two with one time, the lower rank is first. */
#pragma once

#include <glib.h>
#include <stdbool.h>
#include <stdint.h>

typedef struct {
	int64_t time_ns;
	uint64_t rank;
	void *item;
} StHeapEntry;

/* Starts as zeros. `entries[0]` is the first, and the others are in no useful order. */
typedef struct {
	StHeapEntry *entries;
	size_t count, capacity;
	/* The earliest time among the others, or INT64_MAX: until then the first stays first. */
	int64_t rival_ns;
} StHeap;

/* It does not free the items. */
void st_heap_clear(StHeap *heap);
void st_heap_add(StHeap *heap, int64_t time_ns, uint64_t rank, void *item);
void st_heap_remove_first(StHeap *heap);
void st_heap_sink_first(StHeap *heap);

/* NULL when the heap is empty. */
static inline void *st_heap_first(const StHeap *heap)
{
	return heap->count ? heap->entries[0].item : NULL;
}

/* Gives the first item a new time, after which another may be first. */
static inline void st_heap_move_first(StHeap *heap, int64_t time_ns)
{
	heap->entries[0].time_ns = time_ns;
	if (time_ns >= heap->rival_ns)
		st_heap_sink_first(heap);
}
