#include "read/dtrace/json.h"

/* Enough for a brace, the indentation of the next line, and a key. */
#define OPENING_BYTES 64
/* An aggregation is a single object. */
#define MAX_OBJECT_BYTES (256 << 20)

static bool opens_with(const char *text, size_t size, const char *key)
{
	size_t at = 1;
	while (at < size && g_ascii_isspace(text[at]))
		at++;
	return size && *text == '{' && size - at >= strlen(key) &&
	       !memcmp(text + at, key, strlen(key));
}

/* A drop begins with its CPU, and a final aggregation may have no probe. */
static bool opens_probe(const char *text, size_t size)
{
	return opens_with(text, size, "\"timestamp\"") || opens_with(text, size, "\"cpu\"") ||
	       opens_with(text, size, "\"output\"") || opens_with(text, size, "\"aggregation-");
}

bool st_dtrace_json_begins(const char *text, size_t size)
{
	for (size_t i = 0; i < size && !st_dtrace_json_is_line_end(text[i]); i++)
		if (opens_with(text + i, size - i, "\"dtrace\"") || opens_probe(text + i, size - i))
			return true;
	return false;
}

#if ST_WITH_JANSSON

#include <jansson.h>

G_DEFINE_AUTOPTR_CLEANUP_FUNC(json_t, json_decref)

static int64_t number_of(const json_t *object, const char *key)
{
	const json_t *value = json_object_get(object, key);
	return json_is_integer(value) ? MAX(json_integer_value(value), -1) : -1;
}

static const char *text_of(const json_t *object, const char *key)
{
	return json_string_value(json_object_get(object, key));
}

/* What a stack helper says of a frame is the next frame, as it is in the text. */
static void add_frame(StTextFrames *frames, const json_t *frame)
{
	if (text_of(frame, "symbol"))
		st_dtrace_frames_add(frames, text_of(frame, "symbol"));
	if (text_of(frame, "annotation")) {
		g_autofree char *text = g_strdup_printf("[ %s ]", text_of(frame, "annotation"));
		st_dtrace_frames_add(frames, text);
	}
}

static bool add_frames(StTextFrames *frames, const json_t *object)
{
	static const char *const keys[] = {"stack-frames", "ustack-frames"};
	size_t before = frames->locations->len;
	for (size_t i = 0; i < G_N_ELEMENTS(keys); i++) {
		const json_t *list = json_object_get(object, keys[i]);
		for (size_t j = 0; j < json_array_size(list); j++)
			add_frame(frames, json_array_get(list, j));
	}
	return frames->locations->len > before;
}

static void add_key(StTextFrames *frames, const json_t *key)
{
	static const char *const names[] = {"value", "sym", "usym", "mod", "umod"};
	for (size_t i = 0; i < G_N_ELEMENTS(names); i++) {
		const json_t *value = json_object_get(key, names[i]);
		char digits[sizeof("-9223372036854775808")];
		g_snprintf(digits, sizeof(digits), "%" JSON_INTEGER_FORMAT,
			   json_integer_value(value));
		if (json_is_string(value) || json_is_integer(value))
			st_dtrace_frames_add_key(
				frames, json_is_string(value) ? json_string_value(value) : digits);
	}
}

/* As in the text: the row's value, or the total count of its histogram. Negative if it has none. */
static int64_t weight_of(const json_t *row)
{
	static const char *const names[] = {"count", "sum", "average", "min", "max", "stddev"};
	const json_t *buckets = json_object_get(row, "buckets");
	int64_t weight = buckets ? 0 : -1;
	for (size_t i = 0; i < json_array_size(buckets); i++) {
		const json_t *count = json_object_get(json_array_get(buckets, i), "count");
		if (__builtin_add_overflow(weight, json_integer_value(count), &weight))
			weight = INT64_MAX;
	}
	for (size_t i = 0; i < G_N_ELEMENTS(names) && weight < 0; i++)
		weight = number_of(row, names[i]);
	return weight;
}

/* Returns whether any row had a stack and a weight. */
static bool put_aggregation(StDtraceJson *json, const json_t *item, StCollector *collector)
{
	const json_t *rows = json_object_get(item, "aggregation-data");
	bool is_used = false;
	for (size_t i = 0; i < json_array_size(rows); i++) {
		const json_t *row = json_array_get(rows, i), *keys = json_object_get(row, "keys");
		int64_t weight = weight_of(row);
		bool has_stack = false;
		for (size_t j = 0; j < json_array_size(keys); j++)
			has_stack |= add_frames(json->frames, json_array_get(keys, j));
		for (size_t j = json_array_size(keys); j-- > 0;)
			add_key(json->frames, json_array_get(keys, j));
		if (has_stack && weight > 0)
			st_dtrace_probes_put_stack(json->probes, json->frames->locations, weight,
						   collector);
		is_used |= has_stack && weight >= 0;
		st_text_frames_empty(json->frames);
	}
	return is_used;
}

/* What the text layout would have shown. After printf()'s message come its arguments again. */
static void collect_output(const json_t *items, GString *output)
{
	bool after_message = false;
	for (size_t i = 0; i < json_array_size(items); i++) {
		const json_t *item = json_array_get(items, i);
		const json_t *value = json_object_get(item, "message");
		after_message |= value != NULL;
		if (!after_message)
			value = json_object_get(item, "value");
		if (json_is_string(value))
			g_string_append_printf(output, " %s", json_string_value(value));
		else if (json_is_integer(value))
			g_string_append_printf(output, " %" JSON_INTEGER_FORMAT,
					       json_integer_value(value));
	}
}

