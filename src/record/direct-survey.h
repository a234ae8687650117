/*
 * A quick look at a new recording of the direct hooks: how many events it has, and whether a few
 * small functions made the tracing costly. A large one is only sampled, at the start of each
 * packet.
 */
#pragma once

#include "base/error.h"

typedef struct {
	uint64_t n_bytes;
	uint64_t n_events, n_function_events;
	bool is_exact;
	int64_t span_ns; /* The time between its events, summed over the threads. */
	GStrv small; /* Short names of small functions with many calls, the busiest first, ... */
	double small_share; /* ... and their part of the function events. */
} StSurvey;

bool st_survey_take(StSurvey *survey, const char *path, GError **error);
void st_survey_clear(StSurvey *survey);
