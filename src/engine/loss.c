#include "engine/loss.h"

#include "engine/match.h"
#include "engine/read-ahead.h"

/* No thread changes CPU faster than this. */
#define MIGRATION_NS 1000
/* To stop a tracer and start it again takes longer, and its state dump follows sooner. */
#define SHORTEST_PAUSE_NS 1000000
#define LATEST_DUMP_NS 1000000000

static const char discarded[] = ST_REASON_DISCARDED;
static const char doubted[] = "the tracer may have discarded events";
static const char overwritten[] = "packets were overwritten, or are missing";
static const char ended[] = "a CPU's stream ends early";
static const char damaged[] = "the trace is damaged";
static const char stopped[] = "tracing was stopped";

void st_loss_init(StFeed *feed)
{
	feed->cpu = ST_ID_NONE;
	feed->last_ns = feed->packet_end_ns = feed->ended_thread_ns = -ST_TIME_LIMIT_NS;
	if (feed->info.is_ring_buffer)
		feed->unrecorded = (StLossWindow){-ST_TIME_LIMIT_NS, ST_TIME_LIMIT_NS, overwritten};

	const GPtrArray *feeds = feed->recording->feeds;
	for (size_t i = feeds->len; i-- > 0 && !feed->siblings;) {
		const StFeed *other = feeds->pdata[i];
		if (other->info.owner == feed->info.owner &&
		    other->info.channel == feed->info.channel)
			feed->siblings = g_ptr_array_ref(other->siblings);
	}
	if (!feed->siblings)
		feed->siblings = g_ptr_array_new();
	g_ptr_array_add(feed->siblings, feed);
}

void st_loss_clear(StFeed *feed)
{
	g_ptr_array_unref(feed->siblings);
}

/* If its siblings go on, its file was cut short, or a dead thread blocked its buffer. */
static void end_feed(StFeed *feed)
{
	st_loss_release_exit(feed);
	if (feed->info.is_ring_buffer && feed->has_packets)
		feed->rest = (StLossWindow){MAX(feed->packet_end_ns, feed->last_ns),
					    ST_TIME_LIMIT_NS, ended};
}

static void add_window(StFeed *feed, int64_t start_ns, int64_t end_ns, const char *reason)
{
	feed->loss = (StLossWindow){start_ns, end_ns, reason};
	feed->epoch++;
}

static void count_lost(StFeed *feed, int64_t count)
{
	feed->lost = (int64_t)((uint64_t)feed->lost + count);
	feed->unclaimed = (int64_t)((uint64_t)feed->unclaimed + count);
}

static void lose_events_in_next_packet(StFeed *feed, uint64_t count, int64_t start_ns,
				       int64_t end_ns)
{
	/* A tracer gives no count only before its first packet. Later, that means a damaged file.
	 */
	if (!count && feed->has_packets) {
		feed->is_damaged = true;
		add_window(feed, start_ns, end_ns, damaged);
		return;
	}

	/*
	 * The count falls when a pre-empted writer stores an old one. That packet's own losses are
	 * then unknown, and the next packet's count is too high by the same amount.
	 */
	uint64_t made_good = (int64_t)count < 0 ? count : MIN(count, feed->uncounted);
	feed->uncounted -= made_good;
	feed->packet_lost = (int64_t)(count - made_good);
	feed->packet_is_lossy = true;
	feed->epoch++;
}

static void begin_packet(StFeed *feed, int64_t time_ns, int64_t cpu)
{
	bool was_flushed = feed->packet_end_ns > feed->last_ns;
	/* A packet that the next follows at once was full, and not merely flushed. */
	if (feed->may_have_dropped && time_ns == feed->packet_end_ns &&
	    (feed->packet_is_lossy || feed->lost)) {
		feed->held_thread = NULL;
		add_window(feed, feed->last_ns, time_ns, doubted);
	}
	st_loss_release_exit(feed);
	feed->may_have_dropped = false;
	feed->opener = NULL;
	feed->awaits_opener = true;
	feed->epoch++;

	if (!feed->has_packets) {
		feed->unrecorded.end_ns = time_ns;
	} else if (feed->packet_is_lossy && time_ns > feed->packet_end_ns) {
		/* The last packet was exactly full, so this one counts what was dropped after it.
		 */
		add_window(feed, feed->packet_end_ns, time_ns, discarded);
	} else if (was_flushed && time_ns - feed->packet_end_ns >= SHORTEST_PAUSE_NS) {
		feed->pause = (StLossWindow){feed->packet_end_ns, time_ns, stopped};
		feed->epoch++;
	}
	feed->has_packets = true;
	feed->cpu = cpu;
	feed->last_ns = time_ns;
}

