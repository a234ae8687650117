/*
 * The shadow stack: the open calls of one machine stack, as the hooks have seen them.
 *
 * It lets the hooks settle jumps while they record. A call is dead once a hook runs in an outer
 * frame, so every call gets its exit, and an exit needs no fields. It also holds each call's place
 * in the selection, and where its entry lies, to take that back if the call proves short.
 *
 * This header has the steps that the fast path (hooks.h) and the general one (calls.c) share.
 */
#pragma once

#include "hooks/direct/functions.h"
#include "hooks/direct/switch.h"
#include "hooks/direct/values.h"
#include "hooks/frames.h"

/* A frame's flags are its verdict, the bits that it inherits, and these. */
#define ST_FRAME_INHERITED (ST_IS_ROOT | ST_IS_EXCLUDED)
#define ST_FRAME_KEPT 0x100
/* A reader may not know of this call, so its exit names it. */
#define ST_FRAME_UNLISTED 0x200
#define ST_FRAME_HOLDS_SWITCH 0x400

typedef struct {
	uintptr_t function;
	uintptr_t address; /* The machine frame's CFA, which inlined calls share; 0 on a signal
			      stack. */
	uintptr_t call_site, hook_site, sp;
	uint32_t flags;
	uint32_t depth; /* How many calls are kept, up to this one. */

	const StAnswerRow *row; /* Only with ST_FRAME_KEPT and ST_HAS_VALUES. */

	/* Only a call that may be taken back or be a trigger has the rest. */
	uint64_t start;
	uint8_t *entry, *entry_end;
	uint64_t time_before;
	uint32_t epoch;
} StHookFrame;

typedef struct {
	StHookFrame *top;
	StHookFrame *next_top; /* What `top` becomes with the event that is being written. */
	StHookFrame *limit;    /* The last frame that there is room for. */
	StHookFrame *bottom;   /* It stands for no call, and has the highest address. */
	uintptr_t id;	       /* The coroutine's, or 0. */
	const struct StLane *listed_by; /* The stream that last listed these calls, and when. */
	uint32_t listed_epoch;
} StCalls;

/*
 * A stream, and what makes it safe to be interrupted while writing to it. A signal handler that
 * finds its thread's lane busy takes a nested one, and readers merge the two by time.
 */
typedef struct StLane {
	StCtfStream stream;
	/* ST_LANE_IDLE, or the stack pointer of the hook that writes. A fork wipes it to 0. */
	uintptr_t guard;
	uint8_t *next_end; /* What the stream's end becomes with the event that is being written. */
	StCalls *calls;	   /* Those of the hook that writes, ... */
	StCalls *home;	   /* ... and of one on the thread's own stack; NULL in a nested lane. */
	StCalls own;	   /* Of the handlers in a nested lane, or of a guest. */
	int32_t guest_tid;
	uint32_t idle_calls; /* As switch.h counts them. */
	struct StLane *nested, *next;
} StLane;

#define ST_LANE_IDLE 1

/* The first values of StHow, in model/record.h. */
typedef enum { ST_END_SEEN, ST_END_INFERRED, ST_END_UNWOUND, ST_END_TAIL_CALL } StEnd;

#define ST_ENTRY_BYTES 12
#define ST_FENCE() __atomic_signal_fence(__ATOMIC_SEQ_CST)

/* Whether a hook in the machine frame of `top` is of a call inlined in it, with all of it alive. */
static inline bool st_calls_is_inlined(const StHookFrame *top, const StHookCall *call)
{
	if (!call->hook_site || top->call_site != call->call_site)
		return false;
	/* The first hook after a function's start, if it is this near, is in its own prologue. */
	enum { PROLOGUE_BYTES = 64 };
	uintptr_t offset = call->hook_site - call->function;
	bool is_prologue = offset < PROLOGUE_BYTES;
	for (uintptr_t address = top->address; top->address == address; top--) {
		if (top->hook_site == call->hook_site)
			return false;
		is_prologue &= top->hook_site - call->function > offset;
	}
	return !is_prologue;
}

