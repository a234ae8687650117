/*
 * Which threads of this process are waiting, and for what. A thread that lets go of an object
 * leaves its id with those that wait for it. A waiter reports that id when its wait is over.
 *
 * Nothing here takes a lock, allocates or changes errno, since malloc() itself may be the caller.
 */
#pragma once

#include <stdbool.h>

#include "hooks/waits/queue.h"

typedef struct StWaiter StWaiter;

/* Lives on the waiting thread's stack. */
typedef struct {
	StWaitCause cause;
	uintptr_t object;
	int64_t since_ns;
	StWaiter *waiter; /* NULL if there was no room for it. */
} StWait;

/* Maps the queue. Before that, and without one, the functions below do nothing. */
void st_waiters_connect(void);

bool st_waiters_take_stacks(void);
/* Around a call that may wait, but for no object. The stack begins at the caller of the first. */
void st_wait_enter_call(void);
void st_wait_leave_call(void);

/* `is_reader` is for a thread that wants to share a rwlock, which only a writer keeps waiting. */
StWait st_wait_begin(StWaitCause cause, uintptr_t object, bool is_reader);
/* `was_woken` is false after a timeout, an error or a cancellation. */
void st_wait_end(const StWait *wait, bool was_woken);

typedef enum {
	ST_RELEASE_TO_ALL, /* The last release before a waiter goes on is the one that counts. */
	ST_RELEASE_TO_WRITERS, /* The same, by a reader of a rwlock. */
	ST_SIGNAL_TO_ALL,      /* The first signal that a waiter gets is the one that counts. */
	ST_SIGNAL_TO_ONE,      /* The same, for the thread that has waited longest. */
} StRelease;

/* Call it just before the object is let go. It costs one load if no thread waits. */
void st_waiters_release(uintptr_t object, StRelease how);
