#include "write/profiles.h"

#include <inttypes.h>

static bool asks_for(const StProfiles *profiles, const char *weight)
{
	return !g_strcmp0(profiles->weight, weight);
}

void st_profiles_init(StProfiles *profiles, const char *weight, bool per_thread, bool has_counts)
{
	*profiles = (StProfiles){weight};
	StWeight of_calls = asks_for(profiles, "calls") ? ST_WEIGHT_CALLS : ST_WEIGHT_TIME;
	if (asks_for(profiles, "running"))
		of_calls = ST_WEIGHT_RUNNING;
	else if (asks_for(profiles, "waiting"))
		of_calls = ST_WEIGHT_WAITING;
	bool is_time = asks_for(profiles, "time") || of_calls == ST_WEIGHT_RUNNING;
	st_profile_init(&profiles->calls, of_calls, per_thread, has_counts);
	st_profile_init(&profiles->samples, is_time ? ST_WEIGHT_SAMPLED_TIME : ST_WEIGHT_SAMPLES,
			per_thread, has_counts);
}

void st_profiles_clear(StProfiles *profiles)
{
	st_profile_clear(&profiles->calls);
	st_profile_clear(&profiles->samples);
	st_sample_kinds_clear(&profiles->kinds);
}

G_GNUC_NO_INLINE void st_profiles_put_sample(StProfiles *profiles, const StEvent *sample)
{
	profiles->n_samples += sample->count;
	profiles->n_without_period += sample->period_ns ? 0 : sample->count;
	profiles->sampled_ns = st_sum(profiles->sampled_ns, sample->period_ns);
	st_sample_kinds_add(&profiles->kinds, sample);
	st_profile_put(&profiles->samples, sample);
	if (profiles->calls.weight == ST_WEIGHT_WAITING)
		st_profile_put(&profiles->calls, sample);
}

static bool check_weight(const StProfiles *profiles, const StRun *run, bool has_calls,
			 GError **error)
{
	/* A selection that matches nothing leaves no states either, and has a note of its own. */
	bool needs_states = (asks_for(profiles, "waiting") && (has_calls || profiles->n_samples)) ||
			    (asks_for(profiles, "running") && has_calls);
	if (needs_states && !profiles->has_states)
		return st_fail(error, ST_ERROR_PARAMETER,
			       "the trace does not say when its threads ran, which weight=\"%s\" "
			       "needs; %s",
			       profiles->weight, st_run_advise_on_states(run));
	if (has_calls && !profiles->n_samples && asks_for(profiles, "samples"))
		return st_fail(error, ST_ERROR_PARAMETER,
			       "the trace has calls but no samples; use weight=\"time\" or "
			       "weight=\"calls\"");
	if (has_calls || !profiles->n_samples)
		return true;
	if (asks_for(profiles, "calls"))
		return st_fail(error, ST_ERROR_PARAMETER,
			       "the trace has samples, which do not count calls; use "
			       "weight=\"samples\"");
	if (profiles->samples.weight == ST_WEIGHT_SAMPLED_TIME &&
	    profiles->n_without_period == profiles->n_samples)
		return st_fail(error, ST_ERROR_PARAMETER,
			       "the samples do not say how much time they stand for; use "
			       "weight=\"samples\"");
	return true;
}

const StProfile *st_profiles_choose(StProfiles *profiles, const StRun *run, const char *output,
				    StNotes *notes, GError **error)
{
	st_profile_finish(&profiles->calls);
	bool has_calls = profiles->has_calls;
	if (!check_weight(profiles, run, has_calls, error))
		return NULL;
	if (!has_calls && asks_for(profiles, "waiting"))
		st_notes_add(
			notes,
			"the waits whose stack was not recorded are under [incomplete stack]; a "
			"pre-empted thread has the stack of its last sample");
	if (!profiles->n_samples || asks_for(profiles, "waiting"))
		return &profiles->calls;
	if (has_calls && !asks_for(profiles, "samples")) {
		st_notes_add(notes,
			     "%s shows the traced calls; for the samples, use weight=\"samples\"",
			     output);
		return &profiles->calls;
	}

	st_sample_kinds_explain(&profiles->kinds, notes);
	if (profiles->samples.weight == ST_WEIGHT_SAMPLED_TIME && profiles->n_without_period)
		st_notes_add(notes,
			     "%" PRIu64 " of %" PRIu64 " samples stand for no known time and are "
			     "left out; weight=\"samples\" counts them",
			     profiles->n_without_period, profiles->n_samples);
	return &profiles->samples;
}
