#include "cli/run.h"

#include "cli/graph.h"
#include "convert/conversion.h"
#include "convert/inputs.h"
#include "formats.h"
#include "write/baseline-run.h"

static bool add_own_source(GPtrArray *own, const StReaderClass *reader, const GPtrArray *sources,
			   GVariant *given, GError **error)
{
	g_autoptr(GPtrArray) paths = st_sources_list_inputs(sources);
	g_ptr_array_add(paths, NULL);
	StOwnSource *source = st_own_source_new(reader, (const char **)paths->pdata, given, error);
	if (source)
		g_ptr_array_add(own, source);
	return source != NULL;
}

/* One reader takes all of LTTng's traces, and needs the sink's `marks`. */
static GPtrArray *list_own_sources(const StJob *job, GError **error)
{
	g_autoptr(GPtrArray) own =
		g_ptr_array_new_with_free_func((GDestroyNotify)st_own_source_free);
	g_autoptr(GPtrArray) lttng = g_ptr_array_new();
	for (size_t i = 0; i < job->sources->len; i++) {
		StSource *source = job->sources->pdata[i];
		const StReaderClass *reader = st_source_find_reader(source);
		g_autoptr(GPtrArray) alone = g_ptr_array_new();
		g_ptr_array_add(reader->takes_all_inputs ? lttng : alone, source);
		if (alone->len && !add_own_source(own, reader, alone, source->given, error))
			return NULL;
	}
	if (lttng->len &&
	    !add_own_source(own, st_source_find_reader(lttng->pdata[0]), lttng, job->params, error))
		return NULL;
	return g_steal_pointer(&own);
}

static bool read_inputs(const StJob *job, StInputs *inputs, StConversion *conversion,
			GError **error)
{
	/* Ctrl-C ends a pipe's writer too. What that has written is still wanted. */
	int64_t patience_us = st_sources_read_pipe(job->sources) ? ST_DRAIN_US : 0;
	int64_t deadline_us = 0;
	while (!st_conversion_has_enough(conversion)) {
		if (!deadline_us && st_monitor_is_interrupted(job->monitor))
			deadline_us = g_get_monotonic_time() + patience_us;
		if (deadline_us && g_get_monotonic_time() >= deadline_us)
			break;
		StInputsStatus status = st_inputs_step(inputs, deadline_us != 0, error);
		if (status == ST_INPUTS_ERROR || !st_conversion_check(conversion, error))
			return false;
		if (status == ST_INPUTS_END)
			break;
		if (status == ST_INPUTS_QUIET)
			st_conversion_idle(conversion);
	}
	return true;
}

bool st_run_readers(const StJob *job, GError **error)
{
	const char *baseline;
	if (g_variant_lookup(job->params, "baseline", "^&ay", &baseline) &&
	    st_baseline_run_needs_graph(baseline))
		return st_run_graph(job, error);

	g_autoptr(GPtrArray) sources = list_own_sources(job, error);
	StTables tables = st_formats_sink_tables(job->writer);
	StParams *params = sources ? st_params_new(tables.tables, job->params, error) : NULL;
	g_autoptr(StConversion) conversion =
		params ? st_conversion_new(job->writer, params, NULL, error) : NULL;
	if (!conversion)
		return false;
	g_autoptr(StInputs) inputs =
		st_inputs_open(sources, conversion->pipeline, conversion->spare_jobs, error);
	if (!inputs)
		return false;
	if (!read_inputs(job, inputs, conversion, error)) {
		st_conversion_abandon(conversion);
		return false;
	}
	return st_conversion_finish(conversion, (StEnding){st_monitor_is_interrupted(job->monitor)},
				    error);
}

bool st_run_graph(const StJob *job, GError **error)
{
	const bt_component_class_sink *sink = bt_plugin_borrow_sink_component_class_by_name_const(
		job->plugins->all->pdata[0], job->writer->name);
	if (!sink)
		return st_fail(error, ST_ERROR_UNSUPPORTED,
			       "the plugin has no `%s` sink: install bt2-stacktrace again",
			       job->writer->name);
	bt_value *params = st_plugins_new_value(job->params);
	g_autoptr(StGraph) graph = st_graph_new(job->plugins, job->sources, sink, params, error);
	bt_value_put_ref(params);
	return graph && st_graph_run(graph, st_monitor_borrow_interrupter(job->monitor), error);
}
