/*
 * One CPU's ring buffer, as LTTng-UST keeps it in a file when a session has a --shm-path. The file
 * begins with a description of its own layout, which is meant for lttng-crash.
 *
 * A ring is a row of sub-buffers, each of which becomes a packet. They are numbered from the start
 * of the session, like the packets' sequence numbers. A thread reserves room for an event, writes
 * it, and commits it; LTTng saves a sub-buffer only when all of it is committed.
 */
#pragma once

#include "base/error.h"

typedef struct StRing StRing;

/* NULL if the file is no ring of a known layout, or is not set up yet. It may then be removed. */
StRing *st_ring_open(const char *path);
void st_ring_free(StRing *ring);

/* The ring holds the sub-buffers from `first` up to, but not including, `end`. */
uint64_t st_ring_first(const StRing *ring);
uint64_t st_ring_end(const StRing *ring);
/* Whether the writers came round to the sub-buffer `number` again, and had to drop events. */
bool st_ring_is_blocked_by(const StRing *ring, uint64_t number);

typedef struct {
	const uint8_t *start;
	size_t size_bytes;
	size_t reserved_bytes;	/* Without the padding at its end. */
	size_t committed_bytes; /* All before this is whole. After it, any event may be torn. */
	bool is_whole;
} StSubBuffer;

/* Returns false if the ring's tables are damaged. */
bool st_ring_borrow(const StRing *ring, uint64_t number, StSubBuffer *part);
