/* Counts the events of a new LTTng trace, and those that LTTng lost. */
#pragma once

#include "record/lttng/salvage.h"
#include "record/recorder.h"

/*
 * `found` tells of the traces in `directory`. Of the function events only the first is counted,
 * which tells whether there are any. Of a large recording, only the size and the loss are given.
 */
bool st_lttng_count(const char *directory, const StSalvageResult *found, StContents *contents,
		    GError **error);
