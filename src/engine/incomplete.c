#include "engine/incomplete.h"

#include <inttypes.h>

#include "base/text.h"
#include "engine/feed.h"

/* A packet that ends this soon after its last record was closed by the record that followed. */
#define NEXT_RECORD_NS 20000
/* A tracer that stops closes all its buffers within this time. */
#define LONGEST_STOP_NS ST_SECOND_NS

/*
 * A buffer that always has a packet open ends when tracing does, like its siblings. One that ends
 * sooner was cut short, or was blocked by a thread that died while it wrote.
 */
static bool ends_early(const StFeed *feed)
{
	if (!feed->info.is_always_open || !feed->rest.reason)
		return false;
	int64_t end_ns = feed->rest.start_ns;
	const StThread *thread = feed->last_thread;
	if (thread && thread->feed == feed && thread->depth &&
	    end_ns < thread->fed_ns + NEXT_RECORD_NS)
		return true;
	for (size_t i = 0; i < feed->siblings->len; i++) {
		const StFeed *other = feed->siblings->pdata[i];
		if (other->last_thread && other->last_thread->feed == other &&
		    other->last_thread->fed_ns > end_ns)
			return true;
		if (other->ended_thread_ns > end_ns ||
		    other->packet_end_ns > end_ns + LONGEST_STOP_NS)
			return true;
	}
	return false;
}

static void judge_feed(StRun *run, const StFeed *feed, bool has_ended)
{
	if (feed->lacks_start)
		st_run_add_sentence(&run->incomplete,
				    "the start of the run is missing: a ring buffer overwrote it, "
				    "or its packets are in another snapshot or chunk");
	if (feed->is_damaged)
		st_run_add_sentence(&run->incomplete, "part of the trace is damaged or cut short");
	if (!has_ended || !ends_early(feed))
		return;
	g_autofree char *sentence = g_strdup_printf("the stream of CPU %" PRId64
						    " ends early, so its last events are missing",
						    feed->cpu);
	st_run_add_sentence(&run->incomplete, sentence);
}

/* Whether a buffer that has a feed for each CPU lacks one below this feed's. */
static bool follows_hole(const StFeed *feed)
{
	return feed->info.has_every_cpu && feed->cpu >= feed->siblings->len;
}

static bool lacks_streams(const GPtrArray *feeds)
{
	g_autoptr(GHashTable) counts = g_hash_table_new(NULL, NULL); /* By owner. */
	for (size_t i = 0; i < feeds->len; i++) {
		void *owner = (void *)((const StFeed *)feeds->pdata[i])->info.owner;
		size_t count = GPOINTER_TO_SIZE(g_hash_table_lookup(counts, owner));
		g_hash_table_insert(counts, owner, GSIZE_TO_POINTER(count + 1));
	}
	for (size_t i = 0; i < feeds->len; i++) {
		const StFeed *feed = feeds->pdata[i];
		size_t count = GPOINTER_TO_SIZE(g_hash_table_lookup(counts, feed->info.owner));
		if (count < feed->info.n_streams || follows_hole(feed))
			return true;
	}
	return false;
}

void st_incomplete_finish(StEngine *engine, bool has_ended)
{
	StRun *run = engine->run;
	for (size_t i = 0; i < engine->feeds->len; i++)
		judge_feed(run, engine->feeds->pdata[i], has_ended);
	/* A muxer begins all its streams before the first event, so `end` hides none. */
	if (!run->interrupted && lacks_streams(engine->feeds))
		st_run_add_sentence(&run->incomplete, ST_LOST_STREAM_SENTENCE);
	/* Where packets are lost, no thread may have had a record on both sides. */
	if (engine->tally.lost_packets)
		st_run_add_sentence(&run->incomplete, "whole packets of events were lost");
	if (run->interrupted)
		st_run_add_sentence(&run->incomplete, "the reading was interrupted, so the output "
						      "holds what was read until then");
}
