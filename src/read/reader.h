/* A reader turns one input of one format into records. It knows nothing of Babeltrace. */
#pragma once

#include "base/input.h"
#include "base/notes.h"
#include "base/params.h"
#include "model/batch.h"
#include "model/feed.h"

/* The first member of each reader's own structure. */
typedef struct {
	StTimeUnit time_unit; /* Set before the first record. */
	StInput *stream;      /* If set, `read` is called only once this has something to read. */
	/*
	 * Of StFeedInfo, set when it opens; its records say which they came through. NULL stands
	 * for one feed of a recording of its own.
	 */
	const GArray *feeds;
} StReader;

typedef enum { ST_READ_MORE, ST_READ_END, ST_READ_ERROR } StReadStatus;

typedef struct {
	const char *name;
	const char *description; /* One line. */
	const char *help;	 /* One paragraph. */
	/* Its own tables, if any. `inputs` and `clock-offset` are handled for it. */
	const StParamSpec *params[3];
	/* It is opened once, with the first path, and reads all of `inputs` as one recording. */
	bool takes_all_inputs;

	/*
	 * How sure it is, from 0 to 1, that `path` is its input; CTF readers say 0.75. `head` is
	 * the first 64 KiB of a regular file, followed by a zero byte; NULL for a directory. Every
	 * file under a directory that a user names is offered, so never claim on a hunch. May be
	 * NULL.
	 */
	double (*recognize)(const char *path, const char *head, size_t head_bytes);

	/* `params` and `notes` outlive the reader. A file may be opened several times. */
	StReader *(*open)(const char *path, const StParams *params, StNotes *notes, GError **error);
	/*
	 * Does a small piece of work, such as one line or one packet, and puts the records that
	 * this gives: none, or up to some thousands. It is not called again after END or ERROR.
	 */
	StReadStatus (*read)(StReader *reader, StBatch *batch, GError **error);
	/*
	 * Calls that end before `time_ns` are not wanted. The reader may go on from any later
	 * point up to then, if it still puts the maps and names that it passes, ends the calls that
	 * it left open, and enters those that are open there. May be NULL.
	 */
	void (*skip_to)(StReader *reader, int64_t time_ns);
	void (*free)(StReader *reader);
} StReaderClass;