/* Fills the frame above `top`, and decides whether the selection keeps the call. */
static inline StHookFrame *st_calls_prepare(StHookFrame *top, const StHookCall *call,
					    uintptr_t address, unsigned verdict)
{
	unsigned flags = verdict | (top->flags & ST_FRAME_INHERITED);
	uint32_t depth = top->depth;
	if ((flags & (ST_FRAME_INHERITED | ST_IS_HIDDEN)) == ST_IS_ROOT &&
	    depth < st_process.settings.max_depth) {
		flags |= ST_FRAME_KEPT;
		depth++;
	}
	StHookFrame *frame = top + 1;
	frame->function = call->function;
	frame->address = address;
	frame->call_site = call->call_site;
	frame->hook_site = call->hook_site;
	frame->sp = call->sp;
	frame->flags = flags;
	frame->depth = depth;
	return frame;
}

/* For a frame that is kept. Returns NULL if its event has no values. */
static inline const StPlan *st_calls_find_plan(const StHookFrame *frame, StPlanKind kind,
					       const StValues *values)
{
	return values && frame->flags & ST_HAS_VALUES ? st_answer_plan(frame->row, kind) : NULL;
}

/* Whether the selection begins at this frame, and may keep calls beneath it. */
static inline bool st_calls_needs_switch(const StHookFrame *frame)
{
	return !(frame[-1].flags & ST_IS_ROOT) &&
	       (frame->flags & ST_FRAME_INHERITED) == ST_IS_ROOT &&
	       frame->depth < st_process.settings.max_depth;
}

/* For a prepared frame: returns false if the switch must be turned first, on or off. */
static inline bool st_calls_pass_switch(StLane *lane, StHookFrame *frame)
{
	if (__builtin_expect(!st_switch.turn, 1) || frame[-1].flags & ST_IS_ROOT)
		return true;
	if (!st_calls_needs_switch(frame))
		return ++lane->idle_calls < st_switch.patience;
	if (!st_switch_try_hold())
		return false;
	frame->flags |= ST_FRAME_HOLDS_SWITCH;
	lane->idle_calls = 0;
	return true;
}

/* Changes the top with no event. */
static inline void st_calls_move(StCalls *calls, StHookFrame *top)
{
	ST_FENCE();
	calls->next_top = top;
	ST_FENCE();
	calls->top = top;
}

/*
 * Changes the top and the end of the stream as one. If a handler jumps out from the middle of this,
 * the stream's published end tells which top goes with it.
 */
static inline void st_calls_publish(StLane *lane, StCalls *calls, StHookFrame *top, uint8_t *end,
				    uint64_t last)
{
	lane->next_end = end;
	ST_FENCE();
	calls->next_top = top;
	st_ctf_set_end(&lane->stream, end, last);
	calls->top = top;
}

/* Notes where an entry lies that is about to be published. */
static inline void st_calls_note_entry(const StLane *lane, StHookFrame *frame, uint8_t *end,
				       uint64_t time)
{
	frame->start = time;
	frame->entry = lane->stream.at;
	frame->entry_end = end;
	frame->time_before = lane->stream.last;
	frame->epoch = lane->stream.epoch;
}

/* Ends the top call by erasing its entry, if it was short and nothing was written since. */
static inline bool st_calls_take_back(StLane *lane, StCalls *calls, uint64_t time)
{
	StHookFrame *top = calls->top;
	if (time - top->start >= st_process.min_ticks || top->entry_end != lane->stream.at ||
	    top->epoch != lane->stream.epoch || !lane->stream.end)
		return false;
	st_calls_publish(lane, calls, top - 1, top->entry, top->time_before);
	return true;
}

/* Returns false if there is no memory. */
bool st_calls_init(StCalls *calls, uintptr_t id);
/* Makes `calls` hold what `original` does, whose entries are in another stream. */
void st_calls_copy(StCalls *calls, const StCalls *original);
void st_calls_clear(StCalls *calls);

/* The general path. These work on `lane->calls`, in a lane that the caller has made busy. */
void st_calls_enter(StLane *lane, const StHookCall *call, uintptr_t address,
		    const StValues *values);
/* With no function, it ends the innermost call whose frame is at `address`, if there is one. */
void st_calls_leave(StLane *lane, const StHookCall *call, uintptr_t address, StEnd end,
		    const StValues *values);
/* Execution goes on at `site`, with the stack pointer `sp`. */
void st_calls_land(StLane *lane, uintptr_t sp, uintptr_t site, bool is_catch);
/* A lane's `restate`: lists the open calls. */
void st_calls_restate(StCtfStream *stream);
