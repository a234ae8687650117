#include "traces.h"

#include "model/schema.h"

static char *value_text(const bt_value *value)
{
	if (value && bt_value_is_signed_integer(value))
		return g_strdup_printf("%" G_GINT64_FORMAT, bt_value_integer_signed_get(value));
	return g_strdup(value && bt_value_is_string(value) ? bt_value_string_get(value) : "");
}

static char *entry_text(const bt_trace *trace, const char *name)
{
	return value_text(bt_trace_borrow_environment_entry_value_by_name_const(trace, name));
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

StTraceInfo *st_trace_info_new(const bt_trace *trace, unsigned ordinal, GError **error)
{
	g_autofree char *format = entry_text(trace, ST_ENV_FORMAT);
	if (g_ascii_strtoll(format, NULL, 10) > ST_FORMAT_VERSION) {
		st_fail(error, ST_ERROR_UNSUPPORTED,
			"these stacktrace events have format %s, and this release reads up to %d: "
			"use a newer one",
			format, ST_FORMAT_VERSION);
		return NULL;
	}

	g_autofree char *content = entry_text(trace, ST_ENV_CONTENT);
	g_autofree char *unit = entry_text(trace, ST_ENV_TIME_UNIT);
	g_autofree char *pid = entry_text(trace, "vpid");
	g_autofree char *host = entry_text(trace, "hostname");
	g_autofree char *session = entry_text(trace, "trace_name");
	g_autofree char *created = entry_text(trace, "trace_creation_datetime");
	g_autofree char *major = entry_text(trace, "tracer_major");
	g_autofree char *minor = entry_text(trace, "tracer_minor");

	StTraceInfo *info = g_new0(StTraceInfo, 1);
	bt_trace_get_ref(info->trace = trace);
	info->recording = *created ? g_strjoin("/", host, session, created, NULL)
				   : g_strdup_printf("%u", ordinal);
	g_autofree char *own = entry_text(trace, ST_ENV_RECORDING);
	if (*own) {
		g_free(info->recording);
		info->recording = g_steal_pointer(&own);
	}
	info->fingerprint = fingerprint(trace);
	info->pid = *pid ? g_ascii_strtoll(pid, NULL, 10) : ST_ID_NONE;
	for (StTimeUnit i = 0; i < ST_TIME_UNITS; i++)
		if (g_str_equal(unit, st_time_unit_names[i]))
			info->time_unit = i;
	info->is_ours = *format;
	info->holds_calls = g_str_equal(content, "calls");
	info->is_summarized = bt_value_map_has_entry(bt_trace_borrow_user_attributes_const(trace),
						     ST_ATTRIBUTE_SUMMARIZED);
	info->is_ring_buffer = *created;
	/* From 2.15, LTTng opens no packet before there is an event for it. */
	info->opens_early = g_str_equal(major, "2") && g_ascii_strtoll(minor, NULL, 10) < 15;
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
