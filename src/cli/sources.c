#include "cli/sources.h"

#include <sys/stat.h>
#include <unistd.h>

#include "convert/discover.h"
#include "formats.h"
#include "read/lttng/reader.h"

#define FAST_CTF_SOURCE "lttng"

typedef struct {
	StDiscovery discovery;
	const StPlugins *plugins;
	GPtrArray *sources;
	bool wants_ctf; /* And nothing else. */
} Search;

const char *st_source_class_name(const StSource *source)
{
	return bt_component_class_get_name(
		bt_component_class_source_as_component_class_const(source->class));
}

static bool is(const StSource *source, const char *plugin, const char *class)
{
	return g_str_equal(bt_plugin_get_name(source->plugin), plugin) &&
	       g_str_equal(st_source_class_name(source), class);
}

bool st_source_reads_ctf(const StSource *source)
{
	return is(source, "ctf", "fs") || is(source, ST_OWN_PLUGIN, FAST_CTF_SOURCE);
}

const StReaderClass *st_source_find_reader(const StSource *source)
{
	for (const StReaderClass *const *reader = st_readers; *reader; reader++)
		if (is(source, ST_OWN_PLUGIN, (*reader)->name))
			return *reader;
	return is(source, ST_OWN_PLUGIN, FAST_CTF_SOURCE) ? &st_lttng_reader : NULL;
}

bool st_sources_are_own(const GPtrArray *sources)
{
	for (size_t i = 0; i < sources->len; i++)
		if (!st_source_find_reader(sources->pdata[i]))
			return false;
	return true;
}

static bt_value *borrow_inputs(const StSource *source)
{
	return bt_value_map_borrow_entry_value(source->params, "inputs");
}

size_t st_source_count_inputs(const StSource *source)
{
	return bt_value_array_get_length(borrow_inputs(source));
}

const char *st_source_input(const StSource *source, size_t index)
{
	return bt_value_string_get(
		bt_value_array_borrow_element_by_index(borrow_inputs(source), index));
}

GPtrArray *st_sources_list_inputs(const GPtrArray *sources)
{
	GPtrArray *inputs = g_ptr_array_new();
	for (size_t i = 0; i < sources->len; i++)
		for (size_t k = 0; k < st_source_count_inputs(sources->pdata[i]); k++)
			g_ptr_array_add(inputs, (char *)st_source_input(sources->pdata[i], k));
	return inputs;
}

bool st_sources_read_pipe(const GPtrArray *sources)
{
	g_autoptr(GPtrArray) inputs = st_sources_list_inputs(sources);
	for (size_t i = 0; i < inputs->len; i++) {
		struct stat status;
		const char *path = inputs->pdata[i];
		if (!(g_str_equal(path, "-") ? fstat(STDIN_FILENO, &status)
					     : stat(path, &status)) &&
		    S_ISFIFO(status.st_mode))
			return true;
	}
	return false;
}

static void source_free(StSource *source)
{
	g_clear_pointer(&source->given, g_variant_unref);
	bt_value_put_ref(source->params);
	g_free(source->group);
	g_free(source);
}

static void add_input(Search *search, const StSource *claim, const char *input)
{
	StSource *source = NULL;
	for (size_t i = 0; claim->group && !source && i < search->sources->len; i++) {
		StSource *other = search->sources->pdata[i];
		if (other->class == claim->class && !g_strcmp0(other->group, claim->group))
			source = other;
	}
	if (!source) {
		source = g_new(StSource, 1);
		*source = (StSource){claim->plugin, claim->class, g_strdup(claim->group),
				     bt_value_map_create()};
		bt_value_map_insert_empty_array_entry(source->params, "inputs", NULL);
		/* Otherwise a mistyped session name would be waited for without end. */
		if (is(source, "ctf", "lttng-live"))
			bt_value_map_insert_string_entry(source->params, "session-not-found-action",
							 "fail");
		g_ptr_array_add(search->sources, source);
	}
	bt_value_array_append_string_element(borrow_inputs(source), input);
	search->discovery.n_claims++;
}

