/* Which source components read the inputs, decided as babeltrace2 decides it. */
#pragma once

#include "cli/plugins.h"
#include "read/reader.h"

typedef struct {
	const bt_plugin *plugin;
	const bt_component_class_source *class;
	char *group;	  /* Inputs of one class and group share a component. May be NULL. */
	bt_value *params; /* A map with `inputs`. */
	GVariant *given;  /* The other entries of that map, or NULL. */
} StSource;

/*
 * Of StSource. With a `format` (a source class of ours, or PLUGIN.CLASS), nothing is discovered and
 * each input is given to that class. An input with no trace in it is ST_ERROR_UNSUPPORTED.
 */
GPtrArray *st_sources_find(const StPlugins *plugins, const GPtrArray *inputs, const char *format,
			   GError **error);

const char *st_source_class_name(const StSource *source);
/* NULL for the source of another plugin. */
const StReaderClass *st_source_find_reader(const StSource *source);
bool st_sources_are_own(const GPtrArray *sources);
bool st_sources_read_pipe(const GPtrArray *sources);
/* Whether it reads CTF, whichever class does so. */
bool st_source_reads_ctf(const StSource *source);
size_t st_source_count_inputs(const StSource *source);
const char *st_source_input(const StSource *source, size_t index);
/* The paths and addresses that all of them read, borrowed. */
GPtrArray *st_sources_list_inputs(const GPtrArray *sources);
