/* Man pages: one for the command, one for each subcommand, and one for the plugin. */
#include "base/folder.h"
#include "cli/help.h"

#define PLUGIN_PAGE "babeltrace2-plugin-stacktrace"

/* `macro` is a line of roff to put first, or "". */
G_GNUC_PRINTF(3, 4) static void put(GString *out, const char *macro, const char *format, ...)
{
	va_list arguments;
	va_start(arguments, format);
	g_autofree char *text = g_strdup_vprintf(format, arguments);
	va_end(arguments);

	g_string_append_printf(out, "%s%s\\&", macro, *macro ? "\n" : "");
	for (const char *at = text; *at; at = g_utf8_next_char(at)) {
		gunichar letter = g_utf8_get_char(at);
		if (letter == '\n')
			g_string_append(out, at[1] ? "\n\\&" : "");
		else if (letter == '-')
			g_string_append(out, "\\-");
		else if (letter == '|' || letter == ',')
			g_string_append_printf(out, "%c\\:", letter); /* Long lists break here. */
		else if (letter > '~' || strchr("\\'`", (int)letter))
			g_string_append_printf(out, "\\[u%04X]", letter);
		else
			g_string_append_c(out, (char)letter);
	}
	g_string_append_c(out, '\n');
}

static GString *new_page(const char *name, int section, const char *summary)
{
	GString *out = g_string_new(NULL);
	g_autofree char *title = g_ascii_strup(name, -1);
	g_string_append_printf(out,
			       ".TH %s %d \"\" \"" ST_COMMAND " " ST_VERSION "\"\n.nh\n.ad l\n"
			       ".SH NAME\n%s \\- %s\n",
			       title, section, name, summary);
	return out;
}

static void put_examples(GString *out, const char *lines)
{
	put(out, ".SH EXAMPLES\n.EX", "%s", lines);
	g_string_append(out, ".EE\n");
}

static GString *new_overview_page(const GPtrArray *commands)
{
	GString *out = new_page(ST_COMMAND, 1, "Record programs and show their call stacks");
	put(out, ".SH SYNOPSIS", ST_COMMAND " record [OPTIONS] -- PROGRAM [ARGUMENTS]");
	put(out, ".br", ST_COMMAND " COMMAND INPUT... [-o PATH] [OPTIONS]");
	put(out, ".br", ST_COMMAND " [COMMAND] --help");
	put(out, ".br", ST_COMMAND " --version");
	put(out, ".SH DESCRIPTION", ST_OVERVIEW);

	g_autoptr(GString) examples = g_string_new(NULL);
	g_string_append(out, ".SH COMMANDS\n");
	for (size_t i = 0; i < commands->len; i++) {
		const StCommand *command = commands->pdata[i];
		put(out, ".TP\n.B", "%s", command->name);
		put(out, "", "%s. See " ST_COMMAND "-%s(1).", command->summary, command->name);
		g_string_append_printf(examples, "%.*s\n", (int)strcspn(command->examples, "\n"),
				       command->examples);
	}
	put_examples(out, examples->str);
	put(out, ".SH EXIT STATUS",
	    "0 for success, 1 for a failure and 2 for bad usage. Once record has run its program, "
	    "it ends as the program did.");
	put(out, ".SH SEE ALSO", PLUGIN_PAGE "(7), babeltrace2(1), lttng(1), perf-record(1)");
	return out;
}

static GString *new_command_page(const StCommand *command, const char *name)
{
	GString *out = new_page(name, 1, command->summary);
	put(out, ".SH SYNOPSIS", ST_COMMAND " %s %s", command->name, command->operands);
	put(out, ".SH DESCRIPTION", "%s", command->help);
	put(out, ".SH OPTIONS", ST_SYNTAX);
	for (size_t i = 0; i < command->sections->len; i++) {
		const StCommandSection *section =
			&g_array_index(command->sections, StCommandSection, i);
		if (st_help_starts_title(command, i))
			put(out, ".SS", "%s", section->title);
		for (const StParamSpec *spec = section->table; spec->name; spec++) {
			g_autofree char *form = st_help_flag_form(spec);
			g_autofree char *text = st_help_flag_text(spec);
			put(out, ".TP\n.B", "%s", form);
			put(out, "", "%s", text);
		}
	}
	put_examples(out, command->examples);
	put(out, ".SH SEE ALSO", ST_COMMAND "(1), " PLUGIN_PAGE "(7)");
	return out;
}

static void put_component(GString *out, const char *kind, const char *name, const char *help,
			  StTables tables)
{
	put(out, ".SS", "%s.stacktrace.%s", kind, name);
	put(out, "", "%s", help);
	for (const StParamSpec **table = tables.tables; *table; table++) {
		for (const StParamSpec *spec = *table; spec->name; spec++) {
			/* The filter's entry has these for all the sinks. */
			if (g_str_equal(kind, "sink") &&
			    st_flags_find_spec(st_formats_filter_tables().tables, spec->name))
				continue;
			g_autofree char *type = st_params_describe_type(spec);
			g_autofree char *text = st_help_flag_text(spec);
			put(out, ".TP\n.B", "%s=%s", spec->name, type);
			put(out, "", "%s", text);
		}
	}
}

static GString *new_plugin_page(void)
{
	GString *out = new_page(PLUGIN_PAGE, 7, "Babeltrace 2 components for call stacks");
	put(out, ".SH DESCRIPTION",
	    "The sources read what other tracers recorded. The filter and each sink rebuild calls "
	    "from that, or from an LTTng trace.");
	g_string_append(out, ".SH COMPONENT CLASSES\n");
	for (const StReaderClass *const *reader = st_readers; *reader; reader++)
		put_component(out, "source", (*reader)->name, (*reader)->help,
			      st_formats_source_tables(*reader));
	put_component(out, "source", "lttng", ST_LTTNG_SOURCE_HELP, (StTables){0});
	put_component(out, "filter", "callstack",
		      "Emits calls as stacktrace:* events. Every sink takes these parameters too.",
		      st_formats_filter_tables());
	for (const StWriterClass *const *writer = st_writers; *writer; writer++)
		put_component(out, "sink", (*writer)->name, (*writer)->help,
			      st_formats_sink_tables(*writer));
	put_examples(out,
		     "babeltrace2 trace -c sink.stacktrace.text\n"
		     "babeltrace2 perf.data -c sink.stacktrace.chrome -p 'path=\"trace.json\"'");
	put(out, ".SH SEE ALSO", ST_COMMAND "(1), babeltrace2(1), babeltrace2-intro(7)");
	return out;
}

static bool save(StFolder *folder, const char *name, int section, GString *page, GError **error)
{
	g_autoptr(GString) text = page;
	g_autofree char *path = g_strdup_printf("man%d/%s.%d", section, name, section);
	return st_folder_add_text(folder, path, text, error);
}

bool st_man_write_pages(const GPtrArray *commands, const char *directory, GError **error)
{
	g_autoptr(StFolder) folder = st_folder_open(directory, false, error);
	if (!folder || !save(folder, ST_COMMAND, 1, new_overview_page(commands), error) ||
	    !save(folder, PLUGIN_PAGE, 7, new_plugin_page(), error))
		return false;
	for (size_t i = 0; i < commands->len; i++) {
		const StCommand *command = commands->pdata[i];
		g_autofree char *name = g_strconcat(ST_COMMAND "-", command->name, NULL);
		if (!save(folder, name, 1, new_command_page(command, name), error))
			return false;
	}
	return st_folder_commit(folder, error);
}
