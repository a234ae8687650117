#include "read/uftrace/name.h"

#include "symbols/name.h"

char *st_uftrace_simple_name(const char *symbol)
{
	g_auto(StName) name = {0};
	if (!g_str_has_prefix(symbol, "_Z") || !st_name_parse_symbol(&name, symbol))
		return g_strdup(symbol);

	GString *simple = g_string_new(name.role);
	for (size_t i = 0; i < name.parts->len; i++) {
		const char *part = name.parts->pdata[i];
		g_string_append(simple, i ? "::" : "");
		if (g_str_equal(part, ST_NAME_ANONYMOUS))
			g_string_append(simple, "_GLOBAL__N_1");
		else if (g_str_has_prefix(part, ST_NAME_LAMBDA))
			g_string_append_printf(
				simple, "$_%" G_GUINT64_FORMAT,
				g_ascii_strtoull(part + strlen(ST_NAME_LAMBDA), NULL, 10) - 1);
		else
			g_string_append(simple, part);
	}
	return g_string_free(simple, FALSE);
}
