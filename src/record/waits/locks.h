/* The reading end of the queue (hooks/waits/queue.h) in which the program tells of its waits. */
#pragma once

#include "base/error.h"
#include "hooks/ctf/stream.h"

typedef struct StLocks StLocks;

/* Makes the queue's file. */
StLocks *st_locks_new(const char *path, bool takes_stacks, GError **error);
void st_locks_free(StLocks *locks);

/*
 * Writes the messages that have come as `stacktrace:wait` and `stacktrace:wake` events, in order.
 * Unless `is_last`, the newest wait for the next call.
 */
void st_locks_drain(StLocks *locks, StCtfStream *stream, const StCtfMoment *now, bool is_last);
/* How many found the queue full. */
uint64_t st_locks_count_lost(const StLocks *locks);
