/*
 * A guest thread: the calls that it has open, and the stream that its branches are written to.
 *
 * The engine makes the calls that users see. This shadow stack exists so that the plugin can tell
 * an interrupt from a return, write a matched return in few bytes, leave out what the user did not
 * select, and begin each packet with the open calls. A tail call replaces the innermost call.
 */
#pragma once

#include "hooks/qemu/session.h"
#include "model/record.h"

/* A branch instruction that has run. */
typedef struct {
	StBlockFlow flow;
	bool is_direct;
	uint64_t address, next;
	uint64_t function;
} StGuestBranch;

/* Where and when execution arrives. */
typedef struct {
	uint64_t address, time;
	StGuestPlace place;
	const char *name; /* In place of the address: a system call, or unknown user code. */
} StGuestTarget;

/* The block that a CPU is running, which says where it may go next. */
typedef struct {
	const StGuestBlock *block;
	uint64_t shift;	 /* Its real address less its own: QEMU 8 and later share translations. */
	bool has_ended;	 /* Its branch has begun to run. Conditional ones are not watched. */
	bool is_resumed; /* An interrupt or a signal came in between. */
	uint64_t stack_pointer;	     /* What it was set to since the last branch, or 0. */
	StGuestBranch through_thunk; /* It has not reached its target yet. ST_FLOW_ON is none. */
} StGuestEdge;

typedef struct {
	StCallKind kind;
	bool is_selected, is_written, is_tail_called, is_in_stub;
	bool is_hidden; /* User code without an image: its branches are not recorded. */
	uint64_t from, return_address; /* Both are 0 for the outermost call. */
	uint64_t entry;
	const char *name;
	uint64_t function, caller; /* As in StGuestPlace. */
	uint64_t stack_pointer;	   /* The caller's; 0 is unknown. */

	uint64_t start;
	/* With --min-duration: the stream before the call was written, or NULL. */
	uint8_t *stream_at;
	uint64_t stream_last, stream_events;
	uint32_t stream_epoch;

	StGuestEdge interrupted; /* Only if `kind` is not ST_CALL_FUNCTION. */
} StGuestCall;

/* A stack, with its calls while no thread is on it. */
typedef struct {
	uint64_t id; /* A coroutine's first stack pointer; 0 for a thread's own stack. */
	StGuestCall *calls;
	uint32_t depth, capacity;
	/* The stream and its epoch when the stack was left. In that one, readers know the calls. */
	int32_t tid;
	uint32_t epoch;
} StGuestStack;

typedef struct {
	StCtfStream stream;
	StGuestCall *calls; /* Outermost first. */
	uint32_t depth, capacity;
	StGuestStack own, *coroutine; /* The second is NULL while it is on its own. */
	bool has_coroutine_returned;
	int32_t tid;
	StEmulationCounts *counts;
} StGuestThread;

/* Starts a zeroed thread, or one that has ended. */
void st_guest_thread_start(StGuestThread *thread, int32_t tid, uint64_t time);
/* In a forked child: goes on with the same calls, in a stream of its own. */
void st_guest_thread_restart(StGuestThread *thread, int32_t tid, uint64_t time);
/* The calls that are open never return. */
void st_guest_thread_end(StGuestThread *thread, uint64_t time);
void st_guest_thread_clear(StGuestThread *thread);

static inline StGuestCall *st_guest_thread_top(const StGuestThread *thread)
{
	return &thread->calls[thread->depth - 1];
}

/* The thread goes on with the calls of `stack`, which is a coroutine's or its own. */
void st_guest_thread_switch(StGuestThread *thread, StGuestStack *stack, uint64_t time);

/* Opens a call. `branch` is all zeroes for the outermost one. */
StGuestCall *st_guest_thread_enter(StGuestThread *thread, StCallKind kind,
				   const StGuestBranch *branch, const StGuestTarget *to);
/* Opens a call whose entry was not seen. With `tells`, the engine learns of it here. */
void st_guest_thread_infer(StGuestThread *thread, const StGuestTarget *to, bool tells);
/* Goes on in another function, or in another part of this one. */
void st_guest_thread_jump(StGuestThread *thread, uint64_t from, const StGuestTarget *to);
/* The innermost call returns. */
void st_guest_thread_leave(StGuestThread *thread, uint64_t time);
/* Calls are left without returning, until `depth` are open. */
void st_guest_thread_unwind(StGuestThread *thread, uint32_t depth, uint64_t time);
/*
 * For a branch that the plugin cannot explain: the engine gets it as it is, and marks what it
 * makes of it. `depth` calls stay open here.
 */
void st_guest_thread_pass_on(StGuestThread *thread, StBranchKind kind, uint64_t from,
			     const StGuestTarget *to, uint32_t depth);
