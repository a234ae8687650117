#include "read/lttng/merge.h"

#include "base/heap.h"

struct StLttngMerge {
	StHeap cursors;
	const StLttngItem *item; /* The first cursor's, once it has been returned. */
};

StLttngMerge *st_lttng_merge_new(const StLttngRecording *recording, StNotes *notes)
{
	StLttngMerge *merge = g_new0(StLttngMerge, 1);
	for (size_t i = 0; i < recording->streams->len; i++)
		st_heap_add(&merge->cursors, INT64_MIN, i,
			    st_lttng_cursor_new(recording, recording->streams->pdata[i], notes));
	return merge;
}

void st_lttng_merge_free(StLttngMerge *merge)
{
	for (size_t i = 0; i < merge->cursors.count; i++)
		st_lttng_cursor_free(merge->cursors.entries[i].item);
	st_heap_clear(&merge->cursors);
	g_free(merge);
}

const StLttngItem *st_lttng_merge_next(StLttngMerge *merge, GError **error)
{
	StHeap *cursors = &merge->cursors;
	const StLttngItem *item = merge->item;
	if (G_LIKELY(item && item->kind != ST_LTTNG_STREAM_END)) {
		if (G_UNLIKELY(!st_lttng_cursor_advance(cursors->entries->item, error)))
			return NULL;
		st_heap_move_first(cursors, item->time_ns);
	} else if (item) {
		st_lttng_cursor_free(cursors->entries->item);
		st_heap_remove_first(cursors);
	}
	merge->item = cursors->count ? st_lttng_cursor_borrow_item(cursors->entries->item) : NULL;
	return merge->item;
}

void st_lttng_merge_expect_calls(StLttngMerge *merge, StLttngCalls *calls)
{
	st_lttng_cursor_expect_calls(st_heap_first(&merge->cursors), calls);
}

void st_lttng_merge_take_calls(StLttngMerge *merge, StBatch *batch)
{
	StHeap *cursors = &merge->cursors;
	merge->item = NULL;
	while (!st_batch_is_full(batch)) {
		StLttngItem *item = st_lttng_cursor_borrow_item(cursors->entries->item);
		if (item->kind != ST_LTTNG_CALLS)
			return;
		const StCompactRecord *call = item->calls, *end = item->calls_end;
		StCompactRecord *place = st_batch_reserve(batch, ST_LTTNG_RUN_CALLS);
		int64_t rival_ns = cursors->rival_ns;
		do
			*place++ = *call++;
		while (call < end && call->time_ns < rival_ns);
		batch->count = place - batch->records;

		if (call == end) {
			merge->item = item;
			return;
		}
		item->calls = call;
		st_heap_move_first(cursors, call->time_ns);
	}
}
