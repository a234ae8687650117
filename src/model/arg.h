/*
 * Arguments: a call's parameters, its return value (named "retval"), and the fields of a mark.
 * A value keeps its type from the reader to the writer, which alone turns it into text.
 */
#pragma once

#include <glib.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

typedef enum {
	ST_ARG_TEXT,	 /* `text`, shown in quotes. */
	ST_ARG_LITERAL,	 /* `text`, shown as it is: "O_RDONLY", "true", "[1, 2]". */
	ST_ARG_SIGNED,	 /* `integer` */
	ST_ARG_UNSIGNED, /* `bits` */
	ST_ARG_HEX,	 /* `bits`, shown as 0x7f00: a pointer or a mask. */
	ST_ARG_FLOAT,	 /* `real`, which a float holds exactly. */
	ST_ARG_DOUBLE,	 /* `real` */
} StArgType;

/* For example: (StArg){"count", ST_ARG_SIGNED, .integer = -1}. */
typedef struct {
	const char *name;
	StArgType type;
	/* How many significant digits of `real` to show. 0 is as many as tell its value. */
	uint8_t digits;
	/*
	 * The text is a `char *` that the direct hooks read, and is shown with \" and \\. Other
	 * text never had these escapes, and scripts read it so.
	 */
	bool is_c_string;
	union {
		const char *text;
		int64_t integer;
		uint64_t bits;
		double real;
	};
} StArg;

static inline bool st_arg_has_text(const StArg *arg)
{
	return arg->type == ST_ARG_TEXT || arg->type == ST_ARG_LITERAL;
}

#define ST_ARG_TEXT_BYTES 40

/* The value without quotes. The result is `arg->text`, or lies in `buffer`. */
const char *st_arg_text(const StArg *arg, char buffer[static ST_ARG_TEXT_BYTES]);

/* The value as a person reads it: text in quotes, and safe on a terminal. */
void st_arg_append_shown(GString *out, const StArg *arg);

/* For a tracer that printed the value: an integer if `text` is one, and otherwise a literal. */
StArg st_arg_from_text(const char *name, const char *text);

/* The public events give a value as text, with one of these words for its type. */
typedef enum {
	ST_WORD_TEXT,
	ST_WORD_C_STRING,
	ST_WORD_INTEGER,
	ST_WORD_REAL,
	ST_WORD_LITERAL
} StArgWord;
#define ST_ARG_WORDS (ST_WORD_LITERAL + 1)
extern const char *const st_arg_word_names[ST_ARG_WORDS];

/* Only a value that is an ST_WORD_INTEGER or an ST_WORD_REAL is a number to JSON. */
StArgWord st_arg_word(const StArg *arg);
/* The reverse of st_arg_text() and st_arg_word(). A number that is none becomes a literal. */
StArg st_arg_from_word(const char *name, const char *text, StArgWord word);

/* The memory that a copy of some arguments takes, with their strings. */
size_t st_args_bytes(const StArg *args, size_t count);
/* Copies them to `*memory`, which is aligned for a pointer, and moves that on by their size. */
const StArg *st_args_copy(const StArg *args, size_t count, char **memory);
