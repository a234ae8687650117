/* A graph of sources, a muxer if they have several ports, and one sink. */
#pragma once

#include "cli/sources.h"

/* After Ctrl-C, how long a pipe is read on. */
#define ST_DRAIN_US 3000000

typedef struct {
	bt_graph *graph;
	const bt_port_output *output; /* What the sink is to read. */

	bool reads_pipe;
} StGraph;

/* `sources` is of StSource. `sink` and its `params` are NULL for one of the command's own. */
StGraph *st_graph_new(const StPlugins *plugins, const GPtrArray *sources,
		      const bt_component_class_sink *sink, const bt_value *params, GError **error);
void st_graph_free(StGraph *graph);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(StGraph, st_graph_free)

bool st_graph_connect_sink(StGraph *graph, const bt_component_sink *sink, GError **error);
/* Runs to the end of the inputs, or until `interrupter` (which may be NULL) is set. */
bool st_graph_run(StGraph *graph, const bt_interrupter *interrupter, GError **error);
