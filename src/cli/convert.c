/* The subcommands that run a sink. */
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/overlap.h"
#include "cli/commands.h"

#include "cli/monitor.h"
#include "cli/run.h"
#include "convert/discover.h"

const StParamSpec st_convert_params[] = {
	{"input-format", ST_PARAM_STRING,
	 .help = "The source that reads the inputs, such as perf-script, intel-pt or ctf.fs. "
		 "Standard input, pipes and raw streams need it; other inputs are recognised."},
	{"progress", ST_PARAM_BOOL, "true",
	 .help = "Show a bar during long work, if standard error is a terminal."},
	{0},
};

static bool is_given(const GArray *given, const char *name)
{
	for (size_t i = 0; i < given->len; i++)
		if (g_str_equal(g_array_index(given, StFlag, i).name, name))
			return true;
	return false;
}

static void move_inputs_to_operands(StFlags *flags)
{
	for (size_t i = 0; i < flags->given->len;) {
		const StFlag *flag = &g_array_index(flags->given, StFlag, i);
		if (g_str_equal(flag->name, "inputs")) {
			g_ptr_array_add(flags->operands, (char *)flag->value);
			g_array_remove_index(flags->given, i);
		} else {
			i++;
		}
	}
}

/* `paths` keeps the values of the added flags. */
static void use_kept_binaries(GArray *given, const GPtrArray *inputs, GHashTable *paths)
{
	for (size_t i = 0; i < inputs->len; i++) {
		g_autofree char *path = st_discover_kept_binaries(inputs->pdata[i]);
		if (!path || g_hash_table_contains(paths, path))
			continue;
		StFlag flag = {is_given(given, "target-prefix") ? "debug-info-dir"
								: "target-prefix",
			       path};
		g_array_append_val(given, flag);
		g_hash_table_add(paths, g_steal_pointer(&path));
	}
}

/* Returns the value of the added flag, or NULL. */
static char *use_kept_console(const StWriterClass *writer, const StFlags *flags)
{
	if (!g_str_equal(writer->name, "viewer") || is_given(flags->given, "console"))
		return NULL;
	g_autofree char *path = g_build_filename(flags->operands->pdata[0], ST_KEPT_CONSOLE, NULL);
	g_autofree char *trace =
		g_build_filename(flags->operands->pdata[0], ST_EMULATED_TRACE, NULL);
	/* Another tracer's console.log would not be on the trace's clock. */
	if (!g_file_test(path, G_FILE_TEST_IS_REGULAR) || !g_file_test(trace, G_FILE_TEST_IS_DIR))
		return NULL;
	StFlag flag = {"console", path};
	g_array_append_val(flags->given, flag);
	return g_steal_pointer(&path);
}

/* Empty for a CTF trace or another plugin's source, which take none of our flags. */
static StTables tables_of(const StSource *source)
{
	const StReaderClass *reader = st_source_find_reader(source);
	return reader && !st_source_reads_ctf(source) ? st_formats_source_tables(reader)
						      : (StTables){0};
}

static bool has_map(const GArray *given, const StParamSpec *spec)
{
	for (size_t i = 0; i < given->len; i++) {
		const StFlag *flag = &g_array_index(given, StFlag, i);
		if (g_str_equal(flag->name, spec->name) && st_flags_is_map(spec, flag->value))
			return true;
	}
	return false;
}

/* `images` is files to a source, and globs to a sink. A bare value is a file if it can be one. */
static bool is_only_a_glob(const StFlag *flag, const GArray *given, const StTables *source,
			   const StTables *sink)
{
	const StParamSpec *spec = st_flags_find_spec(source->tables, flag->name);
	const StParamSpec *sinks = st_flags_find_spec(sink->tables, flag->name);
	return spec && spec->fields && sinks && !sinks->fields &&
	       !st_flags_is_map(spec, flag->value) &&
	       (has_map(given, spec) || !g_file_test(flag->value, G_FILE_TEST_IS_REGULAR));
}

static void configure_source(StSource *source, const GArray *given, const StTables *sink)
{
	StTables tables = tables_of(source);
	g_autoptr(GArray) own = g_array_new(FALSE, FALSE, sizeof(StFlag));
	for (size_t i = 0; i < given->len; i++)
		if (!is_only_a_glob(&g_array_index(given, StFlag, i), given, &tables, sink))
			g_array_append_val(own, g_array_index(given, StFlag, i));
	source->given = g_variant_ref_sink(st_flags_to_dictionary(own, tables.tables));
	bt_value *params = st_plugins_new_value(source->given);
	bt_value_map_extend(source->params, params);
	bt_value_put_ref(params);
}

