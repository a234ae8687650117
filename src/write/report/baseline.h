/*
 * The baseline: an earlier run's figures for each function, which a report is compared with.
 *
 * Read it before the run, so that a bad one is refused at once. When the run's figures are final,
 * st_baseline_match() gives each of the run's rows the figures that its function had before.
 */
#pragma once

#include "write/report/model.h"
#include "write/writer.h"

typedef struct {
	StFunction function; /* Only its name, binary, file, line and category. */
	int64_t figures[ST_FIGURES];
	bool is_matched;
} StBaselineEntry;

struct StBaseline {
	char *path;
	const char *time_unit;
	bool has_gaps;
	bool is_partial; /* `top` or `focus` left functions out. */
	/* How many of this run's samples one of the baseline's is worth. Matching sets it. */
	double sample_scale;
	GArray *entries;
	GStringChunk *strings;
};

/* Reads what the parameter `baseline` names: a JSON report, a recording or folded stacks. */
StBaseline *st_baseline_read(const StWriterContext *context, GError **error);
/* The part of that which fills an empty baseline from the JSON report at its `path`. */
bool st_baseline_read_json(StBaseline *baseline, GError **error);
void st_baseline_free(StBaseline *baseline);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(StBaseline, st_baseline_free)

/*
 * Pairs entries with the section's rows, even if the code has moved since. It fails if the two runs
 * measure their calls in different units.
 */
bool st_baseline_match(StBaseline *baseline, StSection *section, const StWriterContext *context,
		       GError **error);
/* The names that no row has: functions that are no longer called. */
GPtrArray *st_baseline_list_gone(const StBaseline *baseline, StNamer *names);

/*
 * The row's figure in the baseline, fit to be compared with its own: samples are converted to this
 * run's sampling rate. ST_UNKNOWN if the baseline lacks the function or the figure.
 */
int64_t st_baseline_figure(const StBaseline *baseline, const StRow *row, StFigure figure);
/* All the baseline's calls, all its time or all its samples: whichever `figure` is made of. */
int64_t st_baseline_whole(const StBaseline *baseline, StFigure figure);
