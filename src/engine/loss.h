/*
 * Which threads a ring buffer's losses affect, and when. docs/recovery.md gives the reasoning.
 * A thread is judged at its next record: has a buffer that it used dropped anything since?
 */
#pragma once

#include "engine/world.h"

typedef struct {
	int64_t start_ns, end_ns;
	const char *reason; /* NULL for no window. */
} StLossWindow;

struct StFeed {
	StEngine *engine;
	StRecording *recording;
	StFeedInfo info;
	StOracle *oracle;
	int64_t cpu;
	int64_t last_ns;
	uint64_t records;
	StThread *last_thread;

	GPtrArray *siblings; /* The feeds of its buffer, itself included. */
	uint64_t epoch;	     /* Rises whenever its losses change. */
	StLossWindow loss;
	StLossWindow unrecorded; /* Before its first packet. */
	StLossWindow pause;	 /* Between two packets: tracing may have been stopped. */
	StLossWindow rest;	 /* After its last packet. */
	bool has_packets;
	int64_t packet_end_ns;
	bool packet_is_lossy;
	int64_t packet_lost;	 /* Counted in this packet. */
	uint64_t uncounted;	 /* By how much the count fell, which the next packet makes good. */
	int64_t lost, unclaimed; /* Events: in all, and those that no gap has reported yet. */

	/* A packet has the count that its last writer to finish had seen. One who stalled is
	 * behind. */
	bool awaits_opener;
	StThread *opener; /* Of this packet, while it may have written nothing since. */
	int64_t opened_ns;
	bool is_shared;	       /* By several threads. */
	bool may_have_dropped; /* The packet that has just ended, though it counted nothing. */

	/* An exit that may have slipped into a full packet after its entry was dropped. */
	StThread *held_thread;
	StRecord held_exit;
};

/* No thread goes to another CPU and back faster than this. */
#define ST_EXCURSION_NS 50000

/* Before the feed joins its recording's list. */
void st_loss_init(StFeed *feed);
void st_loss_clear(StFeed *feed);
void st_loss_judge(StThread *thread, StFeed *feed, int64_t time_ns);

/* Before each of the thread's records: puts a gap if one lies since the last. */
static inline void st_loss_check(StThread *thread, StFeed *feed, int64_t time_ns)
{
	if (G_UNLIKELY(thread->feed != feed || thread->loss_epoch != feed->epoch ||
		       time_ns > thread->fed_ns + ST_EXCURSION_NS))
		st_loss_judge(thread, feed, time_ns);
	thread->fed_ns = time_ns;
}

/* Why a mismatch should be taken for a gap rather than a jump; or NULL. */
const char *st_loss_suspicion(const StThread *thread);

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

/* Puts the gaps that no later record revealed. */
void st_loss_finish(StEngine *engine);
