#include "convert/pipeline.h"

struct StPipeline {
	StEngine *engine;
	GPtrArray *stages; /* In the order in which events pass them. */
};

static void stage_free(StStage *stage)
{
	stage->free(stage);
}

static StConsumer *prepend(StPipeline *pipeline, StStage *stage)
{
	g_ptr_array_insert(pipeline->stages, 0, stage);
	return &stage->consumer;
}

StPipeline *st_pipeline_new(const StParams *params, StPipelineNeeds needs, StNotes *notes,
			    StRun *run, StConsumer *consumer, GError **error)
{
	g_autoptr(StPipeline) pipeline = g_new0(StPipeline, 1);
	pipeline->stages = g_ptr_array_new_with_free_func((GDestroyNotify)stage_free);
	if (st_params_bool(params, "merge-names"))
		consumer = prepend(pipeline, st_merge_names_new(consumer));
	if (st_select_is_active(params)) {
		StStage *select = st_select_new(params, notes, run, consumer, error);
		if (!select)
			return NULL;
		consumer = prepend(pipeline, select);
	}
	/* An entry that is long enough keeps its callers, so it need not wait with a copy. */
	bool has_backtraces = needs.backtraces && *needs.backtraces && st_select_is_active(params);
	if (has_backtraces)
		consumer = prepend(pipeline,
				   st_backtrace_new(needs.backtraces, ST_EVENT_ENTER, consumer));
	int64_t min_ns = st_params_int(params, "min-duration");
	if (min_ns)
		consumer = prepend(pipeline, st_duration_new(min_ns, consumer));
	if (needs.merged_samples)
		consumer = prepend(pipeline, st_sampled_new(notes, consumer));
	if (has_backtraces)
		consumer = prepend(pipeline,
				   st_backtrace_new(needs.backtraces, ST_EVENT_MARK, consumer));
	if (st_params_given(params, "samples") || st_params_given(params, "marks"))
		consumer = prepend(pipeline, st_instants_new(params, notes, consumer));

	pipeline->engine = st_engine_new(params, notes, run, consumer, error);
	return pipeline->engine ? g_steal_pointer(&pipeline) : NULL;
}

void st_pipeline_free(StPipeline *pipeline)
{
	g_ptr_array_unref(pipeline->stages);
	g_clear_pointer(&pipeline->engine, st_engine_free);
	g_free(pipeline);
}

StEngine *st_pipeline_borrow_engine(StPipeline *pipeline)
{
	return pipeline->engine;
}

int64_t st_pipeline_advance(StPipeline *pipeline, int64_t now_ns)
{
	int64_t oldest_ns = INT64_MAX;
	for (size_t i = 0; i < pipeline->stages->len; i++) {
		StStage *stage = pipeline->stages->pdata[i];
		int64_t held_ns = stage->advance ? stage->advance(stage, now_ns) : INT64_MAX;
		oldest_ns = MIN(oldest_ns, held_ns);
	}
	return oldest_ns;
}

void st_pipeline_finish(StPipeline *pipeline)
{
	st_engine_finish(pipeline->engine);
	for (size_t i = 0; i < pipeline->stages->len; i++) {
		StStage *stage = pipeline->stages->pdata[i];
		if (stage->finish)
			stage->finish(stage);
	}
}
