/* One pass of a reader over one input, a batch at a time: for a source component or the command. */
#pragma once

#include "read/reader.h"

typedef struct {
	const StReaderClass *class;
	const char *path;
	const StParams *params; /* With the tables of st_formats_source_tables(). */
	StNotes *notes;
	StReader *reader;
	bool has_ended;
	GError *error; /* Why it ended, if it failed. Report it after the records before it. */
	int held;      /* The input, for st_overlap_check_open_files(). */
} StReading;

/* Every argument outlives the result. */
StReading *st_reading_open(const StReaderClass *class, const char *path, const StParams *params,
			   GError **error);
/* If it `tells_user`, the reader's notes are printed: after the output, where they are seen. */
void st_reading_close(StReading *reading, bool tells_user);

bool st_reading_can_rewind(const StReading *reading);
/* The feeds that its records name. The result refers to the reader. */
GArray *st_reading_list_feeds(const StReading *reading);

/*
 * Adds records to `batch` until it is full, the input ends, or a pipe has nothing to read. It waits
 * a moment for a pipe only while the batch is empty. Once the user `has_interrupted`, a pipe that
 * stays silent counts as closed, so that the reader puts the records that it holds back. Returns
 * false if it waited in vain.
 */
bool st_reading_fill(StReading *reading, StBatch *batch, bool has_interrupted);
