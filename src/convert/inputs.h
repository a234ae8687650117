/*
 * Runs our own readers into a pipeline's engine, merged by time, with no Babeltrace graph. It gives
 * what their source components would give through a muxer, without making a message of each record.
 */
#pragma once

#include "convert/discover.h"
#include "convert/pipeline.h"

typedef struct StInputs StInputs;

/*
 * `sources` is of StOwnSource. Up to `n_threads` files are read on threads of their own. The
 * arguments outlive the result.
 */
StInputs *st_inputs_open(const GPtrArray *sources, StPipeline *pipeline, unsigned n_threads,
			 GError **error);
/* Prints the readers' notes, unless the inputs were hushed. */
void st_inputs_free(StInputs *inputs);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(StInputs, st_inputs_free)
void st_inputs_hush(StInputs *inputs);

typedef enum {
	ST_INPUTS_MORE,
	ST_INPUTS_QUIET, /* A pipe has had nothing to read for a moment. */
	ST_INPUTS_END,
	ST_INPUTS_ERROR,
} StInputsStatus;

/* Gives the engine about one batch. `has_interrupted` is as for st_reading_fill(). */
StInputsStatus st_inputs_step(StInputs *inputs, bool has_interrupted, GError **error);
/* Reads to the end of the inputs, or past the pipeline's `end`, and finishes the pipeline. */
bool st_inputs_read_all(StInputs *inputs, GError **error);
