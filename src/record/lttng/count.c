#include "record/lttng/count.h"

#include "read/lttng/cursor.h"
#include "record/read-back.h"

/* LTTng drops its files from memory, so this is about a second of reading the disk. */
#define MAX_COUNTED_BYTES (256 << 20)

static bool count_stream(const StLttngRecording *recording, const StLttngStream *stream,
			 StContents *contents, GError **error)
{
	StLttngCursor *cursor = st_lttng_cursor_new(recording, stream, NULL);
	const StLttngItem *item = st_lttng_cursor_borrow_item(cursor);
	bool ok = true;
	while (item->kind != ST_LTTNG_STREAM_END && (ok = st_lttng_cursor_advance(cursor, error))) {
		contents->n_events += item->kind == ST_LTTNG_EVENT;
		if (item->kind != ST_LTTNG_LOST_EVENTS)
			continue;
		/* A count may be near 2^64 and stand for a negative one: the sum is right. */
		contents->n_lost_events += item->count;
		contents->n_uncounted_losses += !item->count;
	}
	st_lttng_cursor_free(cursor);
	return ok;
}

static bool find_call(const StRecord *record, void *contents)
{
	bool is_call = record->kind == ST_RECORD_ENTRY || record->kind == ST_RECORD_EXIT;
	((StContents *)contents)->n_function_events += is_call;
	return !is_call;
}

static bool count_events(const char *const *traces, StContents *contents, GError **error)
{
	g_autoptr(StLttngRecording) recording = st_lttng_recording_open(traces, error);
	for (size_t i = 0; recording && i < recording->streams->len; i++)
		if (!count_stream(recording, recording->streams->pdata[i], contents, error))
			return false;
	return recording;
}

bool st_lttng_count(const char *directory, const StSalvageResult *found, StContents *contents,
		    GError **error)
{
	g_autoptr(GStrvBuilder) paths = g_strv_builder_new();
	for (size_t i = 0; i < found->traces->len; i++) {
		g_autofree char *path = g_build_filename(directory, found->traces->pdata[i], NULL);
		g_strv_builder_add(paths, path);
		if (!contents->n_function_events && !st_read_back(path, find_call, contents, error))
			return false;
	}
	g_auto(GStrv) traces = g_strv_builder_end(paths);
	if (found->bytes <= MAX_COUNTED_BYTES && !found->has_other_traces)
		return !*traces || count_events((const char *const *)traces, contents, error);
	contents->uncounted_bytes += found->bytes;
	contents->n_lost_events += found->n_discarded;
	contents->is_loss_unknown |= found->has_other_traces;
	return true;
}
