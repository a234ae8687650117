#include "write/json.h"

/* JavaScript may round an integer of more than 15 characters, so that is written as a string. */
static bool is_exact_integer(const StArg *arg)
{
	const int64_t limit = INT64_C(1000000000000000);
	if (arg->type == ST_ARG_UNSIGNED)
		return arg->bits < (uint64_t)limit;
	return arg->type == ST_ARG_SIGNED && arg->integer < limit && arg->integer > -limit / 10;
}

void st_json_write_value(StOutput *output, const StArg *arg)
{
	char buffer[ST_ARG_TEXT_BYTES];
	if (is_exact_integer(arg))
		st_output_advance(output, st_put_i64(st_output_reserve(output, ST_PUT_MAX_BYTES),
						     arg->integer));
	else if (st_arg_word(arg) == ST_WORD_REAL)
		st_output_puts(output, st_arg_text(arg, buffer));
	else
		st_output_json(output, st_arg_text(arg, buffer));
}

void st_json_write_list(StOutput *output, char *const *strings, size_t count)
{
	st_output_puts(output, "[");
	for (size_t i = 0; i < count; i++) {
		st_output_puts(output, i ? ",\n    " : "\n    ");
		st_output_json(output, strings[i]);
	}
	st_output_puts(output, count ? "\n  ]" : "]");
}

static void write_sentences(StOutput *output, const char *key, char **sentences)
{
	st_output_printf(output, "  \"%s\": ", key);
	st_json_write_list(output, sentences, sentences ? g_strv_length(sentences) : 0);
	st_output_puts(output, ",\n");
}

void st_json_write_caveats(StOutput *output, const StRun *run)
{
	write_sentences(output, "incomplete", run->incomplete);
	write_sentences(output, "filtered", run->filtered);
}
