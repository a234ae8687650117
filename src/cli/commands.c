#include "cli/commands.h"

#include "record/recorders.h"

#define EXAMPLE(words) ST_COMMAND " " words "\n"

/* clang-format off */
static const struct {
	const char *name, *lines;
} examples[] = {
	{"record",
	 EXAMPLE("record -o trace -- ./program args")
	 EXAMPLE("record --hooks exact --events malloc,locks --keep-binaries -- ./program")
	 EXAMPLE("record --flight-recorder --buffer-size 4M -- ./server")
	 EXAMPLE("record --sample -- ./uninstrumented")
	 EXAMPLE("record --sample --pid 1234 --duration 10s")},
	{"text",
	 EXAMPLE("text trace")
	 EXAMPLE("text trace --functions 'parse*' --max-depth 3")
	 "perf script | " EXAMPLE("text - --input-format perf-script")},
	{"uftrace",
	 EXAMPLE("uftrace trace -o uftrace.data")
	 EXAMPLE("uftrace trace -o uftrace.data --overwrite --min-duration 1us")},
	{"chrome",
	 EXAMPLE("chrome trace -o trace.json")
	 EXAMPLE("chrome trace -o trace.json --hide 'std::*'")},
	{"perfetto",
	 EXAMPLE("perfetto trace -o trace.pftrace")
	 EXAMPLE("perfetto trace -o trace.pftrace --min-duration 5us")},
	{"flamegraph",
	 EXAMPLE("flamegraph trace -o flame.svg")
	 EXAMPLE("flamegraph trace --format folded --weight calls")},
	{"report",
	 EXAMPLE("report trace")
	 EXAMPLE("report trace --format json -o report.json")},
	{"tree",
	 EXAMPLE("tree trace")
	 EXAMPLE("tree trace --inverted --min-share 5%")
	 EXAMPLE("tree trace --focus 'parse*' --format json")},
	{"explain",
	 EXAMPLE("explain trace --call main")
	 EXAMPLE("explain trace --call 'm*' --top 10 --format json")},
	{"calls",
	 EXAMPLE("calls trace -o calls.csv")
	 EXAMPLE("calls trace --format jsonl --min-duration 1ms")},
	{"pprof",
	 EXAMPLE("pprof trace -o profile.pb.gz")},
	{"browse",
	 EXAMPLE("browse trace")
	 EXAMPLE("browse perf.data --hide 'std::*'")},
	{"viewer",
	 EXAMPLE("viewer trace -o trace-viewer")
	 EXAMPLE("viewer trace -o trace-viewer --overwrite --part-duration 100ms")},
};
/* clang-format on */

static void section_clear(StCommandSection *section)
{
	g_free(section->title);
}

static void command_free(StCommand *command)
{
	g_array_unref(command->sections);
	g_ptr_array_unref(command->tables);
	g_free(command->help);
	g_free(command);
}

static StCommand *add_command(GPtrArray *commands, StCommand start)
{
	StCommand *command = g_memdup2(&start, sizeof(start));
	command->examples = "";
	for (size_t i = 0; i < G_N_ELEMENTS(examples); i++)
		if (g_str_equal(examples[i].name, command->name))
			command->examples = examples[i].lines;
	command->sections = g_array_new(FALSE, FALSE, sizeof(StCommandSection));
	g_array_set_clear_func(command->sections, (GDestroyNotify)section_clear);
	command->tables = g_ptr_array_new();
	g_ptr_array_add(command->tables, NULL);
	g_ptr_array_add(commands, command);
	return command;
}

/* A table stands once, under the first title that it is given. */
static void add_section(StCommand *command, const char *title, const StParamSpec *table)
{
	if (g_ptr_array_find(command->tables, table, NULL))
		return;
	StCommandSection section = {g_strdup(title), table};
	g_array_append_val(command->sections, section);
	g_ptr_array_insert(command->tables, (int)command->tables->len - 1, (void *)table);
}

static bool has_table(StTables tables, const StParamSpec *table)
{
	for (const StParamSpec **own = tables.tables; *own; own++)
		if (*own == table)
			return true;
	return false;
}

static char *title_for_readers_of(const StParamSpec *table)
{
	GString *title = g_string_new(NULL);
	for (const StReaderClass *const *reader = st_readers; *reader; reader++)
		if (has_table(st_formats_source_tables(*reader), table))
			g_string_append_printf(title, "%s%s", title->len ? ", " : "Input from ",
					       (*reader)->name);
	return g_string_free(title, FALSE);
}

static void add_conversion(GPtrArray *commands, const StWriterClass *writer)
{
	char *help = g_strdup_printf(
		"%s By default it writes to %s. An INPUT is a recording of any kind, or a "
		"directory to search for recordings.",
		writer->help, writer->default_path ? writer->default_path : "standard output");
	StCommand *command =
		add_command(commands, (StCommand){writer->name, writer->description,
						  "INPUT... [OPTIONS]", help, .writer = writer});

	StTables tables = st_formats_sink_tables(writer);
	for (const StParamSpec **table = tables.tables; *table; table++)
		add_section(command,
			    has_table(st_formats_filter_tables(), *table) ? "Symbols and selection"
									  : "Output",
			    *table);
	add_section(command, "Input", st_convert_params);
	add_section(command, "Input", st_source_params);
	for (const StReaderClass *const *reader = st_readers; *reader; reader++) {
		tables = st_formats_source_tables(*reader);
		for (const StParamSpec **table = tables.tables; *table; table++) {
			g_autofree char *title = title_for_readers_of(*table);
			add_section(command, title, *table);
		}
	}
}

static void add_record(GPtrArray *commands)
{
	char *help = g_strdup(
		"Runs PROGRAM and records it and its children, until it ends. By default LTTng "
		"records each call of code that was built with -finstrument-functions; --sample "
		"and --hardware record any program through perf. The program keeps its input, "
		"output and signals, and its exit status becomes the command's.");
	StCommand *command =
		add_command(commands, (StCommand){"record", "Record a program's calls or stacks",
						  "[OPTIONS] -- PROGRAM [ARGUMENTS]", help});
	add_section(command, "Options", st_record_params);
	for (const StRecorderClass *const *recorder = st_recorders; *recorder; recorder++) {
		g_autofree char *title = g_strconcat("With ", (*recorder)->name, NULL);
		if ((*recorder)->params)
			add_section(command, title, (*recorder)->params);
	}
}

GPtrArray *st_commands_list(void)
{
	GPtrArray *commands = g_ptr_array_new_with_free_func((GDestroyNotify)command_free);
	add_record(commands);
	for (const StWriterClass *const *writer = st_writers; *writer; writer++)
		add_conversion(commands, *writer);
	return commands;
}