static const bt_value *member(const bt_value *map, const char *name, bt_value_type type)
{
	const bt_value *value = map && bt_value_is_map(map)
					? bt_value_map_borrow_entry_value_const(map, name)
					: NULL;
	return value && bt_value_get_type(value) == type ? value : NULL;
}

/* Makes `candidate` the `best` if it claims the input with more than `*best_weight`. */
static bool ask(StSource candidate, const bt_value *question, StSource *best, double *best_weight,
		GError **error)
{
	const bt_value *answer =
		st_plugins_query(candidate.class, "babeltrace.support-info", question);
	const bt_error *failure = bt_current_thread_take_error();
	if (failure) {
		/* ctf.fs logs its reasons, and leaves none here. */
		bt_error_release(failure);
		if (st_discover_is_ctf_2(
			    bt_value_string_get(member(question, "input", BT_VALUE_TYPE_STRING))))
			return st_fail(error, ST_ERROR_UNSUPPORTED,
				       "the trace is CTF 2, which this Babeltrace cannot read; use "
				       "Babeltrace 2.1, or start lttng-sessiond with "
				       "LTTNG_SESSIOND_DEFAULT_TRACE_FORMAT=ctf-1.8");
		return st_fail(error, ST_ERROR_IO,
			       "source.%s.%s fails on it: is it damaged, or cut short? babeltrace2 "
			       "tells more when given the same path",
			       bt_plugin_get_name(candidate.plugin),
			       st_source_class_name(&candidate));
	}
	if (!answer)
		return true;

	const bt_value *weight =
		bt_value_is_real(answer) ? answer : member(answer, "weight", BT_VALUE_TYPE_REAL);
	const bt_value *group = member(answer, "group", BT_VALUE_TYPE_STRING);
	if (weight && bt_value_real_get(weight) > *best_weight) {
		*best_weight = bt_value_real_get(weight);
		g_free(best->group);
		*best = candidate;
		best->group = group ? g_strdup(bt_value_string_get(group)) : NULL;
	}
	bt_value_put_ref(answer);
	return true;
}

/* Gives `input` to the class that claims it most, if any does. */
static bool offer(StDiscovery *discovery, const char *input, const char *type, GError **error)
{
	Search *search = (Search *)discovery;
	bt_value *question = bt_value_map_create();
	bt_value_map_insert_string_entry(question, "input", input);
	bt_value_map_insert_string_entry(question, "type", type);

	StSource best = {0};
	double weight = 0;
	bool ok = true;
	for (size_t i = 0; ok && i < search->plugins->all->len; i++) {
		StSource next = {search->plugins->all->pdata[i]};
		for (uint64_t k = 0;
		     ok && k < bt_plugin_get_source_component_class_count(next.plugin); k++) {
			next.class = bt_plugin_borrow_source_component_class_by_index_const(
				next.plugin, k);
			if (!search->wants_ctf || st_source_reads_ctf(&next))
				ok = ask(next, question, &best, &weight, error);
		}
	}
	if (ok && best.class)
		add_input(search, &best, input);
	if (!ok)
		g_prefix_error(error, "%s: ", input);
	g_free(best.group);
	bt_value_put_ref(question);
	return ok;
}

/*
 * An output that was left inside a recording would count each call twice. Our own recorders put
 * their traces beside those of other tracers on purpose.
 */
static void note_mixture(const GPtrArray *sources, size_t first, const char *directory)
{
	const StSource *one = NULL;
	for (size_t i = first; i < sources->len; i++) {
		const StSource *other = sources->pdata[i];
		if (is(other, ST_OWN_PLUGIN, "direct"))
			continue;
		if (one && one->class != other->class) {
			g_autoptr(StNotes) notes = st_notes_new();
			st_notes_add(notes,
				     "%s holds several kinds of trace, which are merged, such as "
				     "%s and %s; name one to read it alone",
				     directory, st_source_input(one, 0), st_source_input(other, 0));
			st_notes_print(notes);
			return;
		}
		one = other;
	}
}

