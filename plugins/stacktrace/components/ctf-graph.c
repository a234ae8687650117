#include "components/ctf-graph.h"

#include "convert/pipeline.h"
#include "glue.h"
#include "messages/decode.h"

typedef struct {
	const bt_plugin *ctf, *utils;
	bt_graph *graph;
	const bt_component_filter *muxer;
	uint64_t n_ports; /* Of the muxer, that are connected. */
	StDecoder *decoder;
	GError *error; /* The decoder's. */
} Reading;

static bt_graph_simple_sink_component_consume_func_status consume(bt_message_iterator *iterator,
								  void *data)
{
	Reading *reading = data;
	bt_message_array_const messages;
	uint64_t count;
	bt_message_iterator_next_status status =
		bt_message_iterator_next(iterator, &messages, &count);
	if (status < 0)
		return BT_GRAPH_SIMPLE_SINK_COMPONENT_CONSUME_FUNC_STATUS_ERROR;
	for (uint64_t i = 0; !status && i < count; i++) {
		if (!reading->error)
			st_decoder_put(reading->decoder, messages[i], &reading->error);
		bt_message_put_ref(messages[i]);
	}
	if (reading->error || status == BT_MESSAGE_ITERATOR_NEXT_STATUS_END)
		return BT_GRAPH_SIMPLE_SINK_COMPONENT_CONSUME_FUNC_STATUS_END;
	return BT_GRAPH_SIMPLE_SINK_COMPONENT_CONSUME_FUNC_STATUS_OK;
}

static bool add_trace(Reading *reading, const char *path)
{
	bt_value *params = bt_value_map_create(), *inputs;
	bt_value_map_insert_empty_array_entry(params, "inputs", &inputs);
	bt_value_array_append_string_element(inputs, path);
	const bt_component_source *source;
	bool ok = !bt_graph_add_source_component(
		reading->graph,
		bt_plugin_borrow_source_component_class_by_name_const(reading->ctf, "fs"), path,
		params, BT_LOGGING_LEVEL_NONE, &source);
	bt_value_put_ref(params);

	/* Each connection makes the muxer add a port. */
	for (uint64_t i = 0; ok && i < bt_component_source_get_output_port_count(source); i++)
		ok = !bt_graph_connect_ports(
			reading->graph,
			bt_component_source_borrow_output_port_by_index_const(source, i),
			bt_component_filter_borrow_input_port_by_index_const(reading->muxer,
									     reading->n_ports++),
			NULL);
	return ok;
}

static bool find_plugin(const char *name, const bt_plugin **plugin)
{
	return !bt_plugin_find(name, BT_TRUE, BT_TRUE, BT_TRUE, BT_TRUE, BT_FALSE, plugin);
}

static bool run(Reading *reading, const char *const *paths)
{
	if (!find_plugin("ctf", &reading->ctf) || !find_plugin("utils", &reading->utils) ||
	    bt_graph_add_filter_component(
		    reading->graph,
		    bt_plugin_borrow_filter_component_class_by_name_const(reading->utils, "muxer"),
		    "(muxer)", NULL, BT_LOGGING_LEVEL_NONE, &reading->muxer))
		return false;
	for (; *paths; paths++)
		if (!add_trace(reading, *paths))
			return false;

	const bt_component_sink *sink;
	return !bt_graph_add_simple_sink_component(reading->graph, "(sink)", NULL, consume, NULL,
						   reading, &sink) &&
	       !bt_graph_connect_ports(
		       reading->graph,
		       bt_component_filter_borrow_output_port_by_index_const(reading->muxer, 0),
		       bt_component_sink_borrow_input_port_by_index_const(sink, 0), NULL) &&
	       !bt_graph_run(reading->graph);
}

/* The thread's error is taken, so that the graph which holds our own sink does not see it. */
static bool fail(const char *path, GError **error)
{
	const bt_error *failure = bt_current_thread_take_error();
	if (!failure)
		return st_fail(error, ST_ERROR_UNSUPPORTED,
			       "%s: Babeltrace's plugins `ctf` and `utils` are not installed",
			       path);
	st_fail(error, ST_ERROR_FORMAT, "%s: %s", path,
		bt_error_cause_get_message(bt_error_borrow_cause_by_index(failure, 0)));
	bt_error_release(failure);
	return false;
}

bool st_ctf_graph_read(const char *const *paths, StPipeline *pipeline, StNotes *notes,
		       GError **error)
{
	StDecoderInfo info = {st_pipeline_borrow_engine(pipeline), notes, (const char *[]){NULL}};
	Reading reading = {.graph = bt_graph_create(0), .decoder = st_decoder_new(&info)};
	bool ok = run(&reading, paths) || fail(paths[0], error);
	if (ok && reading.error) {
		g_propagate_error(error, g_steal_pointer(&reading.error));
		ok = false;
	}
	if (ok) {
		st_decoder_flush(reading.decoder);
		ok = st_engine_check(info.engine, error);
	}
	if (ok)
		st_pipeline_finish(pipeline);

	st_decoder_free(reading.decoder);
	bt_graph_put_ref(reading.graph);
	bt_plugin_put_ref(reading.ctf);
	bt_plugin_put_ref(reading.utils);
	return ok;
}
