#include "record/census.h"

#include "cli/graph.h"
#include "cli/monitor.h"

typedef enum { UNKNOWN, OTHER, FUNCTION, SAMPLE, GAP, BINARY } Role;

static const struct {
	const char *glob;
	Role role;
} roles[] = {
	{"lttng_ust_cyg_profile*", FUNCTION}, {"bt2_stacktrace:*", FUNCTION},
	{"stacktrace:sample", SAMPLE},	      {"stacktrace:gap", GAP},
	{"stacktrace:map", BINARY},	      {"lttng_ust_statedump:bin_info", BINARY},
	{"lttng_ust_lib:load", BINARY},	      {"lttng_ust_dl:dl*open", BINARY},
};

typedef struct {
	StContents *census;
	GHashTable *roles; /* By event class. */
} Counter;

static Role role_of(Counter *counter, const bt_event_class *class)
{
	Role role = GPOINTER_TO_INT(g_hash_table_lookup(counter->roles, class));
	if (role != UNKNOWN)
		return role;
	role = OTHER;
	for (size_t i = 0; i < G_N_ELEMENTS(roles); i++)
		if (g_pattern_match_simple(roles[i].glob, bt_event_class_get_name(class)))
			role = roles[i].role;
	g_hash_table_insert(counter->roles, (void *)class, GINT_TO_POINTER(role));
	return role;
}

static const bt_field *member(const bt_event *event, const char *name, bt_field_class_type type)
{
	const bt_field *payload = bt_event_borrow_payload_field_const(event);
	const bt_field *field =
		payload ? bt_field_structure_borrow_member_field_by_name_const(payload, name)
			: NULL;
	return field && bt_field_get_class_type(field) == type ? field : NULL;
}

static void count_event(Counter *counter, const bt_event *event)
{
	StContents *census = counter->census;
	Role role = role_of(counter, bt_event_borrow_class_const(event));
	census->n_events++;
	census->n_function_events += role == FUNCTION;
	census->n_samples += role == SAMPLE;
	if (role == BINARY) {
		const bt_field *path = member(event, "path", BT_FIELD_CLASS_TYPE_STRING);
		if (path)
			g_hash_table_add(census->binaries,
					 g_strdup(bt_field_string_get_value(path)));
	} else if (role == GAP) {
		const bt_field *field =
			member(event, "count", BT_FIELD_CLASS_TYPE_UNSIGNED_INTEGER);
		uint64_t count = field ? bt_field_integer_unsigned_get_value(field) : 0;
		census->n_lost_events += count;
		census->n_uncounted_losses += !count;
	}
}

static void count_message(Counter *counter, const bt_message *message)
{
	uint64_t count;
	switch (bt_message_get_type(message)) {
	case BT_MESSAGE_TYPE_EVENT:
		count_event(counter, bt_message_event_borrow_event_const(message));
		break;
	case BT_MESSAGE_TYPE_DISCARDED_EVENTS:
		/* A count may be near 2^64 and stand for a negative one: the sum is right. */
		if (bt_message_discarded_events_get_count(message, &count))
			counter->census->n_lost_events += count;
		else
			counter->census->n_uncounted_losses++;
		break;
	default:
		break;
	}
}

static bt_graph_simple_sink_component_consume_func_status consume(bt_message_iterator *iterator,
								  void *counter)
{
	bt_message_array_const batch;
	uint64_t size = 0;
	bt_message_iterator_next_status status = bt_message_iterator_next(iterator, &batch, &size);
	for (uint64_t i = 0; !status && i < size; i++) {
		count_message(counter, batch[i]);
		bt_message_put_ref(batch[i]);
	}
	/* Babeltrace gives each status one number, whichever function returns it. */
	return (int)status;
}

static bool read_sources(const StPlugins *plugins, const GPtrArray *sources, Counter *counter,
			 GError **error)
{
	g_autoptr(StGraph) graph = st_graph_new(plugins, sources, NULL, NULL, error);
	const bt_component_sink *sink;
	if (!graph)
		return false;
	if (bt_graph_add_simple_sink_component(graph->graph, "census", NULL, consume, NULL, counter,
					       &sink))
		return st_plugins_fail(error);
	if (!st_graph_connect_sink(graph, sink, error))
		return false;

	StMonitor *monitor = st_monitor_start(NULL);
	bool ok = st_graph_run(graph, st_monitor_borrow_interrupter(monitor), error);
	bool was_interrupted = st_monitor_stop(monitor);
	return ok && (!was_interrupted || st_fail(error, ST_ERROR_IO, "interrupted"));
}

bool st_census_take(const char *trace, StContents *contents, GError **error)
{
	g_autoptr(StPlugins) plugins = st_plugins_load(error);
	g_autoptr(GPtrArray) inputs = g_ptr_array_new();
	g_ptr_array_add(inputs, (char *)trace);
	g_autoptr(GPtrArray) sources =
		plugins ? st_sources_find(plugins, inputs, NULL, error) : NULL;
	g_autoptr(GHashTable) by_class = g_hash_table_new(NULL, NULL);
	return sources && read_sources(plugins, sources, &(Counter){contents, by_class}, error);
}
