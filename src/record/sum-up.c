#include "record/sum-up.h"

#include <inttypes.h>

#include "record/census.h"
#include "record/keep-binaries.h"

static bool read_back(const char *trace, StContents *contents, GError **error)
{
	g_autoptr(GError) failure = NULL;
	/* LTTng writes no trace at all for a program that never loaded it. */
	if (st_census_take(trace, contents, &failure) ||
	    g_error_matches(failure, ST_ERROR, ST_ERROR_UNSUPPORTED))
		return true;
	g_propagate_prefixed_error(error, g_steal_pointer(&failure),
				   "the recording is in %s, but was not read back: ", trace);
	return false;
}

static bool count(StActiveRecorder *recorders, size_t n_recorders, StContents *contents,
		  GError **error)
{
	const StParams *params = recorders->capture->params;
	bool must_read = st_params_bool(params, "keep-binaries");
	for (size_t i = 0; i < n_recorders; i++)
		must_read |= !recorders[i].class->count;
	if (must_read)
		return read_back(st_params_string(params, "path"), contents, error);

	for (size_t i = 0; i < n_recorders; i++)
		if (!recorders[i].class->count(&recorders[i], contents, error))
			return false;
	return true;
}

static char *describe_loss(const StContents *contents)
{
	if (!contents->n_uncounted_losses)
		return g_strdup_printf("%" PRIu64, contents->n_lost_events);
	if (contents->n_lost_events)
		return g_strdup_printf("more than %" PRIu64, contents->n_lost_events);
	return g_strdup("an unknown number");
}

static void note_counts(const StCapture *capture, const StContents *contents, StNotes *notes)
{
	const StParams *params = capture->params;
	bool samples = st_params_bool(params, "sample");
	g_autoptr(GString) line = g_string_new(NULL);
	g_string_printf(line, "recorded %s%" PRIu64 " %s in %s",
			contents->is_estimate ? "about " : "",
			samples ? contents->n_samples : contents->n_events,
			samples ? "samples" : "events", st_params_string(params, "path"));
	/* "0 lost" would pass an incomplete recording off as whole. */
	if (contents->n_lost_events || contents->n_uncounted_losses || !capture->incomplete->len) {
		g_autofree char *lost = describe_loss(contents);
		g_string_append_printf(line, ", %s lost", lost);
		/* Overwriting is the purpose of a flight recorder, and is not counted. */
		if (st_params_bool(params, "flight-recorder"))
			g_string_append(line, " besides those that were overwritten");
	}
	st_notes_add(notes, "%s", line->str);
}

bool st_sum_up(StActiveRecorder *recorders, size_t n_recorders, GError **error)
{
	const StCapture *capture = recorders->capture;
	g_autoptr(GHashTable) binaries =
		g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
	StContents contents = {.binaries = binaries};
	if (!count(recorders, n_recorders, &contents, error))
		return false;

	g_autoptr(StNotes) notes = st_notes_new();
	if (!contents.is_unknown)
		note_counts(capture, &contents, notes);
	for (size_t i = 0; i < capture->incomplete->len; i++)
		st_notes_add(notes, "the recording is incomplete: %s",
			     (const char *)capture->incomplete->pdata[i]);
	for (size_t i = 0; i < n_recorders; i++)
		if (recorders[i].class->advise)
			recorders[i].class->advise(&recorders[i], &contents, notes);
	bool ok =
		!st_params_bool(capture->params, "keep-binaries") ||
		st_keep_binaries(st_params_string(capture->params, "path"), binaries, notes, error);
	st_notes_print(notes);
	return ok;
}
