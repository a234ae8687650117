/*
 * What the readers of text share. A saved trace often has prompts, prose or colours round its
 * lines, so a reader skips what it does not know. This module gives it the lines, counts those that
 * it used and skipped, and tells the user at the end.
 */
#pragma once

#include "read/reader.h"

typedef struct {
	StInput *input;
	StNotes *notes;
	const char *expected;
	uint64_t used, skipped, first_skipped, last_skipped;
	bool ends_in_prompt;
	const char *lack; /* The first that st_lines_lack() was told, and its line. */
	uint64_t lack_line;
} StLines;

/* `expected` completes "expected ...": what the input should be, with a sample line. */
bool st_lines_open(StLines *lines, const char *path, const char *expected, StNotes *notes,
		   GError **error);
/* Also after a failed open. */
void st_lines_clear(StLines *lines);

/* As st_input_line(), without the commands to a terminal, and with plain blanks. */
char *st_lines_next(StLines *lines);
/* For a recognizer: the lines of a file's `head`, as st_lines_next() gives them. NULL has none. */
GStrv st_lines_split_head(const void *head, size_t head_bytes);

/* Both count the line that was read last. Blank lines and headers are neither. */
static inline void st_lines_use(StLines *lines)
{
	lines->used++;
}

void st_lines_skip(StLines *lines);
/* Counts lines that were held back; `first` is the number of the first. */
void st_lines_skip_earlier(StLines *lines, uint64_t first, uint64_t count);

/* Whether an input's very first time, by the next one, seems to have lost its leading digits. */
static inline bool st_lines_time_is_cut(int64_t first_ns, int64_t next_ns)
{
	const int64_t least_digit_ns = INT64_C(10000000000);
	return first_ns >= 0 && next_ns - first_ns >= MAX(least_digit_ns, first_ns);
}

/* Skips the first line, whose time is cut. */
void st_lines_skip_cut_start(StLines *lines);

/* Whether the line that was read last has no line end, so that it may be cut. */
static inline bool st_lines_is_cut(const StLines *lines)
{
	return st_input_line_is_cut(lines->input);
}

/* Says that the text is cut or damaged at a line, and how: "it ends inside a stack". */
void st_lines_lack(StLines *lines, uint64_t number, const char *how);

/*
 * After the last line and the last record, whose time is `time_ns`. It notes the skipped lines, and
 * puts what the text lacks: a last line that was cut and skipped counts as such. A read error, or
 * no used line, is an error.
 */
StReadStatus st_lines_end(StLines *lines, int64_t time_ns, StCollector *collector, GError **error);
