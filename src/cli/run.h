/* The two ways in which the command runs a conversion. They give the same output. */
#pragma once

#include "cli/monitor.h"
#include "cli/sources.h"
#include "write/writer.h"

typedef struct {
	const StPlugins *plugins;
	const GPtrArray *sources; /* Of StSource. */
	const StWriterClass *writer;
	GVariant *params; /* The writer's. */
	const StMonitor *monitor;
} StJob;

/* Our own readers go straight to the engine: a message costs more than all the rest of the work. */
bool st_run_readers(const StJob *job, GError **error);
/* Another plugin's source needs a graph, with our sink at its end. */
bool st_run_graph(const StJob *job, GError **error);
