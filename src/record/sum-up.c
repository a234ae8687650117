#include "record/sum-up.h"

#include <inttypes.h>

#include "record/keep-binaries.h"

static bool count(StActiveRecorder *recorders, size_t n_recorders, StContents *contents,
		  GError **error)
{
	for (size_t i = 0; i < n_recorders; i++)
		if (recorders[i].class->count &&
		    !recorders[i].class->count(&recorders[i], contents, error))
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
	g_autoptr(GString) line =
		g_string_new(contents->is_estimate ? "recorded about " : "recorded ");
	g_autofree char *size = g_format_size(contents->uncounted_bytes);
	if (contents->uncounted_bytes)
		g_string_append(line, size);
	else if (st_params_bool(params, "sample"))
		g_string_append_printf(line, "%" PRIu64 " samples", contents->n_samples);
	else
		g_string_append_printf(line, "%" PRIu64 " events", contents->n_events);
	g_string_append_printf(line, " in %s", st_params_string(params, "path"));

	/* "0 lost" would pass an incomplete recording off as whole. */
	bool has_loss = contents->n_lost_events || contents->n_uncounted_losses;
	if (contents->is_loss_unknown) {
		g_string_append(line, "; converting it will show any loss");
	} else if (has_loss || !capture->incomplete->len) {
		g_autofree char *lost = describe_loss(contents);
		g_string_append_printf(line, ", %s lost", lost);
		/* Overwriting is the purpose of a flight recorder, and is not counted. */
		if (st_params_bool(params, "flight-recorder"))
			g_string_append(line, " besides any that were overwritten");
	}
	st_notes_add(notes, "%s", line->str);
}

bool st_sum_up(StActiveRecorder *recorders, size_t n_recorders, GError **error)
{
	const StCapture *capture = recorders->capture;
	const char *path = st_params_string(capture->params, "path");
	StContents contents = {0};
	if (!count(recorders, n_recorders, &contents, error)) {
		g_prefix_error(error, "the recording is in %s, but was not read back: ", path);
		return false;
	}

	g_autoptr(StNotes) notes = st_notes_new();
	note_counts(capture, &contents, notes);
	for (size_t i = 0; i < capture->incomplete->len; i++)
		st_notes_add(notes, "the recording is incomplete: %s",
			     (const char *)capture->incomplete->pdata[i]);
	for (size_t i = 0; i < n_recorders; i++)
		if (recorders[i].class->advise)
			recorders[i].class->advise(&recorders[i], &contents, notes);
	bool ok =
		!st_params_bool(capture->params, "keep-binaries") ||
		st_keep_binaries(path, recorders->class->attaches ? capture->pid : 0, notes, error);
	st_notes_print(notes);
	return ok;
}