static void end_packet(StFeed *feed, int64_t time_ns)
{
	feed->packet_end_ns = time_ns;
	bool has_stalled = st_loss_opener_stalls(feed) && feed->opener != feed->last_thread;
	/* Until a first loss is counted, a stalled writer's old count of 0 looks like a true one.
	 */
	bool is_unsure = feed->is_shared && !feed->lost && time_ns - feed->last_ns > MIGRATION_NS;
	feed->may_have_dropped =
		!feed->packet_is_lossy && time_ns > feed->last_ns && (has_stalled || is_unsure);
	if (!feed->packet_is_lossy) {
		if (!feed->may_have_dropped)
			st_loss_release_exit(feed);
		return;
	}

	/* A full buffer drops events until it can close the packet. */
	if (time_ns > feed->last_ns) {
		feed->held_thread = NULL;
		add_window(feed, feed->last_ns, time_ns, feed->uncounted ? doubted : discarded);
	}
	st_loss_release_exit(feed);
	count_lost(feed, feed->packet_lost);
	feed->packet_is_lossy = false;
}

void st_loss_put(StFeed *feed, const StRecord *record)
{
	int64_t time_ns = st_time_clamp(record->time_ns),
		until_ns = st_time_clamp(record->until_ns);
	switch (record->news) {
	case ST_BUFFER_PACKET_BEGIN:
		begin_packet(feed, time_ns, record->cpu);
		break;
	case ST_BUFFER_PACKET_END:
		end_packet(feed, time_ns);
		break;
	case ST_BUFFER_LOST_EVENTS:
		add_window(feed, time_ns, until_ns, discarded);
		count_lost(feed, (int64_t)record->count);
		break;
	case ST_BUFFER_PACKET_LOST_EVENTS:
		lose_events_in_next_packet(feed, record->count, time_ns, until_ns);
		break;
	case ST_BUFFER_LOST_PACKETS:
		feed->engine->tally.lost_packets += record->count;
		add_window(feed, time_ns, until_ns, overwritten);
		break;
	case ST_BUFFER_END:
		end_feed(feed);
		break;
	}
}

bool st_loss_hold_exit(StThread *thread, StFeed *feed, const StRecord *record)
{
	/* A full packet drops an entry but takes its exit only if the exit is the smaller event. */
	if (record->call_site || record->frame_address || record->n_args ||
	    st_location_is_named(&record->location))
		return false;
	feed->held_thread = thread;
	feed->held_exit = *record;
	return true;
}

void st_loss_release_exit(StFeed *feed)
{
	StThread *thread = g_steal_pointer(&feed->held_thread);
	if (!thread)
		return;
	/* Queries are about the input's current event, which is no longer this exit. */
	StInputQueries *queries = g_steal_pointer(&feed->queries);
	st_match_exit(thread, &feed->held_exit, feed);
	feed->queries = queries;
}

void st_loss_release_thread(StThread *thread)
{
	if (thread->feed && thread->feed->held_thread == thread)
		st_loss_release_exit(thread->feed);
}

static bool overlaps(const StLossWindow *window, int64_t start_ns, int64_t end_ns)
{
	return window->reason && window->end_ns > start_ns && window->start_ns < end_ns;
}

/* Why a feed that the thread was not writing to at `end_ns` may lack its records; or NULL. */
static const char *loss_elsewhere(const StFeed *feed, int64_t start_ns, int64_t end_ns)
{
	if (overlaps(&feed->loss, start_ns, end_ns))
		return feed->loss.reason;
	if (overlaps(&feed->rest, start_ns, end_ns))
		return ended;
	/* The packet is known to end in a loss, and it may be full already. */
	bool may_be_full =
		feed->packet_is_lossy && end_ns - MAX(start_ns, feed->last_ns) > MIGRATION_NS;
	return may_be_full ? discarded : NULL;
}

