/* The name that filter.lttng-utils.debug-info gave an event's function, as a last resort. */
#pragma once

#include "glue.h"
#include "symbols/function.h"

/* Holds the strings of the last location. Starts as zeros. */
typedef struct {
	char *name, *binary, *file;
} StDebugInfo;

void st_debug_info_clear(StDebugInfo *info);
/* Returns false if the event has no such name. */
bool st_debug_info_read(StDebugInfo *info, const bt_event *event, StLocation *location);
