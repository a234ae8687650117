#include "read/reading.h"

#include <unistd.h>

#include "base/overlap.h"

#define PATIENCE_MS 100
/* After Ctrl-C, which the writer of a pipe has had too, for it to finish. */
#define LAST_PATIENCE_MS 1000
/* So that the caller sees Ctrl-C even where a long stretch of the input gives no record. */
#define MAX_READS 1024

StReading *st_reading_open(const StReaderClass *class, const char *path, const StParams *params,
			   GError **error)
{
	StReading *reading = g_new(StReading, 1);
	*reading = (StReading){class, path, params, st_notes_new(), .held = st_overlap_hold(path)};
	reading->reader = class->open(path, params, reading->notes, error);
	if (reading->reader)
		return reading;
	st_reading_close(reading, false);
	return NULL;
}

void st_reading_close(StReading *reading, bool tells_user)
{
	/* Freeing a reader adds some notes. */
	g_clear_pointer(&reading->reader, reading->class->free);
	if (tells_user)
		st_notes_print(reading->notes);
	st_notes_free(reading->notes);
	if (reading->held >= 0)
		close(reading->held);
	g_clear_error(&reading->error);
	g_free(reading);
}

bool st_reading_can_rewind(const StReading *reading)
{
	return !g_str_equal(reading->path, "-") &&
	       g_file_test(reading->path, G_FILE_TEST_IS_REGULAR | G_FILE_TEST_IS_DIR);
}

GArray *st_reading_list_feeds(const StReading *reading)
{
	const StReader *reader = reading->reader;
	GArray *feeds = reader->feeds
				? g_array_copy((GArray *)reader->feeds)
				: g_array_set_size(g_array_new(FALSE, TRUE, sizeof(StFeedInfo)), 1);
	for (size_t i = 0; i < feeds->len; i++)
		g_array_index(feeds, StFeedInfo, i).time_unit = reader->time_unit;
	return feeds;
}

static bool wait_for(StInput *stream, bool has_records, bool has_interrupted)
{
	if (st_input_wait(stream, has_records ? 0 : PATIENCE_MS))
		return true;
	if (has_records || !has_interrupted)
		return false;
	if (!st_input_wait(stream, LAST_PATIENCE_MS))
		st_input_stop(stream);
	return true;
}

bool st_reading_fill(StReading *reading, StBatch *batch, bool has_interrupted)
{
	StReader *reader = reading->reader;
	size_t first = batch->count;
	bool is_ready = true;
	for (int i = 0; i < MAX_READS && !reading->has_ended && !st_batch_is_full(batch); i++) {
		is_ready =
			!reader->stream || wait_for(reader->stream, batch->count, has_interrupted);
		if (!is_ready)
			break;
		reading->has_ended =
			reading->class->read(reader, batch, &reading->error) != ST_READ_MORE;
	}
	st_batch_shift(batch, first, st_params_int(reading->params, "clock-offset"));
	return is_ready || batch->count;
}
