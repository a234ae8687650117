#include "convert/pipeline.h"

#define RECORDS_PAST_END 100000

struct StPipeline {
	StEngine *engine;
	GPtrArray *stages; /* In the order in which events pass them. */
	StStage *select;   /* One of them, or NULL. */
	const StRun *run;
	int64_t min_ns, now_ns;
	uint64_t n_records_by_end;
	bool has_enough;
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
	pipeline->run = run;
	pipeline->now_ns = INT64_MIN;
	if (st_params_bool(params, "merge-names"))
		consumer = prepend(pipeline, st_merge_names_new(consumer));
	if (st_select_is_active(params)) {
		pipeline->select = st_select_new(params, notes, run, consumer, error);
		if (!pipeline->select)
			return NULL;
		consumer = prepend(pipeline, pipeline->select);
	}
	/* An entry that is long enough keeps its callers, so it need not wait with a copy. */
	bool has_backtraces = needs.backtraces && *needs.backtraces && st_select_is_active(params);
	if (has_backtraces)
		consumer = prepend(pipeline,
				   st_backtrace_new(needs.backtraces, ST_EVENT_ENTER, consumer));
	pipeline->min_ns = st_time_clamp(st_params_int(params, "min-duration"));
	if (pipeline->min_ns)
		consumer = prepend(pipeline,
				   st_duration_new(pipeline->min_ns,
						   st_params_given(params, "marks"), consumer));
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
	pipeline->now_ns = MAX(pipeline->now_ns, now_ns);
	int64_t oldest_ns = INT64_MAX;
	for (size_t i = 0; i < pipeline->stages->len; i++) {
		StStage *stage = pipeline->stages->pdata[i];
		int64_t held_ns = stage->advance ? stage->advance(stage, now_ns) : INT64_MAX;
		oldest_ns = MIN(oldest_ns, held_ns);
	}
	return oldest_ns;
}

/* Wider than `begin` and `end`, so that a call across either shows whether it is long enough. */
static StTimeWindow find_window(StPipeline *pipeline)
{
	if (!pipeline->select || !pipeline->run->has_events)
		return (StTimeWindow){INT64_MIN, INT64_MAX};
	StTimeWindow window = st_select_find_window(pipeline->select);
	if (window.begin_ns > INT64_MIN)
		window.begin_ns = st_time_clamp(window.begin_ns) - pipeline->min_ns;
	if (window.end_ns < INT64_MAX)
		window.end_ns = st_time_clamp(window.end_ns) + pipeline->min_ns;
	return window;
}

bool st_pipeline_find_begin(StPipeline *pipeline, int64_t *begin_ns)
{
	*begin_ns = find_window(pipeline).begin_ns;
	return pipeline->run->has_events;
}

bool st_pipeline_has_enough(StPipeline *pipeline, bool is_quiet)
{
	int64_t end_ns = find_window(pipeline).end_ns;
	if (end_ns == INT64_MAX || pipeline->has_enough)
		return pipeline->has_enough;
	uint64_t n_records = st_engine_count_records(pipeline->engine);
	if (MAX(pipeline->now_ns, st_engine_now_ns(pipeline->engine)) <= end_ns)
		pipeline->n_records_by_end = n_records;
	else
		pipeline->has_enough =
			is_quiet || n_records - pipeline->n_records_by_end > RECORDS_PAST_END;
	return pipeline->has_enough;
}

void st_pipeline_finish(StPipeline *pipeline)
{
	st_engine_finish(pipeline->engine, pipeline->has_enough);
	for (size_t i = 0; i < pipeline->stages->len; i++) {
		StStage *stage = pipeline->stages->pdata[i];
		if (stage->finish)
			stage->finish(stage);
	}
}
