/*
 * A feed is one stream of records in time order: a file, or one CPU's ring buffer. This is what a
 * reader tells the engine about each of its feeds, before their first record.
 */
#pragma once

#include "model/record.h"

/* For a trace that has fewer streams than it once had. */
#define ST_LOST_STREAM_SENTENCE \
	"a stream file is missing or empty, and with it the events of a CPU or of some threads"

/* What to tell the user about the faults of one tracer. Each is a clause, and none is NULL. */
typedef struct {
	const char *no_calls;	   /* How to record function events. */
	const char *no_binaries;   /* How to record which binaries a process has. */
	const char *mixed_threads; /* Why the records of two threads may have one id. */
	const char *exact_jumps;   /* How to record stacks that are exact across jumps. */
	/* How to lose none of this many events in one buffer. Free the result. */
	char *(*larger_buffers)(uint64_t n_events);
} StAdvice;

typedef struct {
	/* Feeds with the same `recording` share process and thread ids. NULL is the input's own. */
	const char *recording;
	/*
	 * It tells more of the threads of another recording, as a kernel's trace does. It shares
	 * the ids of the first recording that is no companion, and may leave a thread's pid out.
	 */
	bool is_companion;
	StTimeUnit time_unit;
	bool holds_calls; /* Its records are the engine's own events, so it may well have none. */
	/* Feeds with the same `owner` and `channel` are the per-CPU parts of one buffer. */
	const void *owner;
	uint64_t channel;
	bool has_rival_channels; /* Another channel may hold the same events. */
	bool is_ring_buffer; /* Records may be lost before its first packet, and after its last. */
	/* It has a packet open from the start of tracing to the end, with records or without. */
	bool is_always_open;
	bool has_every_cpu; /* Its buffer has a feed for each CPU from 0 on, used or not. */
	size_t n_streams;   /* How many feeds its `owner` is known to have had; 0 is unknown. */
	/*
	 * Set where a compiler's hooks made the entries, and the tracer knows nothing of jumps or
	 * names. The engine then finds the jumps itself, and looks ahead for binaries.
	 */
	const StAdvice *advice;
} StFeedInfo;
