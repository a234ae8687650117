/*
 * Reads a console file, line by line: a log, such as dmesg's, whose lines start with a time. A line
 * without a time belongs to the one above it, and takes its time.
 */
#pragma once

#include "base/error.h"

/* syslog's levels: 0 is an emergency, and 7 is debugging. */
#define ST_LEVEL_NONE 8

typedef struct {
	const char *text; /* The whole line, as valid UTF-8 and without colours. */
	bool has_time;	  /* False only for the lines above the file's first time. */
	int64_t time_ns;
	unsigned level;
} StLogLine;

typedef struct StLog StLog;

/* `offset_ns` is added to each time. */
StLog *st_log_open(const char *path, int64_t offset_ns, GError **error);
void st_log_free(StLog *log);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(StLog, st_log_free)

/* The next line that is not blank, until the next call; NULL at the end or after an error. */
const StLogLine *st_log_next(StLog *log);
/* After the end: false for a read error, or if no line had a time. */
bool st_log_check(const StLog *log, GError **error);
