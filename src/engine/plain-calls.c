#include "engine/plain-calls.h"

#include "engine/loss.h"
#include "engine/match.h"
#include "engine/stack.h"

static inline bool has_own_channel(const StThread *thread, const StFeed *feed, bool is_exit)
{
	const StFeed *owner = thread->function_feeds[is_exit];
	return !feed->info.has_rival_channels ||
	       (owner && owner->info.channel == feed->info.channel);
}

/* The record's thread, unless loss, a wait or another tracer has a part in the record. */
static inline StThread *find_calm_thread(StFeed *feed, const StCompactRecord *record)
{
	StThread *thread =
		st_world_recent_thread(feed->engine, feed->recording, record->pid, record->tid);
	bool is_calm = thread && thread->depth > 1 && !thread->is_away && !thread->is_in_kernel &&
		       !feed->held_thread && !feed->info.is_companion &&
		       !st_loss_needs_judging(thread, feed, record->time_ns) &&
		       has_own_channel(thread, feed, record->kind == ST_RECORD_EXIT);
	return is_calm ? thread : NULL;
}

static inline void arrive(StFeed *feed, StThread *thread, const StCompactRecord *record)
{
	st_feed_count_record(feed, record->time_ns);
	st_feed_see_thread(feed, thread);
	thread->fed_ns = record->time_ns;
	thread->cpu = MAX(record->cpu, ST_ID_NONE);
	st_stack_advance(thread, record->time_ns);
}

static inline bool put_entry(StFeed *feed, StThread *thread, const StCompactRecord *record,
			     StEvent *event)
{
	if (record->call_site || !record->address || thread->depth == thread->capacity)
		return false;
	event->function = st_space_named_function(thread->process->space, record->address);
	if (!event->function)
		return false;
	if (record->hook_site)
		st_match_place(thread, record->hook_site, event);
	arrive(feed, thread, record);
	StOpenCall *call = st_stack_enter(thread, event);
	call->address = record->address;
	call->frame_address = record->frame_address;
	call->hook_site = record->hook_site;
	return true;
}

static inline bool put_exit(StFeed *feed, StThread *thread, const StCompactRecord *record,
			    StEvent *event)
{
	const StOpenCall *top = st_stack_top(thread);
	if (st_loss_is_possible(feed) || top->n_ended_early ||
	    !st_match_is_exit_of(top, record->address, record->call_site, record->frame_address))
		return false;
	arrive(feed, thread, record);
	st_stack_leave(thread, event);
	return true;
}

__attribute__((flatten)) const StCompactRecord *
st_plain_calls_put(StFeed *const *feeds, const StCompactRecord *record, const StCompactRecord *end)
{
	StEvent event = {0};
	for (; record < end; record++) {
		if (record->is_whole || record->kind == ST_RECORD_BRANCH ||
		    record->how != ST_SEEN || record->time_ns != st_time_clamp(record->time_ns))
			break;
		StFeed *feed = feeds[record->feed];
		StThread *thread = find_calm_thread(feed, record);
		memset(&event, 0, offsetof(StEvent, args));
		if (!thread ||
		    !(record->kind == ST_RECORD_ENTRY ? put_entry(feed, thread, record, &event)
						      : put_exit(feed, thread, record, &event)))
			break;
	}
	return record;
}
