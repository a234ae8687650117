/*
 * The names under which an output shows functions. The parameter `names`, which every sink has,
 * chooses between full and short ones. A writer asks once, when it opens, and gives the answer to
 * st_function_name(). Keys that must match between runs use the full name.
 *
 * Functions that share a short name are twins. Each gets a hint after it, made of the types in
 * which its full name differs from those of the others:
 *
 *   int shop::total<int>(Cart const&)         shop::total [int]
 *   double shop::total<double>(Cart const&)   shop::total [double]
 *
 * A name never changes once it was given. So a writer that knows its functions in advance
 * introduces them all first; in any other, the first of the twins has no hint. The parameter
 * `merge-names` is applied before any writer.
 */
#pragma once

#include "base/params.h"
#include "symbols/function.h"

extern const StParamSpec st_names_params[];

/* The short names that one output has given. NULL stands for full names. */
typedef struct StNamer StNamer;

StNamer *st_namer_new(void);
void st_namer_free(StNamer *names);

/* Who will read the names. It decides what names="auto" means. */
typedef enum {
	ST_FOR_PROGRAM,	 /* JSON, CSV, folded stacks, binary formats: full. */
	ST_FOR_TERMINAL, /* Text and tables: short if the output is a terminal, otherwise full. */
	ST_FOR_LABEL,	 /* A picture's labels, or a screen that the writer draws: short. */
} StAudience;

struct StWriterContext;
/* The context's names, or NULL. */
StNamer *st_writer_names(const struct StWriterContext *context, StAudience audience);

void st_namer_introduce(StNamer *names, const StFunction *function);
/* `functions` may have holes. */
void st_namer_introduce_all(StNamer *names, const GPtrArray *functions);
/* Functions get the same text exactly if their full names are the same. It is looked up by name. */
const char *st_function_name(const StFunction *function, StNamer *names);

/* What tells a function from others of its full name, as printable text: " (server, parse.c:12)".
 */
void st_names_append_place(GString *out, const StFunction *function);
