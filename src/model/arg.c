#include "model/arg.h"

#include <math.h>

#include "base/text.h"

const char *const st_arg_word_names[ST_ARG_WORDS] = {
	[ST_WORD_TEXT] = "text", [ST_WORD_C_STRING] = "string", [ST_WORD_INTEGER] = "integer",
	[ST_WORD_REAL] = "real", [ST_WORD_LITERAL] = "literal",
};

static const char *format_real(char *buffer, double value, unsigned digits)
{
	char format[8];
	g_snprintf(format, sizeof(format), "%%.%ug", digits);
	return g_ascii_formatd(buffer, ST_ARG_TEXT_BYTES, format, value);
}

/* 7 digits tell most floats and 9 tell all; for doubles these are 15 and 17. */
static const char *real_text(const StArg *arg, char *buffer)
{
	if (arg->digits)
		return format_real(buffer, arg->real, arg->digits);
	bool is_float = arg->type == ST_ARG_FLOAT;
	unsigned digits = is_float ? 7 : 15;
	double shown = g_ascii_strtod(format_real(buffer, arg->real, digits), NULL);
	if (is_float)
		shown = (float)shown;
	return shown == arg->real ? buffer : format_real(buffer, arg->real, digits + 2);
}

static const char *hex_text(uint64_t value, char *buffer)
{
	char *at = buffer + ST_ARG_TEXT_BYTES;
	*--at = '\0';
	do
		*--at = "0123456789abcdef"[value & 15];
	while (value >>= 4);
	*--at = 'x';
	*--at = '0';
	return at;
}

const char *st_arg_text(const StArg *arg, char buffer[static ST_ARG_TEXT_BYTES])
{
	switch (arg->type) {
	case ST_ARG_TEXT:
	case ST_ARG_LITERAL:
		return arg->text;
	case ST_ARG_SIGNED:
		*st_put_i64(buffer, arg->integer) = '\0';
		return buffer;
	case ST_ARG_UNSIGNED:
		*st_put_u64(buffer, arg->bits) = '\0';
		return buffer;
	case ST_ARG_HEX:
		return hex_text(arg->bits, buffer);
	case ST_ARG_FLOAT:
	case ST_ARG_DOUBLE:
		return real_text(arg, buffer);
	}
	g_assert_not_reached();
}

void st_arg_append_shown(GString *out, const StArg *arg)
{
	char buffer[ST_ARG_TEXT_BYTES];
	const char *text = st_arg_text(arg, buffer), *quote = arg->type == ST_ARG_TEXT ? "\"" : "";
	g_autoptr(GString) escaped = NULL;
	if (arg->is_c_string && strpbrk(text, "\"\\")) {
		escaped = g_string_new(text);
		g_string_replace(escaped, "\\", "\\\\", 0);
		g_string_replace(escaped, "\"", "\\\"", 0);
	}
	st_text_append_printable(g_string_append(out, quote), escaped ? escaped->str : text);
	g_string_append(out, quote);
}

StArgWord st_arg_word(const StArg *arg)
{
	switch (arg->type) {
	case ST_ARG_TEXT:
		return arg->is_c_string ? ST_WORD_C_STRING : ST_WORD_TEXT;
	case ST_ARG_LITERAL:
	case ST_ARG_HEX:
		return ST_WORD_LITERAL;
	case ST_ARG_SIGNED:
	case ST_ARG_UNSIGNED:
		return ST_WORD_INTEGER;
	case ST_ARG_FLOAT:
	case ST_ARG_DOUBLE:
		return isfinite(arg->real) ? ST_WORD_REAL : ST_WORD_LITERAL;
	}
	g_assert_not_reached();
}

static bool shows_as(const StArg *arg, const char *text)
{
	char buffer[ST_ARG_TEXT_BYTES];
	return g_str_equal(st_arg_text(arg, buffer), text);
}

StArg st_arg_from_text(const char *name, const char *text)
{
	StArg arg = {name, ST_ARG_UNSIGNED};
	if (g_str_has_prefix(text, "0x"))
		arg.type = ST_ARG_HEX;
	if (*text == '-')
		arg = (StArg){name, ST_ARG_SIGNED, .integer = g_ascii_strtoll(text, NULL, 10)};
	else
		arg.bits = g_ascii_strtoull(text, NULL, arg.type == ST_ARG_HEX ? 16 : 10);
	return shows_as(&arg, text) ? arg : (StArg){name, ST_ARG_LITERAL, .text = text};
}

/* A value that our own events held shows again with the digits that it had. */
static StArg real_from_text(const char *name, const char *text)
{
	static const uint8_t usual_digits[] = {15, 7, 9, 17};
	StArg arg = {name, ST_ARG_DOUBLE, .real = g_ascii_strtod(text, NULL)};
	for (size_t i = 0; i < G_N_ELEMENTS(usual_digits); i++) {
		arg.digits = usual_digits[i];
		if (shows_as(&arg, text))
			return arg;
	}
	arg.digits = 0;
	return arg;
}

StArg st_arg_from_word(const char *name, const char *text, StArgWord word)
{
	if (word == ST_WORD_TEXT || word == ST_WORD_C_STRING)
		return (StArg){name, ST_ARG_TEXT, .is_c_string = word == ST_WORD_C_STRING,
			       .text = text};
	if (word == ST_WORD_REAL && st_text_is_number(text, true))
		return real_from_text(name, text);
	if (word == ST_WORD_INTEGER)
		return st_arg_from_text(name, text);
	return (StArg){name, ST_ARG_LITERAL, .text = text};
}

G_GNUC_NO_INLINE size_t st_args_bytes(const StArg *args, size_t count)
{
	size_t size = count * sizeof(StArg);
	for (size_t i = 0; i < count; i++) {
		size += st_text_bytes(args[i].name);
		if (st_arg_has_text(&args[i]))
			size += st_text_bytes(args[i].text);
	}
	return size;
}

const StArg *st_args_copy(const StArg *args, size_t count, char **memory)
{
	StArg *copies = (StArg *)*memory;
	char *strings = (char *)(copies + count);
	for (size_t i = 0; i < count; i++) {
		copies[i] = args[i];
		st_text_move(&copies[i].name, &strings);
		if (st_arg_has_text(&args[i]))
			st_text_move(&copies[i].text, &strings);
	}
	*memory = strings;
	return copies;
}
