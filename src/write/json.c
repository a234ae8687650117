#include "write/json.h"

/* JavaScript would round a longer integer. */
#define MAX_INTEGER_BYTES 15

void st_json_write_value(StOutput *output, const StArg *arg)
{
	char buffer[ST_ARG_TEXT_BYTES];
	const char *value = st_arg_text(arg, buffer);
	StArgWord word = st_arg_word(arg);
	if (word == ST_WORD_REAL || (word == ST_WORD_INTEGER && strlen(value) <= MAX_INTEGER_BYTES))
		st_output_puts(output, value);
	else
		st_output_json(output, value);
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
