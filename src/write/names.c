#include "write/names.h"

const StParamSpec st_names_params[] = {
	{"names", ST_PARAM_CHOICE, "auto", .choices = "auto|short|full",
	 .help = "Short C++ and Rust names have no types or parameters. auto: short on a terminal "
		 "and in a picture's labels, and full wherever a program may read them."},
	{0},
};

static bool is_for_people(const StWriterContext *context, StAudience audience)
{
	switch (audience) {
	case ST_FOR_PROGRAM:
		return false;
	case ST_FOR_TERMINAL:
		return context->output && st_output_is_terminal(context->output);
	case ST_FOR_LABEL:
		return true;
	}
	g_assert_not_reached();
}

StNameForm st_writer_names(const StWriterContext *context, StAudience audience)
{
	bool is_short = st_params_is(context->params, "names", "auto")
				? is_for_people(context, audience)
				: st_params_is(context->params, "names", "short");
	return is_short ? ST_NAMES_SHORT : ST_NAMES_FULL;
}

void st_names_append_place(GString *out, const StFunction *function)
{
	size_t start = out->len;
	const char *parts[] = {function->category, st_text_basename(function->binary),
			       st_text_basename(function->file)};
	for (size_t i = 0; i < G_N_ELEMENTS(parts); i++)
		if (*parts[i])
			st_text_append_printable(
				g_string_append(out, out->len > start ? ", " : " ("), parts[i]);
	if (*function->file && function->line)
		g_string_append_printf(out, ":%u", function->line);
	if (out->len > start)
		g_string_append_c(out, ')');
}
