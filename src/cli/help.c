#include "cli/help.h"

static char *describe_value(const StParamSpec *spec)
{
	if (spec->type == ST_PARAM_STRINGS)
		return g_strdup("LIST");
	if (spec->type == ST_PARAM_STRING && g_str_equal(spec->name, "path"))
		return g_strdup("PATH");
	if (spec->type != ST_PARAM_MAPS)
		return st_params_describe_type(spec);

	GString *text = g_string_new(NULL);
	for (const StParamSpec *field = spec->fields; field->name; field++)
		g_string_append_printf(text, "%s%s=...", text->len ? "," : "", field->name);
	return g_string_free(text, FALSE);
}

char *st_help_flag_form(const StParamSpec *spec)
{
	if (spec->type == ST_PARAM_BOOL)
		return g_strdup_printf("--%s%s", g_strcmp0(spec->fallback, "true") ? "" : "[no-]",
				       spec->name);
	const char *letter = st_flags_short_form(spec->name);
	g_autofree char *value = describe_value(spec);
	return g_strdup_printf("%s%s--%s %s", letter ? letter : "", letter ? ", " : "", spec->name,
			       value);
}

char *st_help_flag_text(const StParamSpec *spec)
{
	GString *text = g_string_new(spec->help);
	for (const StParamSpec *field = spec->fields; field && field->name; field++)
		g_string_append_printf(text, " `%s`: %s", field->name, field->help);
	if (spec->fallback && !g_str_equal(spec->fallback, "false"))
		g_string_append_printf(text, " Default: %s.", spec->fallback);
	return g_string_free(text, FALSE);
}

bool st_help_starts_title(const StCommand *command, size_t section)
{
	const StCommandSection *sections = (const StCommandSection *)command->sections->data;
	return !section || !g_str_equal(sections[section - 1].title, sections[section].title);
}

void st_help_append_overview(GString *out, const GPtrArray *commands)
{
	g_string_append(out, "Usage: " ST_COMMAND " record [OPTIONS] -- PROGRAM [ARGUMENTS]\n"
			     "       " ST_COMMAND " COMMAND INPUT... [-o PATH] [OPTIONS]\n"
			     "       " ST_COMMAND " --version\n\n");
	st_params_append_wrapped(out, ST_OVERVIEW, 0);
	g_string_append(out, "\nCommands:\n");
	for (size_t i = 0; i < commands->len; i++) {
		const StCommand *command = commands->pdata[i];
		g_string_append_printf(out, "  %-11s %s\n", command->name, command->summary);
	}
	g_string_append(out, "\nExamples:\n"
			     "  gcc -g -finstrument-functions -o program program.c\n"
			     "  " ST_COMMAND " record -o trace -- ./program args\n"
			     "  " ST_COMMAND " report trace\n"
			     "  " ST_COMMAND " perfetto trace -o trace.pftrace --min-duration 5us\n"
			     "\n`" ST_COMMAND " COMMAND --help` lists a command's options.\n");
}

void st_help_append_command(GString *out, const StCommand *command)
{
	g_string_append_printf(out, "Usage: " ST_COMMAND " %s %s\n\n", command->name,
			       command->operands);
	st_params_append_wrapped(out, command->help, 0);

	g_string_append(out, "\nExamples:\n");
	g_auto(GStrv) examples = g_strsplit(command->examples, "\n", -1);
	for (char **line = examples; *line && **line; line++)
		g_string_append_printf(out, "  %s\n", *line);

	for (size_t i = 0; i < command->sections->len; i++) {
		const StCommandSection *section =
			&g_array_index(command->sections, StCommandSection, i);
		if (st_help_starts_title(command, i))
			g_string_append_printf(out, "\n%s:\n", section->title);
		for (const StParamSpec *spec = section->table; spec->name; spec++) {
			g_autofree char *form = st_help_flag_form(spec);
			g_autofree char *text = st_help_flag_text(spec);
			g_string_append_printf(out, "  %s\n", form);
			st_params_append_wrapped(out, text, 6);
		}
	}
	g_string_append_c(out, '\n');
	st_params_append_wrapped(out, ST_SYNTAX, 0);
}
