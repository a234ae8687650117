#include "base/csv.h"

#include "base/text.h"

static bool starts_formula(const char *text)
{
	while (g_unichar_isspace(g_utf8_get_char(text)) || *text == '"')
		text = g_utf8_next_char(text);
	/* Some spreadsheets take the full-width forms too. */
	return *text && g_utf8_strchr("=+-@＝＋－＠", -1, g_utf8_get_char(text));
}

/* Where the locale's separator is a semicolon, a spreadsheet starts a new cell after one. */
void st_csv_append(GString *out, const char *text)
{
	g_autofree char *printable = st_text_printable(text);
	g_string_append_c(out, '"');
	for (const char *from = printable; *from; from++) {
		if ((from == printable || from[-1] == ';') && starts_formula(from))
			g_string_append_c(out, '\'');
		if (*from == '"')
			g_string_append_c(out, '"');
		g_string_append_c(out, *from);
	}
	g_string_append_c(out, '"');
}
