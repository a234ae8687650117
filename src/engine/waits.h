/*
 * Follows each thread's state, and finds out who ended each of its waits.
 *
 * The end of a wait often tells most about it: a thread says who held a lock only once it has the
 * lock itself. So while a thread `is_away`, its changes of state are held here, and their events
 * come when it is back. For example, these records of thread 1:
 *
 *	10 wait (mutex)    11 blocked    40 running    42 wake (by thread 2, 5 ago)
 *
 * give, at 42, the events "blocked" at 11 and "running" at 40, woken by thread 2 at 37.
 */
#pragma once

#include "engine/feed.h"

/* Takes an ST_RECORD_STATE, ST_RECORD_WAIT or ST_RECORD_WAKE, or an ST_WAIT_SAMPLE. */
void st_waits_put(StThread *thread, const StFeed *feed, const StRecord *record);
/* Before any other record of a thread that `is_away`. */
void st_waits_see(StThread *thread, const StRecord *record);
/* For each sample of a thread that has `waits`. */
void st_waits_see_sample(StThread *thread, const StEvent *sample);
/* Nothing is known of the thread's state from `time_ns` on. */
void st_waits_forget(StThread *thread, int64_t time_ns);
void st_waits_free(struct StWaitState *waits);
