/* The life of lanes (calls.h). Each keeps its stream's file until the process ends. */
#pragma once

#include "hooks/direct/calls.h"

/* Locked: a spare lane or a new one, or NULL if there is no memory. */
StLane *st_lane_new(void);
/* Locked: makes it and its nested lanes spare. */
void st_lane_retire(StLane *lane);

/* Shielded. `home` is NULL for a nested lane. */
void st_lane_start(StLane *lane, int32_t pid, int32_t tid, StCalls *home);
void st_lane_end_thread(StLane *lane);
/* Shielded: gives back the unused ends of its files, unless a hook is writing to them. */
void st_lane_trim(StLane *lane);

/* The lane for a handler that has interrupted this one, or NULL. */
StLane *st_lane_nest(StLane *lane);
/* Makes a lane idle whose hook will never go on, and ends the calls of the handlers above it. */
void st_lane_recover(StLane *lane);

/*
 * A handler that has interrupted a hook may fork, and the child then goes on with that hook. So
 * the parent lets it keep the busy ones of these lanes, for that one fork. The child disowns them,
 * which returns whether there were any.
 */
void st_lane_bequeath(StLane *lane, bool is_forking);
bool st_lane_disown(StLane *lane);
