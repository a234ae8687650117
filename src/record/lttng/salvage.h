/*
 * Completes a new LTTng trace from the session's ring buffers.
 *
 * When a thread dies halfway through an event, by a signal or by another thread's exit() or exec(),
 * LTTng never saves that sub-buffer nor any later one of that CPU, and counts no loss. The events
 * are still in the ring. This module holds the rings' files open, and once the daemon has ended it
 * appends what the trace lacks. It also mends what a full disk has cut, and removes the traces of
 * processes that were killed before LTTng had described them.
 */
#pragma once

#include "base/error.h"

typedef struct StSalvage StSalvage;

/* `directory` is the session's --shm-path. */
StSalvage *st_salvage_new(const char *directory);
void st_salvage_free(StSalvage *salvage);

/*
 * Opens the rings that have appeared, and lets go of those that LTTng has emptied and removed. Call
 * it before the daemon ends, and often if each process has its own rings.
 */
void st_salvage_watch(StSalvage *salvage);

/* Whether any ring was seen. With none, st_salvage_finish() can only tell what is missing. */
bool st_salvage_has_rings(const StSalvage *salvage);
/* How many sub-buffers are ready for the daemon to save: those before each ring's first torn one.
 */
uint64_t st_salvage_count_ready(const StSalvage *salvage);

typedef struct {
	size_t n_blocked;    /* Streams whose ring filled up behind a torn event. */
	size_t n_cut;	     /* Streams that still end early. */
	size_t n_stillborn;  /* Traces that were removed since they had no stream. */
	size_t n_unreadable; /* Traces that were removed since their metadata was cut. */
	int64_t origin_ns;   /* Time 0 of the traces' clock, since 1970; 0 if there is no trace. */
	GPtrArray *traces;   /* The directories, from the given one on, that our reader takes. Free
				it. */
	bool has_other_traces;
	uint64_t bytes, n_discarded; /* Before the mending, by the files and their last packets. */
} StSalvageResult;

/* Mends each trace below `directory`. The session was stopped at `stop_ns`, on CLOCK_MONOTONIC. */
StSalvageResult st_salvage_finish(const StSalvage *salvage, const char *directory, int64_t stop_ns,
				  bool is_disk_full);
