/*
 * The open calls of one thread. These are the only ways to change them, and each puts its event,
 * so that the output is balanced and ordered whatever the input does. Private to src/engine.
 */
#pragma once

#include "engine/world.h"

/* Brings the thread to a record's time, never backwards, and returns that time. */
static inline int64_t st_stack_advance(StThread *thread, int64_t time_ns)
{
	return thread->last_ns = CLAMP(time_ns, thread->last_ns, ST_TIME_LIMIT_NS);
}

static inline StOpenCall *st_stack_top(const StThread *thread)
{
	return thread->depth ? &thread->calls[thread->depth - 1] : NULL;
}

/* All of these happen at `thread->last_ns`. They fill in what `event` leaves out. */

/* `event` has the function and `begin`. Returns the new call, or NULL past the depth limit. */
StOpenCall *st_stack_enter(StThread *thread, StEvent *event);
/* `event` has `end`. */
void st_stack_leave(StThread *thread, StEvent *event);
/* Leaves calls until `depth` are open. */
void st_stack_unwind(StThread *thread, uint32_t depth, StHow end);
/* On an empty stack: opens a caller that was running since the last gap. */
StOpenCall *st_stack_enclose(StThread *thread, const StFunction *function);
/* The same, with a start that is already known. */
StOpenCall *st_stack_enclose_since(StThread *thread, const StFunction *function, StHow begin,
				   int64_t start_ns);
/* A mark or a sample. */
void st_stack_put(StThread *thread, StEvent *event);
/* Cuts every open call, then advances to `end_ns` across a gap. `count` 0 is unknown. */
void st_stack_gap(StThread *thread, int64_t end_ns, const char *reason, uint64_t count);

/* Gives `event` a record's arguments, as valid UTF-8, until the next record. */
void st_stack_attach_args(StEngine *engine, StEvent *event, const StArg *args, size_t count);
const char *st_stack_valid_text(StEngine *engine, const char *text);
