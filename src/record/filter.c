#include "record/filter.h"

#include <inttypes.h>

void st_filter_append_duration(GString *text, int64_t duration)
{
	static const char *const units[] = {"ns", "us", "ms", "s"};
	size_t unit = 0;
	for (; duration % 1000 == 0 && unit + 1 < G_N_ELEMENTS(units); unit++)
		duration /= 1000;
	g_string_append_printf(text, "%" PRId64 "%s", duration, units[unit]);
}

char *st_filter_describe(const StParams *params)
{
	g_autoptr(GString) text = g_string_new(NULL);
	for (const char *const *name = (const char *[]){"functions", "exclude", "hide", NULL};
	     *name; name++)
		for (const char *const *glob = st_params_strings(params, *name); *glob; glob++)
			g_string_append_printf(text, " --%s %s", *name, *glob);
	if (st_params_given(params, "max-depth"))
		g_string_append_printf(text, " --max-depth %" PRId64,
				       st_params_int(params, "max-depth"));
	if (st_params_int(params, "min-duration")) {
		g_string_append(text, " --min-duration ");
		st_filter_append_duration(text, st_params_int(params, "min-duration"));
	}
	return text->len ? g_strdup(text->str + 1) : NULL;
}
