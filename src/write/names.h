/*
 * The parameter `names`, which every sink has: whether functions are shown by their short or their
 * full names. A writer asks once, when it opens, and gives the answer to st_function_name().
 *
 * Functions that share a short name are still different functions: tell them apart by their
 * StFunction, and offer the full name where there is room, as in a tooltip. Keys that must match
 * between runs use the full name. The parameter `merge-names` is applied before any writer.
 */
#pragma once

#include "write/writer.h"

extern const StParamSpec st_names_params[];

/* Who will read the names. It decides what names="auto" means. */
typedef enum {
	ST_FOR_PROGRAM,	 /* JSON, CSV, folded stacks, binary formats: full. */
	ST_FOR_TERMINAL, /* Text and tables: short if the output is a terminal, otherwise full. */
	ST_FOR_LABEL,	 /* A picture's labels, or a screen that the writer draws: short. */
} StAudience;

StNameForm st_writer_names(const StWriterContext *context, StAudience audience);

/* What tells a function from others of its name, as printable text: " (server, parse.c:12)". */
void st_names_append_place(GString *out, const StFunction *function);
