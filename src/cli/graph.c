#include "cli/graph.h"

#define RETRY_US 100000

/* Babeltrace 2.1 reads CTF 2 only under version 1, which every component must then support. */
static uint64_t choose_protocol(const GPtrArray *sources, const bt_component_class_sink *sink,
				const bt_value *params)
{
	bt_component_descriptor_set *set = bt_component_descriptor_set_create();
	for (size_t i = 0; i < sources->len; i++) {
		const StSource *source = sources->pdata[i];
		bt_component_descriptor_set_add_descriptor(
			set, bt_component_class_source_as_component_class_const(source->class),
			source->params);
	}
	if (sink)
		bt_component_descriptor_set_add_descriptor(
			set, bt_component_class_sink_as_component_class_const(sink), params);

	/* Without an answer, adding the component at fault gives the better message. */
	uint64_t version = 0;
	bt_get_greatest_operative_mip_version(set, BT_LOGGING_LEVEL_NONE, &version);
	bt_current_thread_clear_error();
	bt_component_descriptor_set_put_ref(set);
	return version;
}

static bool add_sources(StGraph *graph, const GPtrArray *sources, GPtrArray *ports, GError **error)
{
	for (size_t i = 0; i < sources->len; i++) {
		const StSource *source = sources->pdata[i];
		g_autofree char *name = g_strdup_printf("source-%zu", i);
		const bt_component_source *component;
		if (bt_graph_add_source_component(graph->graph, source->class, name, source->params,
						  BT_LOGGING_LEVEL_NONE, &component))
			return st_plugins_fail(error);
		for (uint64_t k = 0; k < bt_component_source_get_output_port_count(component); k++)
			g_ptr_array_add(
				ports,
				(void *)bt_component_source_borrow_output_port_by_index_const(
					component, k));
	}
	return true;
}

static bool add_muxer(StGraph *graph, const StPlugins *plugins, const GPtrArray *ports,
		      GError **error)
{
	const bt_plugin *utils = st_plugins_borrow(plugins, "utils", error);
	if (!utils)
		return false;
	const bt_component_filter *muxer;
	if (bt_graph_add_filter_component(
		    graph->graph,
		    bt_plugin_borrow_filter_component_class_by_name_const(utils, "muxer"), "muxer",
		    NULL, BT_LOGGING_LEVEL_NONE, &muxer))
		return st_plugins_fail(error);

	/* Each connection makes the muxer add a port. */
	for (size_t i = 0; i < ports->len; i++)
		if (bt_graph_connect_ports(
			    graph->graph, ports->pdata[i],
			    bt_component_filter_borrow_input_port_by_index_const(muxer, i), NULL))
			return st_plugins_fail(error);
	graph->output = bt_component_filter_borrow_output_port_by_index_const(muxer, 0);
	return true;
}

StGraph *st_graph_new(const StPlugins *plugins, const GPtrArray *sources,
		      const bt_component_class_sink *sink, const bt_value *params, GError **error)
{
	g_autoptr(StGraph) graph = g_new0(StGraph, 1);
	g_autoptr(GPtrArray) ports = g_ptr_array_new();
	graph->graph = bt_graph_create(choose_protocol(sources, sink, params));
	graph->reads_pipe = st_sources_read_pipe(sources);

	if (!add_sources(graph, sources, ports, error))
		return NULL;
	if (ports->len == 1)
		graph->output = ports->pdata[0];
	else if (!add_muxer(graph, plugins, ports, error))
		return NULL;
	if (!sink)
		return g_steal_pointer(&graph);

	const bt_component_sink *component;
	if (bt_graph_add_sink_component(graph->graph, sink, "sink", params, BT_LOGGING_LEVEL_NONE,
					&component)) {
		st_plugins_fail(error);
		return NULL;
	}
	return st_graph_connect_sink(graph, component, error) ? g_steal_pointer(&graph) : NULL;
}

void st_graph_free(StGraph *graph)
{
	bt_graph_put_ref(graph->graph);
	g_free(graph);
}

bool st_graph_connect_sink(StGraph *graph, const bt_component_sink *sink, GError **error)
{
	const bt_port_input *input = bt_component_sink_borrow_input_port_by_index_const(sink, 0);
	return !bt_graph_connect_ports(graph->graph, graph->output, input, NULL) ||
	       st_plugins_fail(error);
}

/* Ctrl-C ends a pipe's writer too. What that has written, and the reader holds, is still wanted. */
static bool drain(StGraph *graph, GError **error)
{
	int64_t deadline_us = g_get_monotonic_time() + ST_DRAIN_US;
	bt_graph_run_once_status status;
	do
		status = bt_graph_run_once(graph->graph);
	while (status >= 0 && status != BT_GRAPH_RUN_ONCE_STATUS_END &&
	       g_get_monotonic_time() < deadline_us);
	return status >= 0 || st_plugins_fail(error);
}

bool st_graph_run(StGraph *graph, const bt_interrupter *interrupter, GError **error)
{
	if (interrupter)
		bt_graph_add_interrupter(graph->graph, interrupter);
	for (;;) {
		bt_graph_run_status status = bt_graph_run(graph->graph);
		if (status != BT_GRAPH_RUN_STATUS_AGAIN)
			return status == BT_GRAPH_RUN_STATUS_OK || st_plugins_fail(error);
		if (interrupter && bt_interrupter_is_set(interrupter))
			return !graph->reads_pipe || drain(graph, error);
		g_usleep(RETRY_US);
	}
}
