/* The engine with the stages that its parameters ask for: what the filter and each sink embed. */
#pragma once

#include "engine/engine.h"
#include "select/stage.h"

#define ST_PIPELINE_PARAMS st_search_params, st_naming_params, st_select_params

typedef struct StPipeline StPipeline;

/* What the consumer asks for. */
typedef struct {
	bool merged_samples;
	const char *const *backtraces; /* Globs for what needs its whole stack; or NULL. */
} StPipelineNeeds;

/* `params` has ST_PIPELINE_PARAMS. Every argument outlives the pipeline. */
StPipeline *st_pipeline_new(const StParams *params, StPipelineNeeds needs, StNotes *notes,
			    StRun *run, StConsumer *consumer, GError **error);
void st_pipeline_free(StPipeline *pipeline);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(StPipeline, st_pipeline_free)

StEngine *st_pipeline_borrow_engine(StPipeline *pipeline);
/* Time has reached `now_ns`. Returns the time of the oldest event held back, or INT64_MAX. */
int64_t st_pipeline_advance(StPipeline *pipeline, int64_t now_ns);
/*
 * The time before which no call matters, or INT64_MIN. Returns false until the first event, from
 * which `begin` may count.
 */
bool st_pipeline_find_begin(StPipeline *pipeline, int64_t *begin_ns);
/*
 * Whether the input has passed `end`, so that the reading can stop. Ask between batches. A live
 * input that `is_quiet` has; any other must have passed it by many records, some of which may
 * still be early, or reveal a caller. Once it is true, it stays so.
 */
bool st_pipeline_has_enough(StPipeline *pipeline, bool is_quiet);
void st_pipeline_finish(StPipeline *pipeline);
