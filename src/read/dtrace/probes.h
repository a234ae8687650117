/* Turns the firings of DTrace's probes into records, whatever layout they were read from. */
#pragma once

#include "read/reader.h"

#define ST_DTRACE_MAX_FIELDS 16

typedef enum {
	ST_DTRACE_MARK,
	ST_DTRACE_ENTRY,
	ST_DTRACE_RETURN,
	ST_DTRACE_CLAUSE, /* One more clause on an entry or a return. */
} StDtraceKind;

/* A missing number is -1, and missing text NULL. */
typedef struct {
	StDtraceKind kind;
	bool has_bare_arrow; /* ">" or "<". Some scripts print the first alone, for a mark. */
	bool is_static;	     /* See st_dtrace_is_static(). */
	int64_t time_ns, delta_ns, cpu, pid, tid;
	const char *provider, *module, *function, *name;
	const char *file, *line, *command;
	const char *output; /* Of the actions. */
	size_t n_fields;
	StArg fields[ST_DTRACE_MAX_FIELDS + 3]; /* Columns that mean nothing to us. */
} StDtraceProbe;

void st_dtrace_probe_init(StDtraceProbe *probe);
/* "entry", and "function-entry" too, as `dtrace -F` has it. */
StDtraceKind st_dtrace_kind_of(const char *name);

/*
 * Whether it is a static probe, such as an interpreter's function-entry. Its `function` is then
 * only the C function that holds the probe, which may differ for an entry and its return.
 */
bool st_dtrace_is_static(const StDtraceProbe *probe);

typedef struct StDtraceProbes StDtraceProbes;

/* The first record decides the time unit of `reader`. */
StDtraceProbes *st_dtrace_probes_new(StReader *reader, const char *input_name, StNotes *notes);
void st_dtrace_probes_free(StDtraceProbes *probes);

void st_dtrace_probes_put(StDtraceProbes *probes, StDtraceProbe *probe, StCollector *collector);
/* A stack that the last probe printed; or with a `count`, one of an aggregation. */
void st_dtrace_probes_put_stack(StDtraceProbes *probes, const GArray *frames, uint64_t count,
				StCollector *collector);
/* "5 drops on CPU 1" and its kin. Returns false for any other message. */
bool st_dtrace_probes_drop(StDtraceProbes *probes, const char *message);
/* Whether nearly every call is on a CPU of its own, as when a time was taken for the CPU. */
bool st_dtrace_probes_are_scattered(const StDtraceProbes *probes);
/* Returns the latest time of any record. */
int64_t st_dtrace_probes_finish(StDtraceProbes *probes, StCollector *collector);
