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
