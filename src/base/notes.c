#include "base/notes.h"

#include <stdio.h>

#include "base/text.h"

#define MAX_NOTES 200

struct StNotes {
	GHashTable *known;
	GString *text;
	const char *subject; /* Or NULL. */
};

StNotes *st_notes_new(void)
{
	StNotes *notes = g_new0(StNotes, 1);
	notes->known = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
	notes->text = g_string_new(NULL);
	return notes;
}

StNotes *st_notes_new_about(const char *subject)
{
	StNotes *notes = st_notes_new();
	notes->subject = subject;
	return notes;
}

void st_notes_free(StNotes *notes)
{
	g_hash_table_unref(notes->known);
	g_string_free(notes->text, TRUE);
	g_free(notes);
}

void st_notes_add(StNotes *notes, const char *format, ...)
{
	if (!notes || g_hash_table_size(notes->known) >= MAX_NOTES)
		return;

	va_list args;
	va_start(args, format);
	char *line = g_strdup_vprintf(format, args);
	va_end(args);
	if (!g_hash_table_add(notes->known, line))
		return;

	g_string_append(notes->text, "stacktrace: ");
	if (notes->subject)
		g_string_append_printf(notes->text, "%s: ", notes->subject);
	st_text_append_printable(notes->text, line);
	g_string_append_c(notes->text, '\n');
	if (g_hash_table_size(notes->known) == MAX_NOTES)
		g_string_append(notes->text, "stacktrace: further notes are left out\n");
}

void st_notes_print(StNotes *notes)
{
	fputs(notes->text->str, stderr);
	g_string_truncate(notes->text, 0);
}
