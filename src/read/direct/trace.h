/* A folder that the stream writer made (hooks/ctf/layout.h): its metadata, and its streams' files.
 */
#pragma once

#include "hooks/ctf/layout.h"
#include "model/schema.h"
#include "read/direct/arguments.h"

typedef struct {
	char *path;
	uint32_t stream;
	uint64_t begin; /* Of its first packet. */
} StDirectFile;

/* How to read one class of event: each field's row in the schema, or NULL if it has none. */
typedef struct {
	StRecord blank;
	const StField *fields[ST_CTF_MAX_FIELDS];
} StDirectClass;

typedef struct {
	uint64_t frequency;
	int64_t origin_ns;
	StTimeUnit time_unit;
	char *recording; /* Or NULL. */
	bool is_companion;
	size_t n_streams; /* As `record` counted them; 0 if it did not. */
	GArray *files;	  /* Of StDirectFile, by stream and then by time. */
	StDirectClass classes[ST_CTF_EVENTS];
	StCallClasses *call_classes;
} StDirectTrace;

/* Whether the folder has the writer's metadata, with nothing in it that this release lacks. */
bool st_direct_trace_is_readable(const char *path);
StDirectTrace *st_direct_trace_open(const char *path, GError **error);
void st_direct_trace_free(StDirectTrace *trace);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(StDirectTrace, st_direct_trace_free)
/* Those that have a file that is not empty. */
size_t st_direct_trace_count_streams(const StDirectTrace *trace);

/* The arithmetic is Babeltrace's, so that a trace has the same times behind ctf.fs. */
static inline int64_t st_direct_trace_ns(const StDirectTrace *trace, uint64_t ticks)
{
	/* The limit keeps every conversion defined. */
	int64_t ns = (int64_t)MIN(ticks, ST_TIME_LIMIT_NS / 2);
	if (trace->frequency != 1000000000) {
		double scaled = 1e9 * (double)ns / (double)(int64_t)trace->frequency;
		ns = (int64_t)MIN(scaled, (double)ST_TIME_LIMIT_NS);
	}
	return trace->origin_ns + ns;
}
