/*
 * Matches exits with entries. That is a plain pop until a jump skips some exits, or the trace lacks
 * some entries. still-open.h finds the first case; the second makes a caller that is learnt late.
 */
#pragma once

#include "engine/feed.h"
#include "engine/stack.h"

/* These advance the thread to the record's time. */
void st_match_entry(StThread *thread, const StRecord *record, const StFeed *feed);
void st_match_exit(StThread *thread, const StRecord *record, const StFeed *feed);
void st_match_jump(StThread *thread, const StRecord *record);
/*
 * A companion's entry or exit, such as a system call's. These calls nest inside the thread's own,
 * and never enclose or end one of those.
 */
void st_match_companion(StThread *thread, const StRecord *record);
/*
 * The thread's own code runs, so the exits of its companion's calls are lost; unless the tracer
 * took its record's time inside a system call.
 */
void st_match_leave_kernel(StThread *thread);

/* Gives `event` the source line of `return_address`, if that lies in the innermost call. */
void st_match_place(StThread *thread, uint64_t return_address, StEvent *event);

/* A jump landed in the call that leaves `depth` open, or in an outer call of the same function. */
void st_match_doubt_recursion(StThread *thread, uint32_t depth);

/* Whether an exit with these fields of StRecord ends `call`. One with no address ends any. */
static inline bool st_match_is_exit_of(const StOpenCall *call, uint64_t address, uint64_t call_site,
				       uint64_t frame_address)
{
	return !address || (call->address == address && call->frame_address == frame_address &&
			    (!call_site || call->call_site == call_site));
}
