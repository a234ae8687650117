/* Counting what was lost or guessed, for st_engine_summarize(). */
#pragma once

#include "engine/world.h"

void st_summary_init(StTally *tally);
void st_summary_clear(StTally *tally);

void st_summary_count_gap(StEngine *engine, const char *reason, uint64_t lost);
/* After the last gap: adds them all to the run's `incomplete`. */
void st_summary_add_gaps(StEngine *engine);
/* `problem` is NULL for a whole stack. */
void st_summary_count_sample(StEngine *engine, const char *problem, uint64_t weight);
