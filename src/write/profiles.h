/*
 * Gathers a run's traced calls and its samples in two profiles. Which of them a writer shows
 * depends on its parameter `weight`, and on what the trace turns out to hold.
 */
#pragma once

#include "write/profile.h"
#include "write/sample-kinds.h"
#include "write/writer.h"

typedef struct {
	const char *weight;
	StProfile calls, samples;
	StSampleKinds kinds;
	uint64_t n_samples, n_without_period;
	int64_t sampled_ns; /* The time that all samples stand for. */
	bool has_calls, has_states;
} StProfiles;

/* `weight` is "time", "calls", "samples", "running", "waiting" or NULL. `has_counts` is as for
 * st_profile_init(). */
void st_profiles_init(StProfiles *profiles, const char *weight, bool per_thread, bool has_counts);
void st_profiles_clear(StProfiles *profiles);
void st_profiles_put_sample(StProfiles *profiles, const StEvent *sample);

static inline void st_profiles_put(StProfiles *profiles, const StEvent *event)
{
	profiles->has_calls |= event->kind == ST_EVENT_LEAVE;
	profiles->has_states |= event->kind == ST_EVENT_STATE;
	if (G_LIKELY(event->kind != ST_EVENT_SAMPLE))
		st_profile_put(&profiles->calls, event);
	else
		st_profiles_put_sample(profiles, event);
}

/*
 * After the last event: the profile to show, finished. It is NULL if the trace cannot give the
 * weight. The notes say what `output`, such as "the flame graph", leaves out.
 */
const StProfile *st_profiles_choose(StProfiles *profiles, const StRun *run, const char *output,
				    StNotes *notes, GError **error);