static void cut(StThread *thread, StFeed *feed, int64_t end_ns, const char *reason)
{
	int64_t count = reason == discarded || reason == doubted ? MAX(feed->unclaimed, 0) : 0;
	feed->unclaimed -= count;
	st_stack_gap(thread, end_ns, reason, count);
}

/* The thread may have gone to a third CPU, lost everything there, and come back. */
static void judge_excursions(StThread *thread, StFeed *feed, int64_t start_ns, int64_t end_ns)
{
	for (size_t i = 0; i < feed->siblings->len; i++) {
		StFeed *other = feed->siblings->pdata[i];
		if (other == feed)
			continue;
		const char *reason = loss_elsewhere(other, start_ns, end_ns);
		if (reason && thread->migrations >= 2) {
			cut(thread, other, end_ns, reason);
			return;
		}
		bool was_unrecorded = other->has_packets
					      ? overlaps(&other->unrecorded, start_ns, end_ns)
					      : other->unrecorded.reason != NULL;
		if (reason)
			thread->suspicion = reason;
		else if (was_unrecorded)
			thread->suspicion = overwritten;
	}
}

static void judge_silence(StThread *thread, StFeed *feed, int64_t start_ns, int64_t end_ns)
{
	StFeed *before = thread->feed;
	const char *reason = before != feed ? loss_elsewhere(before, start_ns, end_ns) : NULL;
	if (reason) {
		cut(thread, before, end_ns, reason);
	} else if (overlaps(&feed->loss, start_ns, end_ns)) {
		cut(thread, feed, end_ns, feed->loss.reason);
	} else if (before->siblings != feed->siblings) {
		return;
	} else if (overlaps(&feed->unrecorded, start_ns, end_ns)) {
		cut(thread, feed, end_ns, overwritten);
	} else if (feed->pause.reason && feed->pause.start_ns >= start_ns &&
		   st_read_ahead_dump(thread, start_ns, end_ns + LATEST_DUMP_NS, feed->queries)) {
		cut(thread, feed, end_ns, stopped);
	} else if (end_ns - start_ns > ST_EXCURSION_NS) {
		judge_excursions(thread, feed, start_ns, end_ns);
	}
}

void st_loss_judge(StThread *thread, StFeed *feed, int64_t time_ns)
{
	/* This record shows that the feed takes records again. */
	feed->loss.end_ns = MIN(feed->loss.end_ns, time_ns);

	if (thread->feed) {
		st_loss_release_thread(thread);
		judge_silence(thread, feed, thread->fed_ns, time_ns);
		thread->migrations += thread->feed != feed && thread->migrations < 2;
	}
	if (feed->awaits_opener) {
		feed->awaits_opener = false;
		feed->opener = thread;
		feed->opened_ns = time_ns;
		/* Only a packet that follows another begins with an event. */
		feed->lacks_start |=
			feed->info.is_always_open && time_ns == feed->unrecorded.end_ns;
	}
	thread->feed = feed;
	thread->loss_epoch = feed->epoch;
}

void st_loss_finish(StEngine *engine)
{
	for (size_t i = 0; i < engine->feeds->len; i++)
		end_packet(engine->feeds->pdata[i], ((StFeed *)engine->feeds->pdata[i])->last_ns);

	for (size_t i = 0; i < engine->threads->len; i++) {
		StThread *thread = engine->threads->pdata[i];
		StFeed *feed = thread->feed;
		if (feed && thread->depth && overlaps(&feed->loss, thread->fed_ns, INT64_MAX))
			cut(thread, feed, MIN(feed->loss.end_ns, engine->now_ns),
			    feed->loss.reason);
	}

	/* Losses that no thread's gap has reported go on the CPU's own track. */
	for (size_t i = 0; i < engine->feeds->len; i++) {
		StFeed *feed = engine->feeds->pdata[i];
		StRecord place = {ST_RECORD(ST_RECORD_GAP, 0, ST_ID_NONE, ST_ID_NONE, feed->cpu)};
		StThread *thread = feed->unclaimed > 0
					   ? st_world_thread(engine, feed->recording, &place, 0)
					   : NULL;
		if (thread)
			cut(thread, feed, MIN(feed->loss.end_ns, engine->now_ns), discarded);
	}
}
