#include "read/samples/order.h"

#include "base/heap.h"

/* The memory of dropped records is used again, by size class. */
#define CLASS_BYTES 128
#define CLASSES ((1 << 16) / CLASS_BYTES + 1)
#define MAX_SPARE_BYTES (16 << 20)
#define PREFETCH_BYTES 1024

/*
 * A record's rank in the heap is the number of its arrival, so that equal times keep their order.
 * The bits below that number hold the record's size and whether it is a copy.
 */
#define IS_COPY (1 << 16)
#define SIZE_MASK (IS_COPY - 1)
#define ARRIVAL_SHIFT 17

struct StOrder {
	StHeap heap;
	StOrdered oldest;
	GPtrArray *spares[CLASSES];
	size_t held_bytes, spare_bytes, limit_bytes;
	uint64_t arrivals;
	int64_t newest_ns, released_ns;
};

static size_t class_of(size_t size)
{
	return (size + CLASS_BYTES - 1) / CLASS_BYTES;
}

static size_t footprint(size_t size)
{
	return class_of(size) * CLASS_BYTES;
}

StOrder *st_order_new(size_t limit_bytes)
{
	StOrder *order = g_new0(StOrder, 1);
	order->limit_bytes = limit_bytes;
	return order;
}

void st_order_free(StOrder *order)
{
	for (size_t i = 0; i < CLASSES; i++)
		g_clear_pointer(&order->spares[i], g_ptr_array_unref);
	for (size_t i = 0; i < order->heap.count; i++)
		if (order->heap.entries[i].rank & IS_COPY)
			g_free(order->heap.entries[i].item);
	st_heap_clear(&order->heap);
	g_free(order);
}

static void *copy(StOrder *order, StBytes record)
{
	GPtrArray *spares = order->spares[class_of(record.left)];
	if (!spares || !spares->len)
		return memcpy(g_malloc(footprint(record.left)), record.at, record.left);
	order->spare_bytes -= footprint(record.left);
	return memcpy(g_ptr_array_steal_index_fast(spares, spares->len - 1), record.at,
		      record.left);
}

static void recycle(StOrder *order, void *bytes, size_t size)
{
	if (order->spare_bytes >= MAX_SPARE_BYTES) {
		g_free(bytes);
		return;
	}
	GPtrArray **spares = &order->spares[class_of(size)];
	if (!*spares)
		*spares = g_ptr_array_new_with_free_func(g_free);
	g_ptr_array_add(*spares, bytes);
	order->spare_bytes += footprint(size);
}

void st_order_add(StOrder *order, int64_t time_ns, StBytes record, bool lasts)
{
	g_assert(record.left <= SIZE_MASK);
	uint64_t rank = order->arrivals++ << ARRIVAL_SHIFT | (lasts ? 0 : IS_COPY) | record.left;
	st_heap_add(&order->heap, time_ns, rank, lasts ? (void *)record.at : copy(order, record));
	order->held_bytes += footprint(record.left);
	order->newest_ns = MAX(order->newest_ns, time_ns);
}

int64_t st_order_newest_ns(const StOrder *order)
{
	return order->newest_ns;
}

void st_order_release(StOrder *order, int64_t time_ns)
{
	order->released_ns = MAX(order->released_ns, time_ns);
}

const StOrdered *st_order_peek(StOrder *order)
{
	const StHeapEntry *first = order->heap.entries;
	if (!order->heap.count ||
	    (first->time_ns > order->released_ns && order->held_bytes <= order->limit_bytes))
		return NULL;
	order->oldest = (StOrdered){first->time_ns, first->item, first->rank & SIZE_MASK};
	return &order->oldest;
}

/*
 * The record has left the processor's cache since it was added. A sample's registers and inner
 * frames are at its start, and the length of its stack is at its end.
 */
static void prefetch(const uint8_t *bytes, size_t size)
{
	for (size_t at = 0; at < MIN(size, PREFETCH_BYTES); at += 64)
		__builtin_prefetch(bytes + at);
	__builtin_prefetch(bytes + size - MIN(size, 16));
}

void st_order_drop(StOrder *order)
{
	g_assert(order->heap.count);
	const StHeapEntry *first = order->heap.entries;
	order->held_bytes -= footprint(first->rank & SIZE_MASK);
	if (first->rank & IS_COPY)
		recycle(order, first->item, first->rank & SIZE_MASK);
	st_heap_remove_first(&order->heap);
	if (order->heap.count)
		prefetch(first->item, first->rank & SIZE_MASK);
}
