/*
 * Splits the time of each call of one track into running, blocked and pre-empted.
 *
 * The clock counts the time in each of the three states, and a call takes the difference between
 * its exit and its entry. So time in an unknown state shows as a sum that falls short.
 */
#pragma once

#include "model/event.h"

/* By StState. The first is not used. */
typedef struct {
	int64_t ns[ST_STATES];
} StStateTimes;

typedef struct {
	StStateTimes total, self;
	bool is_whole; /* The state is known throughout the call. */
} StCallStates;

/* Starts as zeros, and needs no events before the track's first ST_EVENT_STATE. */
typedef struct {
	StState state;
	int64_t since_ns;
	StStateTimes counted; /* Up to `since_ns`. */
	GArray *open;
} StStateClock;

void st_state_clock_clear(StStateClock *clock);
/* Takes any event of the track. The result is that of the call which an ST_EVENT_LEAVE ends. */
StCallStates st_state_clock_put(StStateClock *clock, const StEvent *event);
