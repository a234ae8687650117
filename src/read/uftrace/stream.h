/* The files of a uftrace directory that hold timed records. They are merged by time. */
#pragma once

#include "base/notes.h"
#include "read/uftrace/cursor.h"
#include "read/uftrace/history.h"
#include "read/uftrace/values.h"

#define ST_UFTRACE_CUT_NOTE "%s ends inside a record; was the recording interrupted?"

/* What all streams share. */
typedef struct {
	StUftraceInfo info;
	StNotes *notes;
	StUftraceHistory *history;
	bool is_qemu;
	bool has_notes; /* Our own sink wrote it, with events that say which ends were not seen. */
	StUftraceSpecs *specs;
	StUftraceValues values;
	GHashTable *event_names;  /* events.txt, by number. */
	StUftraceTask *last_task; /* Whose record came last. */
	StRecord call; /* Serves every entry and exit: clearing one costs as much as decoding it. */
} StUftraceRecording;

typedef struct StUftraceStream StUftraceStream;

typedef struct {
	/* Finds the next record and sets `time_ns`, or returns false at the end. */
	bool (*next)(StUftraceStream *stream, StUftraceRecording *recording);
	/* Puts that record and consumes it. */
	void (*put)(StUftraceStream *stream, StUftraceRecording *recording, StCollector *collector);
} StUftraceStreamClass;

struct StUftraceStream {
	const StUftraceStreamClass *class;
	StUftraceCursor cursor;
	int64_t time_ns;
	size_t order;	     /* Among streams with the same time. */
	StUftraceTask *task; /* Of a thread's file. */
	StHow next_end;	     /* As our own sink noted it. */
	bool is_sampled;     /* So are all the calls that are open. */
	bool has_overrun;    /* The record being put, or its payload, goes past the file's end. */
};

/* Whether a perf-cpuN.dat file has any context switch. With `--no-sched` it has only other records.
 */
bool st_uftrace_perf_has_switches(const StUftraceStream *stream);

extern const StUftraceStreamClass st_uftrace_thread_stream; /* TID.dat */
extern const StUftraceStreamClass st_uftrace_perf_stream;   /* perf-cpuN.dat */
extern const StUftraceStreamClass st_uftrace_extern_stream; /* extern.dat */
