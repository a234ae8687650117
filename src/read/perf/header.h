/*
 * What perf.data says of a recording as a whole: its events, build ids, machine and clock. A file
 * has this in its header. A pipe sends it as records, so give every record of perf's own to
 * st_perf_header_update(). The events' attributes also say which fields each of the kernel's
 * records has, and st_perf_header_origin() reads those that all records share.
 */
#pragma once

#include <linux/perf_event.h>

#include "read/perf/aux.h"
#include "read/perf/records.h"

typedef struct {
	struct perf_event_attr attr;
	char *name;
	StAuxEvent shown;
	/* Whether the parameter `events` selects it. The reader sets this at its first sample. */
	enum { ST_PERF_UNSEEN, ST_PERF_WANTED, ST_PERF_UNWANTED } choice;
} StPerfEvent;

typedef struct {
	GPtrArray *events;
	GHashTable *events_by_id;
	GHashTable *build_ids; /* In hex, by path. */
	/* NULL is unknown. */
	char *hostname, *release, *arch, *cpuid;
	StAuxClock clock;
	uint8_t *tracing_data; /* It describes the tracepoints, if there are any. */
	size_t tracing_data_bytes;
	uint64_t data_end;  /* UINT64_MAX where the header does not say. */
	bool is_unfinished; /* perf did not get to complete the file. */
	bool is_directory;
} StPerfHeader;

void st_perf_header_init(StPerfHeader *header);
void st_perf_header_clear(StPerfHeader *header);

/* Leaves `input` at the first record. */
bool st_perf_header_read(StPerfHeader *header, StInput *input, GError **error);
/* Takes in what a record of perf's own says, if anything. */
void st_perf_header_update(StPerfHeader *header, const StPerfRecord *record);

/* After a pipe's ST_PERF_TRACING_DATA record, whose data comes next in `input`. */
void st_perf_header_peek_tracing_data(StPerfHeader *header, const StPerfRecord *record,
				      StInput *input);

/* The event, thread, CPU and time that one of the kernel's records belongs to. */
typedef struct {
	StPerfEvent *event; /* NULL only before the first attribute. */
	int64_t pid, tid, cpu;
	int64_t time_ns; /* 0 is unknown. */
	/* Of a sample. */
	uint64_t ip;
	StBytes rest; /* From its period on. */
} StPerfOrigin;

StPerfOrigin st_perf_header_origin(const StPerfHeader *header, const StPerfRecord *record);

/* A pid, tid or CPU. */
static inline int64_t st_perf_take_id(StBytes *bytes)
{
	int32_t id = (int32_t)st_bytes_u32(bytes);
	return bytes->overrun ? ST_ID_NONE : MAX(id, ST_ID_NONE);
}
