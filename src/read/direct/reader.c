/* Reads the traces of our own stream writer, and merges their streams by time. */
#include "read/reader.h"

#include "base/heap.h"
#include "read/direct/cursor.h"

typedef struct {
	StReader reader;
	StDirectTrace *trace;
	GArray *feeds;
	GPtrArray *cursors;
	StHeap heap; /* Of the cursors that have an event. */
	bool has_begun;
	int64_t skip_ns; /* A wish that the next `read` grants, or INT64_MIN. */
} Reader;

static double recognize(const char *path, const char *head, size_t head_bytes)
{
	(void)head_bytes;
	return !head && st_direct_trace_is_readable(path) ? 0.9 : 0;
}

static StReader *reader_open(const char *path, const StParams *params, StNotes *notes,
			     GError **error)
{
	(void)params;
	(void)notes;
	StDirectTrace *trace = st_direct_trace_open(path, error);
	if (!trace)
		return NULL;
	Reader *reader = g_new0(Reader, 1);
	reader->trace = trace;
	reader->cursors = st_direct_cursors_new(trace);
	reader->skip_ns = INT64_MIN;
	reader->feeds = g_array_new(FALSE, FALSE, sizeof(StFeedInfo));
	g_array_append_val(reader->feeds,
			   ((StFeedInfo){trace->recording, trace->is_companion, trace->time_unit}));
	reader->reader = (StReader){trace->time_unit, .feeds = reader->feeds};
	return &reader->reader;
}

static void reader_free(StReader *base)
{
	Reader *reader = (Reader *)base;
	st_heap_clear(&reader->heap);
	g_ptr_array_unref(reader->cursors);
	g_array_unref(reader->feeds);
	st_direct_trace_free(reader->trace);
	g_free(reader);
}

static void skip_to(StReader *base, int64_t time_ns)
{
	((Reader *)base)->skip_ns = time_ns;
}

/* The records that this gives are of no moment: they get the time that the merge has reached. */
static void place_cursors(Reader *reader, StBatch *batch)
{
	size_t first = batch->count;
	int64_t now_ns =
		reader->heap.count ? reader->heap.entries->time_ns : reader->trace->origin_ns;
	reader->heap.count = 0;
	if (!reader->has_begun &&
	    st_direct_trace_count_streams(reader->trace) < reader->trace->n_streams)
		st_record_incomplete(&batch->collector, now_ns, ST_LOST_STREAM_SENTENCE);
	for (size_t i = 0; i < reader->cursors->len; i++) {
		StDirectCursor *cursor = reader->cursors->pdata[i];
		if (!reader->has_begun)
			st_direct_cursor_next_packet(cursor, batch);
		if (!cursor->has_event)
			continue;
		if (reader->skip_ns > cursor->time_ns)
			st_direct_cursor_skip_to(cursor, batch, reader->skip_ns);
		if (cursor->has_event || st_direct_cursor_next_packet(cursor, batch))
			st_heap_add(&reader->heap, cursor->time_ns, i, cursor);
	}
	for (size_t i = first; i < batch->count; i++)
		batch->records[i].time_ns = ((StRecord *)batch->records[i].whole)->time_ns = now_ns;
	reader->has_begun = true;
	reader->skip_ns = INT64_MIN;
}

static StReadStatus reader_read(StReader *base, StBatch *batch, GError **error)
{
	(void)error;
	Reader *reader = (Reader *)base;
	StHeap *heap = &reader->heap;
	if (!reader->has_begun || reader->skip_ns > INT64_MIN)
		place_cursors(reader, batch);
	for (StDirectCursor *cursor; (cursor = st_heap_first(heap));) {
		st_direct_cursor_read(cursor, batch, heap->rival_ns);
		if (cursor->has_event || st_direct_cursor_next_packet(cursor, batch))
			st_heap_move_first(heap, cursor->time_ns);
		else
			st_heap_remove_first(heap);
		if (st_batch_is_full(batch))
			return ST_READ_MORE;
	}
	return ST_READ_END;
}

const StReaderClass st_direct_reader = {
	.name = "direct",
	.description = "Read a recording of the direct hooks, or of `record --emulate`.",
	.help = "The input is a folder with a `metadata` file. source.ctf.fs reads the same "
		"events, "
		"more slowly. Of a file that is damaged or cut short, the start is read, and the "
		"recording counts as incomplete.",
	.recognize = recognize,
	.open = reader_open,
	.read = reader_read,
	.skip_to = skip_to,
	.free = reader_free,
};
