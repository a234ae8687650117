#include "messages/traces.h"

#include "model/schema.h"

static char *value_text(const bt_value *value)
{
	if (value && bt_value_is_signed_integer(value))
		return g_strdup_printf("%" G_GINT64_FORMAT, bt_value_integer_signed_get(value));
	return g_strdup(value && bt_value_is_string(value) ? bt_value_string_get(value) : "");
}

static char *entry_text(const void *trace, const char *name)
{
	return value_text(bt_trace_borrow_environment_entry_value_by_name_const(trace, name));
}

static bool has_event(const void *trace, const char *glob)
{
	const bt_trace_class *class = bt_trace_borrow_class_const(trace);
	for (uint64_t i = 0; i < bt_trace_class_get_stream_class_count(class); i++) {
		const bt_stream_class *channel =
			bt_trace_class_borrow_stream_class_by_index_const(class, i);
		for (uint64_t k = 0; k < bt_stream_class_get_event_class_count(channel); k++) {
			const char *name = bt_event_class_get_name(
				bt_stream_class_borrow_event_class_by_index_const(channel, k));
			if (name && g_pattern_match_simple(glob, name))
				return true;
		}
	}
	return false;
}

/* A sum, since entries come in no particular order. */
static char *fingerprint(const bt_trace *trace)
{
	uint64_t sum = 0;
	for (uint64_t i = 0; i < bt_trace_get_environment_entry_count(trace); i++) {
		const char *name;
		const bt_value *value;
		bt_trace_borrow_environment_entry_by_index_const(trace, i, &name, &value);
		g_autofree char *text = value_text(value);
		g_autofree char *entry = g_strconcat(name, "=", text, NULL);
		g_autofree char *digest =
			g_compute_checksum_for_string(G_CHECKSUM_SHA256, entry, -1);
		digest[16] = '\0';
		sum += g_ascii_strtoull(digest, NULL, 16);
	}
	return g_strdup_printf("%016" G_GINT64_MODIFIER "x", sum);
}

static void describe_ours(StTraceInfo *info, unsigned ordinal)
{
	g_autofree char *content = entry_text(info->trace, ST_ENV_CONTENT);
	g_autofree char *unit = entry_text(info->trace, ST_ENV_TIME_UNIT);
	g_autofree char *recording = entry_text(info->trace, ST_ENV_RECORDING);
	g_autofree char *companion = entry_text(info->trace, ST_ENV_COMPANION);
	g_autofree char *streams = entry_text(info->trace, ST_ENV_STREAMS);
	info->recording = *recording ? g_strdup(recording) : g_strdup_printf("%u", ordinal);
	info->feed = (StFeedInfo){info->recording, .is_companion = g_str_equal(companion, "1"),
				  .holds_calls = g_str_equal(content, "calls"), .owner = info,
				  .n_streams = g_ascii_strtoull(streams, NULL, 10)};
	for (StTimeUnit i = 0; i < ST_TIME_UNITS; i++)
		if (g_str_equal(unit, st_time_unit_names[i]))
			info->feed.time_unit = i;
}

StTraceInfo *st_trace_info_new(const bt_trace *trace, StLttngMeaning *meaning, unsigned ordinal,
			       bool is_live, GError **error)
{
	g_autofree char *format = entry_text(trace, ST_ENV_FORMAT);
	if (g_ascii_strtoll(format, NULL, 10) > ST_FORMAT_VERSION) {
		st_fail(error, ST_ERROR_UNSUPPORTED,
			"these stacktrace events have format %s, and this release reads up to %d: "
			"use a newer one",
			format, ST_FORMAT_VERSION);
		return NULL;
	}

	StTraceInfo *info = g_new0(StTraceInfo, 1);
	bt_trace_get_ref(info->trace = trace);
	info->fingerprint = fingerprint(trace);
	info->is_summarized = bt_value_map_has_entry(bt_trace_borrow_user_attributes_const(trace),
						     ST_ATTRIBUTE_SUMMARIZED);
	if (*format) {
		describe_ours(info, ordinal);
		return info;
	}
	size_t n_channels =
		bt_trace_class_get_stream_class_count(bt_trace_borrow_class_const(trace));
	info->foreign =
		st_lttng_add_trace(meaning, &(StLttngTraceFacts){entry_text, has_event, trace,
								 ordinal, n_channels, is_live});
	info->feed = info->foreign->feed;
	info->recording = g_strdup(info->feed.recording);
	return info;
}

void st_trace_info_free(StTraceInfo *info)
{
	bt_trace_put_ref(info->trace);
	g_free(info->recording);
	g_free(info->fingerprint);
	g_free(info);
}

void st_trace_info_share_search(const StTraceInfo *info, StEngine *engine)
{
	const bt_value *attributes = bt_trace_borrow_user_attributes_const(info->trace);
	const bt_value *list =
		bt_value_map_borrow_entry_value_const(attributes, ST_ATTRIBUTE_DIRECTORIES);
	g_autoptr(GPtrArray) directories = g_ptr_array_new_with_free_func(g_free);
	for (uint64_t i = 0; list && bt_value_is_array(list) && i < bt_value_array_get_length(list);
	     i++)
		g_ptr_array_add(directories,
				value_text(bt_value_array_borrow_element_by_index_const(list, i)));
	g_ptr_array_add(directories, NULL);
	g_autofree char *prefix =
		value_text(bt_value_map_borrow_entry_value_const(attributes, ST_ATTRIBUTE_PREFIX));
	st_engine_add_search(engine, &(StImageSearch){*prefix ? prefix : NULL,
						      (const char *const *)directories->pdata});
}
