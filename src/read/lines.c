#include "read/lines.h"

#include <inttypes.h>

#include "base/text.h"
#include "read/scan.h"

bool st_lines_open(StLines *lines, const char *path, const char *expected, StNotes *notes,
		   GError **error)
{
	*lines = (StLines){st_input_open(path, error), notes, expected};
	return lines->input != NULL;
}

void st_lines_clear(StLines *lines)
{
	g_clear_pointer(&lines->input, st_input_free);
}

#define NO_BREAK_SPACE "\xc2\xa0"

/* Removes the commands to a terminal, and mends a web page's blanks. */
static void clean(char *line)
{
	char *kept = strpbrk(line, ST_TERMINAL_COMMAND_STARTS "\xc2");
	if (G_LIKELY(!kept))
		return;
	for (char *at = st_text_strip_terminal_commands(kept); *at;)
		*kept++ = st_scan_literal(&at, NO_BREAK_SPACE) ? ' ' : *at++;
	*kept = '\0';
	g_strchomp(line);
}

char *st_lines_next(StLines *lines)
{
	char *line = st_input_line(lines->input);
	if (!line)
		return NULL;
	clean(line);
	/* What a terminal or a web page leaves after the text. */
	if (G_UNLIKELY(st_lines_is_cut(lines)) && *line)
		lines->ends_in_prompt =
			strchr("$#%>`", line[strlen(line) - 1]) || g_str_equal(line, "^C");
	return line;
}

GStrv st_lines_split_head(const void *head, size_t head_bytes)
{
	static const char byte_order_mark[] = "\xef\xbb\xbf";
	g_autofree char *text = g_malloc(head_bytes + 1);
	size_t length = 0;
	for (const char *at = head; head && at < (const char *)head + head_bytes; at++)
		if (*at)
			text[length++] = *at;
	text[length] = '\0';
	/* A serial console sends a few zeros. A file with more is text only up to the first. */
	if (head && head_bytes - length > 1 + head_bytes / 100)
		text[strnlen(head, head_bytes)] = '\0';

	size_t start = g_str_has_prefix(text, byte_order_mark) ? strlen(byte_order_mark) : 0;
	GStrv lines = g_strsplit_set(text + start, "\r\n", -1);
	for (char **line = lines; *line; line++)
		clean(g_strchomp(*line));
	return lines;
}

void st_lines_skip(StLines *lines)
{
	st_lines_skip_earlier(lines, st_input_line_number(lines->input), 1);
}

void st_lines_skip_earlier(StLines *lines, uint64_t first, uint64_t count)
{
	if (count && (!lines->skipped || first < lines->first_skipped))
		lines->first_skipped = first;
	if (count)
		lines->last_skipped = MAX(lines->last_skipped, first + count - 1);
	lines->skipped += count;
}

void st_lines_lack(StLines *lines, uint64_t number, const char *how)
{
	if (!lines->lack) {
		lines->lack = how;
		lines->lack_line = number;
	}
}

void st_lines_skip_cut_start(StLines *lines)
{
	st_lines_skip_earlier(lines, 1, 1);
	st_lines_lack(lines, 1, "it begins in the middle of that line");
}

StReadStatus st_lines_end(StLines *lines, int64_t time_ns, StCollector *collector, GError **error)
{
	if (!st_input_check(lines->input, error))
		return ST_READ_ERROR;

	const char *name = st_input_name(lines->input);
	if (!lines->used) {
		st_fail(error, ST_ERROR_FORMAT, "%s: %s; expected %s", name,
			st_input_offset(lines->input) ? "no usable line" : "it is empty",
			lines->expected);
		return ST_READ_ERROR;
	}
	uint64_t last = st_input_line_number(lines->input);
	if (st_lines_is_cut(lines) && lines->last_skipped == last && !lines->ends_in_prompt)
		st_lines_lack(lines, last, "it ends in the middle of that line");
	if (lines->lack)
		st_record_incomplete(collector, time_ns,
				     "%s is cut or damaged at line %" PRIu64 ": %s",
				     st_text_basename(name), lines->lack_line, lines->lack);
	if (lines->skipped == 1)
		st_notes_add(lines->notes, "%s: skipped 1 line that is no record: line %" PRIu64,
			     name, lines->first_skipped);
	else if (lines->skipped)
		st_notes_add(lines->notes,
			     "%s: skipped %" PRIu64
			     " lines that are no records; the first is line %" PRIu64,
			     name, lines->skipped, lines->first_skipped);
	return ST_READ_END;
}
