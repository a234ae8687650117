/*
 * Compact records as messages. A message costs Babeltrace more than a call costs everything else
 * together, so one stacktrace:calls event holds many entries and exits, and one stacktrace:branches
 * event many branches. Each of those is a step. docs/events.md gives the fields.
 */
#pragma once

#include "engine/engine.h"
#include "glue.h"

#define ST_CALLS_EVENT "stacktrace:calls"
#define ST_BRANCHES_EVENT "stacktrace:branches"

/* How many of these records one event can hold, from the first on; 0 if that one is no step. */
size_t st_message_steps_count(const StCompactRecord *records, size_t count);
bt_event_class *st_message_steps_new_class(bt_self_component *self, bt_stream_class *stream_class,
					   bool has_branches);
void st_message_steps_encode(const StCompactRecord *records, size_t count, bt_event *event);

/* The steps that were received. They wait, to be merged by time with all other events. */
typedef struct StMessageSteps StMessageSteps;

StMessageSteps *st_message_steps_new(void);
void st_message_steps_free(StMessageSteps *steps);

/* An event that lacks one of the arrays has no steps. */
void st_message_steps_add(StMessageSteps *steps, StFeed *feed, const bt_event *event,
			  int64_t time_ns);
/* Gives the engine every step up to `time_ns`. Returns whether any are left. */
bool st_message_steps_release(StMessageSteps *steps, int64_t time_ns);
