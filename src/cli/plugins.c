#include "cli/plugins.h"

#include "base/locate.h"

static void add_set(StPlugins *plugins, const bt_plugin_set *set)
{
	for (uint64_t i = 0; set && i < bt_plugin_set_get_plugin_count(set); i++) {
		const bt_plugin *plugin = bt_plugin_set_borrow_plugin_by_index_const(set, i);
		if (!st_plugins_borrow(plugins, bt_plugin_get_name(plugin), NULL))
			g_ptr_array_add(plugins->all, (void *)plugin);
	}
}

StPlugins *st_plugins_load(GError **error)
{
	g_autofree char *path = st_locate(ST_INSTALLED_PLUGIN, ST_BUILT_PLUGIN, error);
	if (!path)
		return NULL;

	g_autoptr(StPlugins) plugins = g_new0(StPlugins, 1);
	plugins->all = g_ptr_array_new();
	if (bt_plugin_find_all_from_file(path, BT_TRUE, &plugins->own) !=
		    BT_PLUGIN_FIND_ALL_FROM_FILE_STATUS_OK ||
	    bt_plugin_find_all(BT_TRUE, BT_TRUE, BT_TRUE, BT_TRUE, BT_FALSE, &plugins->installed) <
		    0) {
		st_plugins_fail(error);
		g_prefix_error(error, "cannot load %s: ", path);
		return NULL;
	}
	add_set(plugins, plugins->own);
	add_set(plugins, plugins->installed);
	return g_steal_pointer(&plugins);
}

void st_plugins_free(StPlugins *plugins)
{
	g_ptr_array_unref(plugins->all);
	bt_plugin_set_put_ref(plugins->installed);
	bt_plugin_set_put_ref(plugins->own);
	g_free(plugins);
}

const bt_plugin *st_plugins_borrow(const StPlugins *plugins, const char *name, GError **error)
{
	for (size_t i = 0; i < plugins->all->len; i++)
		if (g_str_equal(bt_plugin_get_name(plugins->all->pdata[i]), name))
			return plugins->all->pdata[i];
	st_fail(error, ST_ERROR_IO,
		"Babeltrace has no plugin named `%s`: see `babeltrace2 list-plugins`", name);
	return NULL;
}

const bt_value *st_plugins_query(const bt_component_class_source *source, const char *object,
				 const bt_value *params)
{
	bt_query_executor *executor = bt_query_executor_create(
		bt_component_class_source_as_component_class_const(source), object, params);
	const bt_value *answer = NULL;
	if (bt_query_executor_query(executor, &answer) != BT_QUERY_EXECUTOR_QUERY_STATUS_OK)
		answer = NULL;
	bt_query_executor_put_ref(executor);
	return answer;
}

bt_value *st_plugins_new_value(GVariant *variant)
{
	g_autoptr(GVariant) held = g_variant_ref_sink(variant);
	if (g_variant_is_of_type(held, G_VARIANT_TYPE_BYTESTRING))
		return bt_value_string_create_init(g_variant_get_bytestring(held));

	bool is_map = g_variant_is_of_type(held, G_VARIANT_TYPE_VARDICT);
	bt_value *value = is_map ? bt_value_map_create() : bt_value_array_create();
	for (size_t i = 0; i < g_variant_n_children(held); i++) {
		g_autofree char *name = NULL;
		g_autoptr(GVariant) child = NULL;
		if (is_map)
			g_variant_get_child(held, i, "{sv}", &name, &child);
		else
			g_variant_get_child(held, i, "v", &child);
		bt_value *item = st_plugins_new_value(child);
		if (is_map)
			bt_value_map_insert_entry(value, name, item);
		else
			bt_value_array_append_element(value, item);
		bt_value_put_ref(item);
	}
	return value;
}

/* NULL for the library itself, which only says through which calls the error came. */
static const char *plugin_of(const bt_error_cause *cause)
{
	switch (bt_error_cause_get_actor_type(cause)) {
	case BT_ERROR_CAUSE_ACTOR_TYPE_COMPONENT:
		return bt_error_cause_component_actor_get_plugin_name(cause);
	case BT_ERROR_CAUSE_ACTOR_TYPE_COMPONENT_CLASS:
		return bt_error_cause_component_class_actor_get_plugin_name(cause);
	case BT_ERROR_CAUSE_ACTOR_TYPE_MESSAGE_ITERATOR:
		return bt_error_cause_message_iterator_actor_get_plugin_name(cause);
	default:
		return NULL;
	}
}

/* The library ends its messages with ": comp-addr=0x..., ...", which is of no use to a user. */
static int useful_length(const char *message)
{
	const char *dump = strstr(message, "-addr=");
	const char *colon = dump ? g_strrstr_len(message, dump - message, ": ") : NULL;
	return (int)(colon ? (size_t)(colon - message) : strlen(message));
}

/* Babeltrace 2.0's muxer only logs why it refuses a clock. This cause is all that it leaves. */
static bool is_about_clocks(const bt_error_cause *first)
{
	const char *message = bt_error_cause_get_message(first);
	return !g_strcmp0(plugin_of(first), "utils") &&
	       (strstr(message, "Cannot find the youngest") || strstr(message, "clock"));
}

/* The first cause is the deepest. Ours is a whole message; others need those that follow it. */
bool st_plugins_fail(GError **error)
{
	const bt_error *failure = bt_current_thread_take_error();
	if (!failure)
		return st_fail(error, ST_ERROR_IO, "Babeltrace failed and gave no reason");

	if (is_about_clocks(bt_error_borrow_cause_by_index(failure, 0))) {
		bt_error_release(failure);
		return st_fail(error, ST_ERROR_UNSUPPORTED,
			       "the inputs cannot be merged by time, as their clocks cannot be "
			       "compared: one has no known origin, or has no clock. Convert them "
			       "separately; or, if they do share a clock, run `babeltrace2 "
			       "--clock-force-correlate INPUTS -c sink.stacktrace.NAME`");
	}

	g_autoptr(GString) text = g_string_new(NULL);
	for (uint64_t i = 0; i < bt_error_get_cause_count(failure); i++) {
		const bt_error_cause *cause = bt_error_borrow_cause_by_index(failure, i);
		const char *message = bt_error_cause_get_message(cause);
		if (plugin_of(cause))
			g_string_append_printf(text, "%s%s", i ? "\n  " : "", message);
		else if (!i)
			g_string_append_len(text, message, useful_length(message));
		if (!g_strcmp0(plugin_of(cause), ST_OWN_PLUGIN))
			break;
	}
	bool is_usage =
		!g_strcmp0(bt_error_cause_get_file_name(bt_error_borrow_cause_by_index(failure, 0)),
			   ST_PARAMETER_ERROR_PLACE);
	bt_error_release(failure);
	return st_fail(error, is_usage ? ST_ERROR_PARAMETER : ST_ERROR_IO, "%s", text->str);
}
