/* Escaping, globs and number formatting. Inputs need not be valid UTF-8; outputs always are. */
#pragma once

#include <glib.h>
#include <stdbool.h>
#include <stdint.h>
#include <string.h>

#define ST_SECOND_NS 1000000000

/* Control and direction-changing characters become \n, \x1b, \u202e: safe on a terminal. */
void st_text_append_printable(GString *out, const char *text);
/* The same, as a new string. */
char *st_text_printable(const char *text);
/* Removes, in place, the commands to a terminal: colours, cursor moves, titles and links. */
char *st_text_strip_terminal_commands(char *text);
#define ST_TERMINAL_COMMAND_STARTS "\x1b\x0e\x0f"
/* A JSON string with its quotes; also safe inside an HTML or SVG script element. */
void st_text_append_json(GString *out, const char *text);

/* Two lower-case digits for each byte, as build ids are written. Free it. */
char *st_text_hex(const void *bytes, size_t size);

/* Whether `text` equals or matches (`*`, `?`) one of `globs`, which ends with NULL. */
bool st_text_matches(const char *const *globs, const char *text);
/* The same, on a path and on its last component. */
bool st_text_matches_path(const char *const *globs, const char *path);
const char *st_text_basename(const char *path);

/*
 * These two copy a structure's strings, which may be NULL, into one block. The first gives the room
 * that a string needs; the second copies it to `*free_space` and makes `*text` point there.
 */
static inline size_t st_text_bytes(const char *text)
{
	return text ? strlen(text) + 1 : 0;
}

static inline void st_text_move(const char **text, char **free_space)
{
	const char *original = *text;
	if (original) {
		*text = *free_space;
		*free_space = stpcpy(*free_space, original) + 1;
	}
}

/* Whether `text` is a JSON number: an integer, or if `real`, any. */
bool st_text_is_number(const char *text, bool real);
/* "1.5ms", "50us", "2s", "3min": exact, never negative. */
bool st_text_parse_duration(const char *text, int64_t *duration_ns);
/* A decimal number of `unit_ns`, such as seconds "12.000345". Returns its end, or NULL. */
const char *st_text_parse_decimal(const char *text, int64_t unit_ns, int64_t *value_ns);

/* The st_put_ functions write at most this much, with no terminator, and return the end. */
#define ST_PUT_MAX_BYTES 32

/* "000 001 ... 999 ": numbers are written three digits at a time. */
extern const char st_triples[];

/* `value` is below 1000, and gets zeros before it. */
static inline char *st_put_triple(char *at, uint64_t value)
{
	memcpy(at, st_triples + 4 * value, 4);
	return at + 3;
}

char *st_put_from_1000(char *at, uint64_t value);

static inline char *st_put_u64(char *at, uint64_t value)
{
	if (value >= 1000)
		return st_put_from_1000(at, value);
	size_t zeros = (value < 100) + (value < 10);
	memcpy(at, st_triples + 4 * value + zeros, 4);
	return at + 3 - zeros;
}

char *st_put_i64(char *at, int64_t value);
/* `value` / 10^`decimals`, with all its decimals (3, 6 or 9): 1500 and 3 give "1.500". */
char *st_put_fixed(char *at, int64_t value, unsigned decimals);
/* Ten columns, as uftrace has them: "  1.500 us", " 12.000  s". Digits are cut, not rounded. */
char *st_put_duration(char *at, int64_t duration_ns);

static inline char *st_put_bytes(char *at, const void *bytes, size_t size)
{
	memcpy(at, bytes, size);
	return at + size;
}

#define ST_PUT_LITERAL(at, literal) st_put_bytes(at, "" literal, sizeof(literal) - 1)
