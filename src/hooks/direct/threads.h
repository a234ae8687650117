/*
 * Finds the lane and the shadow stack that a hook must use, which takes thought when it runs in a
 * signal handler, a coroutine, a forked child, or a guest: a task of vfork() or clone() that shares
 * its thread's variables. A thread that ends leaves its lanes, and their files, to later threads.
 */
#pragma once

#include "hooks/direct/calls.h"

#define ST_NAME_BYTES 16

typedef struct {
	StLane *fast; /* `lane` while the fast path may use it with `calls`, or else st_no_lane. */
	StCalls calls;
	StLane *lane;
	uint32_t generation; /* The process's, or this is all a parent's. */
	int32_t tid;
	bool has_guest;		/* Hooks must ask the kernel who they are ... */
	bool has_lasting_guest; /* ... even after the thread has run again. */
	StLane *guests;
	int destructor_rounds;
	char name[ST_NAME_BYTES];
} StHookThread;

extern ST_HIDDEN _Thread_local StHookThread st_thread;
extern ST_HIDDEN StLane st_no_lane;

/* For a hook at `sp`: a busy lane with its `calls` set, or NULL if the event is not to be written.
 */
StLane *st_thread_take_lane(uintptr_t sp);
void st_thread_give_back(StLane *lane);

/* The thread is about to share its variables with a guest; if `is_lasting`, while it runs itself.
 */
void st_thread_expect_guest(bool is_lasting);
/* A child of clone() calls these round its function: its stack is new, and it has no destructors.
 */
void st_thread_begin_clone(void);
void st_thread_end_clone(void);

/* For process.c: at the start, and locked at the end. */
void st_threads_configure(void);
void st_threads_finish(void);