static bool discover(Search *search, const GPtrArray *inputs, GError **error)
{
	bool ok = true;
	for (size_t i = 0; ok && i < inputs->len; i++) {
		size_t n_sources = search->sources->len;
		ok = st_discover(&search->discovery, inputs->pdata[i], error);
		note_mixture(search->sources, n_sources, inputs->pdata[i]);
	}
	st_discovery_clear(&search->discovery);
	return ok;
}

/* Our reader of LTTng traces is faster than ctf.fs, but knows less of CTF. Of damage it says more.
 */
static void prefer_fast_source(const bt_plugin *own, StSource *source)
{
	const bt_component_class_source *fast =
		bt_plugin_borrow_source_component_class_by_name_const(own, FAST_CTF_SOURCE);
	if (!fast || !is(source, "ctf", "fs"))
		return;

	const bt_value *answer = st_plugins_query(fast, "stacktrace.can-read", source->params);
	const bt_value *accepted = member(answer, "accepted", BT_VALUE_TYPE_BOOL);
	const bt_value *damaged = member(answer, "damaged", BT_VALUE_TYPE_BOOL);
	if ((accepted && bt_value_bool_get(accepted)) || (damaged && bt_value_bool_get(damaged))) {
		source->plugin = own;
		source->class = fast;
	}
	bt_value_put_ref(answer);
	bt_current_thread_clear_error();
}

static bool look_up_format(const StPlugins *plugins, const char *format, StSource *source,
			   GError **error)
{
	const char *dot = strchr(format, '.');
	g_autofree char *plugin = dot ? g_strndup(format, dot - format) : g_strdup(ST_OWN_PLUGIN);
	source->plugin = st_plugins_borrow(plugins, plugin, error);
	if (!source->plugin)
		return false;
	source->class = bt_plugin_borrow_source_component_class_by_name_const(
		source->plugin, dot ? dot + 1 : format);
	if (source->class)
		return true;

	g_autoptr(GString) known = g_string_new(NULL);
	for (uint64_t i = 0; i < bt_plugin_get_source_component_class_count(source->plugin); i++) {
		StSource other = {.class = bt_plugin_borrow_source_component_class_by_index_const(
					  source->plugin, i)};
		g_string_append_printf(known, "%s%s", i ? ", " : "", st_source_class_name(&other));
	}
	return st_fail(error, ST_ERROR_PARAMETER,
		       "unknown input format `%s`; the known ones are %s, and any PLUGIN.SOURCE "
		       "such as ctf.fs",
		       format, known->str);
}

GPtrArray *st_sources_find(const StPlugins *plugins, const GPtrArray *inputs, const char *format,
			   GError **error)
{
	StSource named = {0};
	if (format && !look_up_format(plugins, format, &named, error))
		return NULL;

	g_autoptr(GPtrArray) sources = g_ptr_array_new_with_free_func((GDestroyNotify)source_free);
	Search search = {{offer}, plugins, sources, format != NULL};
	/* A CTF trace lies some levels below the directory that users name, whoever reads it. */
	bool discovers = !format || st_source_reads_ctf(&named);
	for (size_t i = 0; !discovers && i < inputs->len; i++)
		add_input(&search, &named, inputs->pdata[i]);
	if (discovers && !discover(&search, inputs, error))
		return NULL;

	for (size_t i = 0; discovers && i < sources->len; i++) {
		StSource *source = sources->pdata[i];
		if (!format) {
			prefer_fast_source(plugins->all->pdata[0], source);
		} else {
			source->plugin = named.plugin;
			source->class = named.class;
		}
	}
	return g_steal_pointer(&sources);
}
