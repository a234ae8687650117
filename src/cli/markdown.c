/* docs/parameters.md. */
#include "cli/help.h"
#include "convert/pipeline.h"
#include "write/names.h"

static const char introduction[] =
	"# Parameters\n\n"
	"<!-- Made from the parameter tables: build/" ST_COMMAND
	" generate parameters docs/parameters.md -->\n\n"
	"With `babeltrace2`, a parameter is given as `-p 'min-duration=\"5us\"'`; with "
	"[`" ST_COMMAND "`](command.md), as `--min-duration 5us`.\n"
	"A duration has a unit (`ns`, `us`, `ms`, `s`). A single value is accepted where a list "
	"is, and a string where a map is: it stands for the first field.\n";

/* Outside code spans, Markdown would take these for its own. */
static void append_prose(GString *out, const char *text)
{
	for (bool in_code = false; *text; text++) {
		in_code ^= *text == '`';
		if (*text == '|' || (!in_code && strchr("*<\\", *text)))
			g_string_append_c(out, '\\');
		g_string_append_c(out, *text);
	}
}

/* `parent` is NULL, or the parameter that has `spec` as a field. */
static void append_row(GString *out, const StParamSpec *parent, const StParamSpec *spec)
{
	g_autofree char *type = st_params_describe_type(spec);
	g_autofree char *code = g_strdup_printf("`%s`", type);
	g_string_append_printf(out, "| `%s%s%s` | ", parent ? parent->name : "",
			       parent ? "[]." : "", spec->name);
	append_prose(out, code);
	if (spec->fallback)
		g_string_append_printf(out, " | `%s` | ", spec->fallback);
	else
		g_string_append(out, spec->required ? " | required | " : " | | ");
	append_prose(out, spec->help);
	g_string_append(out, " |\n");
}

static void append_section(GString *out, const char *title, const char *text,
			   const StParamSpec *const *tables, const StParamSpec *const *left_out)
{
	g_string_append_printf(out, "\n## %s\n\n", title);
	append_prose(out, text);
	g_string_append_c(out, '\n');

	const char *header = "\n| Parameter | Type | Default | Meaning |\n|---|---|---|---|\n";
	for (; *tables; tables++) {
		for (const StParamSpec *spec = *tables; spec->name; spec++) {
			if (st_flags_find_spec(left_out, spec->name) == spec)
				continue;
			g_string_append(out, header);
			header = "";
			append_row(out, NULL, spec);
			for (const StParamSpec *field = spec->fields; field && field->name; field++)
				append_row(out, spec, field);
		}
	}
}

void st_markdown_append_parameters(GString *out, const GPtrArray *commands)
{
	const StParamSpec *none[] = {NULL}, *of_sources[] = {st_source_params, NULL};
	StTables of_filter = st_formats_filter_tables();
	StTables of_sinks = {{st_names_params, ST_PIPELINE_PARAMS}};
	g_string_append(out, introduction);
	append_section(out, "filter.stacktrace.callstack and every sink", "Symbols and selection.",
		       of_filter.tables, none);
	append_section(out, "Every sink", "The filter's events always have full names.",
		       (const StParamSpec *[]){st_names_params, NULL}, none);
	for (const StWriterClass *const *writer = st_writers; *writer; writer++) {
		const char *path = (*writer)->default_path;
		g_autofree char *title = g_strconcat("sink.stacktrace.", (*writer)->name, NULL);
		g_autofree char *text =
			g_strdup_printf("%s. By default it writes to %s.", (*writer)->description,
					path ? path : "standard output");
		append_section(out, title, text, st_formats_sink_tables(*writer).tables,
			       of_sinks.tables);
	}

	append_section(out, "Every source", "All but source.stacktrace.lttng take these.",
		       of_sources, none);
	for (const StReaderClass *const *reader = st_readers; *reader; reader++) {
		g_autofree char *title = g_strconcat("source.stacktrace.", (*reader)->name, NULL);
		g_autofree char *text = g_strconcat((*reader)->description, ".", NULL);
		append_section(out, title, text, st_formats_source_tables(*reader).tables,
			       of_sources);
	}
	append_section(out, "source.stacktrace.lttng", ST_LTTNG_SOURCE_HELP, none, none);

	append_section(out, ST_COMMAND " record", "Options of the command alone.",
		       st_command_tables(commands->pdata[0]), none);
	append_section(out, ST_COMMAND "'s other commands",
		       "Besides the parameters of their sink and of the sources, they take these.",
		       (const StParamSpec *[]){st_convert_params, NULL}, none);
}