/* Returns whether anything in it was of use. */
static bool put_object(StDtraceJson *json, const json_t *object, StCollector *collector)
{
	StDtraceProbe probe;
	st_dtrace_probe_init(&probe);
	probe.time_ns = number_of(object, "timestamp");
	probe.cpu = number_of(object, "cpu");
	probe.provider = text_of(object, "provider");
	probe.module = text_of(object, "module");
	probe.function = text_of(object, "function");
	probe.name = text_of(object, "name");
	if (!g_strcmp0(probe.module, "INTERNAL")) {
		if (text_of(object, "msg"))
			st_dtrace_probes_drop(json->probes, text_of(object, "msg"));
		return true;
	}

	const json_t *items = json_object_get(object, "output");
	g_autoptr(GString) output = g_string_new(NULL);
	collect_output(items, output);
	probe.output = *g_strstrip(output->str) ? output->str : NULL;
	if (probe.name) {
		probe.kind = st_dtrace_kind_of(probe.name);
		probe.is_static = st_dtrace_is_static(&probe);
		st_dtrace_probes_put(json->probes, &probe, collector);
	}

	bool has_stack = false;
	for (size_t i = 0; i < json_array_size(items); i++)
		has_stack |= add_frames(json->frames, json_array_get(items, i));
	if (has_stack)
		st_dtrace_probes_put_stack(json->probes, json->frames->locations, 0, collector);
	st_text_frames_empty(json->frames);
	bool is_used = put_aggregation(json, object, collector) || probe.name || has_stack;
	for (size_t i = 0; i < json_array_size(items); i++)
		is_used |= put_aggregation(json, json_array_get(items, i), collector);
	return is_used;
}

static uint64_t line_number(const StDtraceJson *json)
{
	return st_input_line_number(json->lines->input) + 1;
}

/* Between probes, all but the document's own frame is skipped text. */
static bool find_probe(StDtraceJson *json)
{
	StInput *input = json->lines->input;
	bool has_words = false, has_quotes = false;
	for (StBytes bytes; (bytes = st_input_peek(input, 1)).left; st_input_skip_text(input, 1)) {
		char next = (char)*bytes.at;
		has_words |= g_ascii_isalnum(next);
		has_quotes |= next == '"';
		if (st_dtrace_json_is_line_end(next)) {
			st_lines_skip_earlier(json->lines, line_number(json),
					      has_words && !has_quotes);
			has_words = has_quotes = false;
		} else if (next == '{') {
			bytes = st_input_peek(input, OPENING_BYTES);
			if (opens_probe((const char *)bytes.at, bytes.left))
				return true;
		}
		json->open_braces += (next == '{') - (next == '}');
	}
	if (json->open_braces > 0)
		st_lines_lack(json->lines, line_number(json), "its JSON has no end");
	return false;
}

/* The object that begins here, or as much as there is of it. */
static StBytes peek_object(StDtraceJson *json)
{
	StInput *input = json->lines->input;
	StBytes bytes = {0};
	size_t size = 0, depth = 0;
	bool in_string = false, is_escaped = false;
	do {
		if (size == bytes.left) {
			/* Ask a pipe for no more than is sure to come. */
			bytes = st_input_peek(input, size + (st_input_size(input) < 0 ? 1 : 4096));
			if (size == bytes.left)
				break;
		}
		uint8_t next = bytes.at[size++];
		in_string = !st_dtrace_json_is_line_end(next) &&
			    in_string != (next == '"' && !is_escaped);
		is_escaped = next == '\\' && !is_escaped;
		if (!in_string)
			depth += (next == '{') - (next == '}');
	} while (depth && size < MAX_OBJECT_BYTES);
	return st_bytes(bytes.at, size);
}

StReadStatus st_dtrace_json_read(StDtraceJson *json, StCollector *collector, GError **error)
{
	if (!find_probe(json))
		return ST_READ_END;

	StInput *input = json->lines->input;
	uint64_t first_line = line_number(json);
	StBytes bytes = peek_object(json);
	if (bytes.left == MAX_OBJECT_BYTES) {
		st_fail(error, ST_ERROR_LIMIT,
			"%s: the probe on line %" G_GUINT64_FORMAT
			" is longer than the limit of 256 MiB; print large aggregations as text",
			st_input_name(input), first_line);
		return ST_READ_ERROR;
	}
	g_autoptr(json_t) object = json_loadb((const char *)bytes.at, bytes.left, 0, NULL);
	st_input_skip_text(input, bytes.left);
	if (!object)
		st_lines_lack(json->lines, first_line, "a probe's JSON is broken");
	if (object && put_object(json, object, collector))
		st_lines_use(json->lines);
	else
		st_lines_skip_earlier(json->lines, first_line, line_number(json) - first_line + 1);
	return ST_READ_MORE;
}

#else

StReadStatus st_dtrace_json_read(StDtraceJson *json, StCollector *collector G_GNUC_UNUSED,
				 GError **error)
{
	st_fail(error, ST_ERROR_UNSUPPORTED,
		"%s is JSON, which this build cannot read; install Jansson (libjansson-dev) and "
		"build with -DST_WITH_JANSSON=ON",
		st_input_name(json->lines->input));
	return ST_READ_ERROR;
}

#endif
