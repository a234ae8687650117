/* Walking along a line of text. A function that fails leaves its place where it was. */
#pragma once

#include <glib.h>
#include <stdbool.h>
#include <stdint.h>
#include <string.h>

static inline bool st_scan_is_blank(char c)
{
	return c == ' ' || c == '\t';
}

static inline char *st_scan_blanks(char *at)
{
	/* Columns are padded with long runs of spaces, and seldom with a tab. */
	for (;; at++) {
		while (*at == ' ')
			at++;
		if (*at != '\t')
			return at;
	}
}

static inline char *st_scan_digits(char *at)
{
	while (*at >= '0' && *at <= '9')
		at++;
	return at;
}

/* The next blank, or the end. */
static inline char *st_scan_word(char *at)
{
	while (*at && !st_scan_is_blank(*at))
		at++;
	return at;
}

static inline bool st_scan_literal(char **at, const char *literal)
{
	size_t length = 0;
	for (; literal[length]; length++)
		if ((*at)[length] != literal[length])
			return false;
	*at += length;
	return true;
}

/* Decimal digits, up to INT64_MAX. */
static inline bool st_scan_number(char **at, int64_t *value)
{
	char *end = *at;
	int64_t sum = 0;
	for (; *end >= '0' && *end <= '9'; end++)
		if (__builtin_mul_overflow(sum, 10, &sum) ||
		    __builtin_add_overflow(sum, *end - '0', &sum))
			return false;
	if (end == *at)
		return false;
	*at = end;
	*value = sum;
	return true;
}

/* A whole word of up to 16 hexadecimal digits, with no "0x". */
static inline bool st_scan_hex_word(char **at, uint64_t *value)
{
	char *end = *at;
	uint64_t sum = 0;
	for (; g_ascii_isxdigit(*end); end++)
		sum = sum << 4 | (*end <= '9' ? *end - '0' : (*end | 0x20) - 'a' + 10);
	if (end == *at || end - *at > 16 || (*end && !st_scan_is_blank(*end)))
		return false;
	*at = end;
	*value = sum;
	return true;
}
