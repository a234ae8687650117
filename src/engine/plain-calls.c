#include "engine/plain-calls.h"

#include "engine/loss.h"
#include "engine/match.h"
#include "engine/stack.h"

static bool has_own_channel(const StThread *thread, const StFeed *feed, bool is_exit)
{
	const StFeed *owner = thread->function_feeds[is_exit];
	return !feed->info.has_rival_channels ||
	       (owner && owner->info.channel == feed->info.channel);
}

/*
 * Makes the record's thread the feed's calm one, unless loss, a wait or another tracer has a part
 * in the record. Plain records change none of that, so the thread's next ones need not ask again.
 */
G_GNUC_NO_INLINE static bool find_calm_thread(StFeed *feed, const StCompactRecord *record)
{
	StThread *thread =
		st_world_recent_thread(feed->engine, feed->recording, record->pid, record->tid);
	if (!thread || !thread->depth || thread->is_away || thread->is_in_kernel ||
	    thread->fed_ns != thread->last_ns || feed->held_thread || feed->info.is_companion ||
	    st_loss_needs_judging(thread, feed, record->time_ns) ||
	    !has_own_channel(thread, feed, false) || !has_own_channel(thread, feed, true))
		return false;
	st_feed_see_thread(feed, thread);
	thread->cpu = MAX(record->cpu, ST_ID_NONE);
	feed->calm =
		(StCalmThread){feed->engine->plain_round, record->pid, record->tid, record->cpu,
			       st_loss_is_possible(feed), thread};
	return true;
}

static inline bool is_of_calm_thread(const StCalmThread *calm, const StCompactRecord *record,
				     uint64_t round)
{
	return calm->round == round && calm->tid == record->tid && calm->pid == record->pid &&
	       calm->cpu == record->cpu;
}

/* Whether the time neither goes back, nor leaves room for a gap. */
static inline bool follows_closely(const StThread *thread, int64_t time_ns)
{
	return (uint64_t)time_ns - (uint64_t)thread->last_ns <= ST_EXCURSION_NS &&
	       time_ns <= ST_TIME_LIMIT_NS;
}

static inline void arrive(StFeed *feed, StThread *thread, int64_t time_ns)
{
	st_feed_count_record(feed, time_ns);
	thread->fed_ns = thread->last_ns = time_ns;
}

/* `event` serves for one record after another, and only its head and its arguments are ever set. */
static inline void start_event(StFeed *feed, const StCompactRecord *record, StEvent *event)
{
	memset(event, 0, offsetof(StEvent, frames));
	if (G_UNLIKELY(record->n_args))
		st_stack_attach_args(feed->engine, event, record->args, record->n_args);
}

static inline bool put_entry(StFeed *feed, StThread *thread, const StCompactRecord *record,
			     StEvent *event)
{
	if (st_batch_call_site(record) || !record->address || thread->depth == thread->capacity)
		return false;
	const StFunction *function =
		st_space_named_function(thread->process->space, record->address);
	if (!function)
		return false;
	start_event(feed, record, event);
	if (G_UNLIKELY(record->hook_site))
		st_match_place(thread, record->hook_site, event);
	event->function = function;
	arrive(feed, thread, record->time_ns);
	StOpenCall *call = st_stack_enter(thread, event);
	call->address = record->address;
	call->frame_address = record->frame_address;
	call->hook_site = record->hook_site;
	return true;
}

/* The outermost call's exit is left to match.c, which knows what follows from it. */
static inline bool put_exit(StFeed *feed, StThread *thread, const StCompactRecord *record,
			    StEvent *event)
{
	if (thread->depth <= 1 || feed->calm.doubts_exits)
		return false;
	const StOpenCall *top = st_stack_top(thread);
	if (top->n_ended_early ||
	    !st_match_is_exit_of(top, record->address, st_batch_call_site(record),
				 record->frame_address))
		return false;
	arrive(feed, thread, record->time_ns);
	start_event(feed, record, event);
	st_stack_leave(thread, event);
	return true;
}

__attribute__((flatten, noinline)) const StCompactRecord *
st_plain_calls_put(StFeed *const *feeds, const StCompactRecord *record, const StCompactRecord *end)
{
	uint64_t round = ++feeds[record->feed]->engine->plain_round;
	StEvent event = {0};
	for (; record < end; record++) {
		/* Another thread's processor may have filled the batch. */
		__builtin_prefetch(record + 16);
		if (record->is_whole || record->kind == ST_RECORD_BRANCH || record->how != ST_SEEN)
			break;
		StFeed *feed = feeds[record->feed];
		if (G_UNLIKELY(!is_of_calm_thread(&feed->calm, record, round)) &&
		    !find_calm_thread(feed, record))
			break;
		StThread *thread = feed->calm.thread;
		if (!follows_closely(thread, record->time_ns) ||
		    !(record->kind == ST_RECORD_ENTRY ? put_entry(feed, thread, record, &event)
						      : put_exit(feed, thread, record, &event)))
			break;
	}
	return record;
}