/* A name that both sides have goes to both, unless it is written as only a source can take it. */
static bool route(const StFlag *flag, const GPtrArray *sources, const StTables *sink,
		  GArray *for_sink, GError **error)
{
	bool is_used =
		st_flags_find_spec((const StParamSpec *[]){st_convert_params, NULL}, flag->name);
	for (size_t i = 0; i < sources->len; i++) {
		StTables tables = tables_of(sources->pdata[i]);
		const StParamSpec *spec = st_flags_find_spec(tables.tables, flag->name);
		const StParamSpec *sinks = st_flags_find_spec(sink->tables, flag->name);
		if (spec && st_flags_is_map(spec, flag->value) && !(sinks && sinks->fields))
			return true;
		is_used |= spec != NULL;
	}
	if (st_flags_find_spec(sink->tables, flag->name))
		g_array_append_vals(for_sink, flag, 1);
	else if (!is_used)
		return st_fail(error, ST_ERROR_PARAMETER, "--%s does not apply to %s", flag->name,
			       st_source_input(sources->pdata[0], 0));
	return true;
}

static GVariant *new_sink_params(const StWriterClass *writer, const GArray *given,
				 const GPtrArray *sources, GError **error)
{
	StTables tables = st_formats_sink_tables(writer);
	g_autoptr(GArray) for_sink = g_array_new(FALSE, FALSE, sizeof(StFlag));
	for (size_t i = 0; i < given->len; i++)
		if (!route(&g_array_index(given, StFlag, i), sources, &tables, for_sink, error))
			return NULL;

	return g_variant_ref_sink(st_flags_to_dictionary(for_sink, tables.tables));
}

static const char *output_path(const StWriterClass *writer, const StParams *params)
{
	const char *given = st_params_string(params, "path");
	return given ? given : writer->default_path;
}

static bool spares_inputs(const char *path, const GPtrArray *inputs, GError **error)
{
	for (size_t i = 0; i < inputs->len; i++)
		if (!st_overlap_check(path, inputs->pdata[i], error))
			return false;
	return true;
}

/* The bar must not mix with output that flows to the terminal, or to a pager. */
static bool has_room_for_bar(const StWriterClass *writer, const StParams *params)
{
	const char *path = output_path(writer, params);
	struct stat output;
	if (!st_progress_has_terminal() || fstat(STDOUT_FILENO, &output))
		return false;
	if (path && !g_str_equal(path, "-"))
		return true;
	return isatty(STDOUT_FILENO) ? writer->terminal != ST_TERMINAL_AS_IT_READS
				     : !S_ISFIFO(output.st_mode);
}

bool st_convert(const StWriterClass *writer, StFlags *flags, int *status, GError **error)
{
	move_inputs_to_operands(flags);
	if (!flags->operands->len)
		return st_fail(error, ST_ERROR_PARAMETER,
			       "name an input, as in `" ST_COMMAND " %s trace`", writer->name);
	const StParamSpec *own_tables[] = {st_convert_params, NULL};
	g_autoptr(StParams) own =
		st_params_new(own_tables, st_flags_to_dictionary(flags->given, own_tables), error);
	g_autoptr(StPlugins) plugins = own ? st_plugins_load(error) : NULL;
	if (!plugins)
		return false;
	g_autoptr(GPtrArray) sources = st_sources_find(
		plugins, flags->operands, st_params_string(own, "input-format"), error);
	if (!sources)
		return false;

	g_autoptr(GPtrArray) inputs = st_sources_list_inputs(sources);
	g_autoptr(GHashTable) kept = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
	use_kept_binaries(flags->given, inputs, kept);
	G_GNUC_UNUSED g_autofree char *console = use_kept_console(writer, flags);
	StTables tables = st_formats_sink_tables(writer);
	for (size_t i = 0; i < sources->len; i++)
		configure_source(sources->pdata[i], flags->given, &tables);
	g_autoptr(GVariant) given = new_sink_params(writer, flags->given, sources, error);
	g_autoptr(StParams) params = given ? st_params_new(tables.tables, given, error) : NULL;
	if (!params || !spares_inputs(output_path(writer, params), inputs, error))
		return false;

	bool shows_bar = st_params_bool(own, "progress") && has_room_for_bar(writer, params);
	StMonitor *monitor = st_monitor_start(shows_bar ? inputs : NULL);
	if (writer->terminal == ST_TERMINAL_TAKEN_OVER)
		st_monitor_expect_browsing(monitor);
	StJob job = {plugins, sources, writer, given, monitor};
	bool ok = st_sources_are_own(sources) ? st_run_readers(&job, error)
					      : st_run_graph(&job, error);
	int signal_number = st_monitor_stop(monitor);
	if (signal_number)
		*status = W_EXITCODE(0, signal_number);
	return ok;
}
