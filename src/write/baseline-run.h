/*
 * Reads the recording that a writer's parameter `baseline` names, and gives its events to a
 * consumer. It may be any input that our readers recognise, folded stacks included, or any CTF
 * trace that Babeltrace can read.
 *
 * It passes the same naming and selection as the writer's own run, so that the two can be compared.
 * But it is named from its own kept binaries, never from those of the other run.
 */
#pragma once

#include "write/writer.h"

/* A row for the writer's table of parameters, which must also have `baseline`. */
#define ST_BASELINE_PERIOD_PARAM \
	{ \
		"baseline-period", ST_PARAM_DURATION, \
			.help = "The time that a weight of 1 stands for in a baseline of folded " \
				"stacks: " \
				"\"10ms\" for samples at 100 Hz, \"1ns\" for the times that we " \
				"fold." \
	}

typedef struct {
	StRun run;

	/* Private. */
	StParams *params;
	StNotes *notes;
	struct StPipeline *pipeline;
} StBaselineRun;

/* Whether `path` is a JSON report, as far as its beginning tells. */
bool st_baseline_run_is_report(const char *path);
/* Whether one of our readers takes `path`. */
bool st_baseline_run_is_recognised(const char *path);
/* Whether it is CTF that our own reader declines, so that the writer needs `read_ctf`. */
bool st_baseline_run_needs_graph(const char *path);

/* Reads it to its end, and prints its notes. Its functions and tracks last until it is freed. */
StBaselineRun *st_baseline_run_read(const StWriterContext *context, StConsumer *consumer,
				    GError **error);
void st_baseline_run_free(StBaselineRun *baseline);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(StBaselineRun, st_baseline_run_free)
