/* What the engine keeps of each feed. loss.c works with most of it. Private to src/engine. */
#pragma once

#include "engine/world.h"

#define ST_REASON_DISCARDED "the tracer discarded events"

/* A time in which a feed may lack records. */
typedef struct {
	int64_t start_ns, end_ns;
	const char *reason; /* NULL for no window. */
} StLossWindow;

/* A feed's latest thread, where plain-calls.c has found that nothing special is happening to it. */
typedef struct {
	uint64_t round; /* It holds only while this is the engine's `plain_round`. */
	int32_t pid, tid, cpu;
	bool doubts_exits;
	StThread *thread;
} StCalmThread;

struct StFeed {
	StEngine *engine;
	StRecording *recording;
	StFeedInfo info;
	StInputQueries *queries; /* Or NULL. */
	int64_t cpu;
	int64_t last_ns;
	uint64_t records;
	StThread *last_thread;
	StCalmThread calm;
	int64_t ended_thread_ns; /* The latest record of its threads that have ended. */

	GPtrArray *siblings; /* The feeds of its buffer, itself included. */
	uint64_t epoch;	     /* Rises whenever its losses change. */
	StLossWindow loss;
	StLossWindow unrecorded; /* Before its first packet. */
	StLossWindow pause;	 /* Between two packets: tracing may have been stopped. */
	StLossWindow rest;	 /* After its last packet. */
	bool has_packets;
	bool lacks_start, is_damaged;
	int64_t packet_end_ns;
	bool packet_is_lossy;
	int64_t packet_lost;	 /* Counted in this packet. */
	uint64_t uncounted;	 /* By how much the count fell, which the next packet makes good. */
	int64_t lost, unclaimed; /* Events: in all, and those that no gap has reported yet. */

	/*
	 * A packet's count of lost events is the one that its last writer to finish had seen. If
	 * the thread that opened the packet was pre-empted, it finishes last, with an old count.
	 */
	bool awaits_opener;
	StThread *opener; /* Of this packet, while it may have written nothing since. */
	int64_t opened_ns;
	bool is_shared;	       /* By several threads. */
	bool may_have_dropped; /* The packet that has just ended, though it counted nothing. */

	/* An exit that may have slipped into a full packet after its entry was dropped. */
	StThread *held_thread;
	StRecord held_exit;
};

static inline void st_feed_count_record(StFeed *feed, int64_t time_ns)
{
	feed->engine->now_ns = feed->last_ns = time_ns;
	feed->records++;
}

static inline void st_feed_see_thread(StFeed *feed, StThread *thread)
{
	if (G_LIKELY(feed->last_thread == thread))
		return;
	feed->is_shared |= feed->last_thread && feed->last_thread->key.tid != thread->key.tid;
	feed->last_thread = thread;
}
