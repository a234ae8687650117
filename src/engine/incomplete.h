/* The one place that decides what a recording lacks: StRun's `incomplete`. */
#pragma once

#include "engine/world.h"

/* Adds what the feeds show to what their records have said. `has_ended`: they were read whole. */
void st_incomplete_finish(StEngine *engine, bool has_ended);
