/* Reads a stored JSON report as a baseline. Keys that a later release adds are ignored. */
#include "write/report/baseline.h"

#if ST_WITH_JANSSON

#include <jansson.h>

#define REMEDY "give a recording, folded stacks, or a report written with format=\"json\""

G_DEFINE_AUTOPTR_CLEANUP_FUNC(json_t, json_decref)

static json_t *load(const char *path, GError **error)
{
	g_autofree char *text = NULL;
	size_t size;
	g_autoptr(GError) cause = NULL;
	if (!g_file_get_contents(path, &text, &size, &cause)) {
		st_fail(error, ST_ERROR_IO, "cannot read the baseline: %s; " REMEDY,
			cause->message);
		return NULL;
	}

	size_t mark_bytes = g_str_has_prefix(text, "\xef\xbb\xbf") ? 3 : 0;
	json_error_t fault;
	json_t *root = json_loadb(text + mark_bytes, size - mark_bytes, 0, &fault);
	if (!root) {
		g_autofree char *detail = st_text_printable(fault.text);
		st_fail(error, ST_ERROR_FORMAT,
			"%s:%d: the baseline is not JSON in UTF-8 (%s); " REMEDY, path, fault.line,
			detail);
	}
	return root;
}

static bool check_version(const char *path, json_t *root, GError **error)
{
	const char *format = "";
	json_int_t version = 0;
	json_unpack(root, "{s:s, s:I}", "format", &format, "version", &version);
	if (!g_str_equal(format, ST_REPORT_FORMAT) || version < 1)
		return st_fail(error, ST_ERROR_FORMAT, "%s: the baseline is not a report; " REMEDY,
			       path);
	if (version > ST_REPORT_VERSION)
		return st_fail(
			error, ST_ERROR_UNSUPPORTED,
			"%s: the baseline is a report of version %" JSON_INTEGER_FORMAT
			", and %d is the newest known here; upgrade bt2-stacktrace, or " REMEDY,
			path, version, ST_REPORT_VERSION);
	return true;
}

static const char *keep_text(StBaseline *baseline, const json_t *object, const char *key)
{
	const char *text = json_string_value(json_object_get(object, key));
	return g_string_chunk_insert_const(baseline->strings, text ? text : "");
}

/* Returns the key whose value is wrong, or NULL. */
static const char *read_entry(StBaseline *baseline, const json_t *object)
{
	if (!json_is_string(json_object_get(object, "name")))
		return "name";
	const char *name_key = json_object_get(object, "full_name") ? "full_name" : "name";
	StBaselineEntry entry = {
		.function = {
			.name = keep_text(baseline, object, name_key),
			.binary = keep_text(baseline, object, "binary"),
			.file = keep_text(baseline, object, "file"),
			.category = keep_text(baseline, object, "category"),
			.line = json_integer_value(json_object_get(object, "line")),
		}};
	for (StFigure figure = 0; figure < ST_FIGURES; figure++) {
		const json_t *value = json_object_get(object, st_figures[figure].key);
		if (!value || json_is_null(value))
			entry.figures[figure] = ST_UNKNOWN;
		else if (json_is_integer(value) && json_integer_value(value) >= 0)
			entry.figures[figure] = json_integer_value(value);
		else
			return st_figures[figure].key;
	}
	g_array_append_val(baseline->entries, entry);
	return NULL;
}

static bool read_report(StBaseline *baseline, json_t *root, GError **error)
{
	const char *unit;
	json_int_t gaps, lost, n_functions;
	int interrupted;
	json_error_t fault;
	if (json_unpack_ex(root, &fault, 0, "{s:s, s:I, s:I, s:b, s:I, s:[]}", "time_unit", &unit,
			   "gaps", &gaps, "lost_events", &lost, "interrupted", &interrupted,
			   "function_count", &n_functions, "functions"))
		return st_fail(error, ST_ERROR_FORMAT, "%s: the baseline is damaged (%s); " REMEDY,
			       baseline->path, fault.text);

	const json_t *functions = json_object_get(root, "functions");
	baseline->time_unit = g_string_chunk_insert(baseline->strings, unit);
	baseline->has_gaps =
		gaps || lost || interrupted || json_array_size(json_object_get(root, "incomplete"));
	baseline->is_partial = n_functions > (json_int_t)json_array_size(functions);
	for (size_t i = 0; i < json_array_size(functions); i++) {
		const char *key = read_entry(baseline, json_array_get(functions, i));
		if (key)
			return st_fail(error, ST_ERROR_FORMAT,
				       "%s: function %zu of the baseline has a wrong `%s`; " REMEDY,
				       baseline->path, i + 1, key);
	}
	return true;
}

bool st_baseline_read_json(StBaseline *baseline, GError **error)
{
	g_autoptr(json_t) root = load(baseline->path, error);
	return root && check_version(baseline->path, root, error) &&
	       read_report(baseline, root, error);
}

#else

bool st_baseline_read_json(StBaseline *baseline, GError **error)
{
	return st_fail(error, ST_ERROR_UNSUPPORTED,
		       "%s: this build cannot read a JSON baseline; install Jansson "
		       "(libjansson-dev) and build "
		       "with -DST_WITH_JANSSON=ON",
		       baseline->path);
}

#endif
