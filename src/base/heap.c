#include "base/heap.h"

static inline bool precedes(const StHeapEntry *a, const StHeapEntry *b)
{
	return a->time_ns < b->time_ns || (a->time_ns == b->time_ns && a->rank < b->rank);
}

static inline void find_rival(StHeap *heap)
{
	heap->rival_ns = heap->count > 1 ? heap->entries[1].time_ns : INT64_MAX;
	if (heap->count > 2)
		heap->rival_ns = MIN(heap->rival_ns, heap->entries[2].time_ns);
}

void st_heap_clear(StHeap *heap)
{
	g_free(heap->entries);
}

void st_heap_add(StHeap *heap, int64_t time_ns, uint64_t rank, void *item)
{
	if (heap->count == heap->capacity) {
		heap->capacity = MAX(8, 2 * heap->capacity);
		heap->entries = g_renew(StHeapEntry, heap->entries, heap->capacity);
	}
	StHeapEntry *entries = heap->entries, added = {time_ns, rank, item};
	size_t hole = heap->count++;
	for (; hole && precedes(&added, &entries[(hole - 1) / 2]); hole = (hole - 1) / 2)
		entries[hole] = entries[(hole - 1) / 2];
	entries[hole] = added;
	find_rival(heap);
}

void st_heap_remove_first(StHeap *heap)
{
	g_assert(heap->count);
	heap->entries[0] = heap->entries[--heap->count];
	st_heap_sink_first(heap);
}

void st_heap_sink_first(StHeap *heap)
{
	StHeapEntry *entries = heap->entries, first = entries[0];
	size_t hole = 0;
	for (size_t child; (child = 2 * hole + 1) < heap->count; hole = child) {
		child += child + 1 < heap->count && precedes(&entries[child + 1], &entries[child]);
		if (!precedes(&entries[child], &first))
			break;
		entries[hole] = entries[child];
	}
	entries[hole] = first;
	find_rival(heap);
}
