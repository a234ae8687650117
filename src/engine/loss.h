/*
 * Which threads a ring buffer's losses affect, and when. docs/recovery.md gives the reasoning.
 *
 * A buffer counts its losses for a CPU, not for a thread. So each thread is judged at its next
 * record: has a buffer that it used dropped anything since its last one? If so, it gets a gap.
 */
#pragma once

#include "engine/feed.h"

/* No thread goes to another CPU and back faster than this. */
#define ST_EXCURSION_NS 50000

/* Before the feed joins its recording's list. */
void st_loss_init(StFeed *feed);
void st_loss_clear(StFeed *feed);
/* Takes an ST_RECORD_BUFFER. */
void st_loss_put(StFeed *feed, const StRecord *record);
/* The slow part of st_loss_check(). */
void st_loss_judge(StThread *thread, StFeed *feed, int64_t time_ns);

/* Whether a gap may lie between the thread's last record and one at `time_ns`. */
static inline bool st_loss_needs_judging(const StThread *thread, const StFeed *feed,
					 int64_t time_ns)
{
	return thread->feed != feed || thread->loss_epoch != feed->epoch ||
	       time_ns > thread->fed_ns + ST_EXCURSION_NS;
}

/* Before each of the thread's records: puts a gap if one lies since the last. */
static inline void st_loss_check(StThread *thread, StFeed *feed, int64_t time_ns)
{
	if (G_UNLIKELY(st_loss_needs_judging(thread, feed, time_ns)))
		st_loss_judge(thread, feed, time_ns);
	thread->fed_ns = time_ns;
}

/* Whether the thread that opened the packet has written nothing since. See StFeed. */
static inline bool st_loss_opener_stalls(StFeed *feed)
{
	if (G_UNLIKELY(feed->opener) && feed->opener->fed_ns != feed->opened_ns)
		feed->opener = NULL;
	return feed->opener != NULL;
}

/* Whether the current packet may end in a loss. Until there has been one, no exit is delayed. */
static inline bool st_loss_is_possible(StFeed *feed)
{
	return feed->packet_is_lossy || (feed->lost && st_loss_opener_stalls(feed));
}

/* Returns true if it keeps this exit until the feed shows that it can be trusted. */
bool st_loss_hold_exit(StThread *thread, StFeed *feed, const StRecord *record);
void st_loss_release_exit(StFeed *feed);
/* Before anything else happens to a thread: releases its exit, if one is held. */
void st_loss_release_thread(StThread *thread);

/* Puts the gaps that no later record revealed. */
void st_loss_finish(StEngine *engine);
