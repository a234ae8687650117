/*
 * The file through which the program's threads tell `record` about their waits. `record` makes it
 * and empties it; every process of the program maps it. A writer never waits: when the queue is
 * full, it counts a loss.
 */
#pragma once

#include <stdatomic.h>
#include <stdbool.h>
#include <stdint.h>

/* Holds the file's path. */
#define ST_WAIT_QUEUE_VARIABLE "BT2_STACKTRACE_WAITS"
#define ST_WAIT_QUEUE_LENGTH (1 << 16)
#define ST_WAIT_STACKS_LENGTH (1 << 19)
#define ST_WAIT_MAX_FRAMES 127

typedef enum {
	ST_WAIT_MUTEX,
	ST_WAIT_RWLOCK,
	ST_WAIT_CONDITION,
	ST_WAIT_JOIN,
	ST_WAIT_SEMAPHORE,
	ST_WAIT_OTHER, /* A call such as read(), of which only the stack is told. */
} StWaitCause;

typedef struct {
	int64_t time_ns;     /* On CLOCK_MONOTONIC. */
	int64_t released_ns; /* When the waker let go. */
	uint64_t object;
	int32_t pid, tid;
	int32_t waker_tid; /* In the same process; 0 if it is unknown. */
	uint8_t cause;
	uint8_t is_over; /* The wait has ended; otherwise it begins. */
	/* The stack of a wait that begins, if it has any frames. */
	uint8_t n_frames, is_whole;
	uint64_t first_frame;
} StWaitMessage;

typedef struct {
	_Atomic uint64_t ready; /* The message's number plus 1, once it is written. */
	StWaitMessage message;
} StWaitQueueEntry;

typedef struct {
	_Atomic uint64_t head; /* The number that the next message gets. */
	_Atomic uint64_t tail; /* The entries of lower numbers are free again. */
	_Atomic uint64_t n_lost;
	StWaitQueueEntry entries[ST_WAIT_QUEUE_LENGTH];
} StWaitQueue;

/* Where stacks are wanted, this follows the queue in the file. New frames overwrite the oldest. */
typedef struct {
	_Atomic uint64_t head;
	uint64_t frames[ST_WAIT_STACKS_LENGTH]; /* Each stack has its innermost first. */
} StWaitStacks;
