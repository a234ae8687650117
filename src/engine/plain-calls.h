/*
 * The quick way through the engine, for the records that large traces are made of: an entry of a
 * known function, or the exit of the innermost call, on a thread to which nothing else is
 * happening. It must do exactly what st_engine_put() does with such a record. Private to
 * src/engine.
 */
#pragma once

#include "engine/feed.h"

/* Takes records for as long as they are plain. Returns the first that is not, or `end`. */
const StCompactRecord *st_plain_calls_put(StFeed *const *feeds, const StCompactRecord *record,
					  const StCompactRecord *end);
