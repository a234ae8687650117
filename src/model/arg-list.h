/*
 * Collects the fields of a foreign event as arguments. A number keeps its type. An array or a
 * structure becomes one literal, such as [1, 2] or {x=1, name="a"}.
 */
#pragma once

#include "base/arena.h"
#include "model/arg.h"

typedef struct {
	GArray *args; /* Of StArg. They last until the list is emptied. */
	/* Private. */
	StArena texts;
	GString *literal;
	const char *literal_name;
	unsigned depth;
} StArgList;

void st_arg_list_init(StArgList *list);
void st_arg_list_clear(StArgList *list);
void st_arg_list_empty(StArgList *list);

/* Whether a member is only the tracer's length or tag for the member that follows. */
bool st_arg_list_skips(const char *name);
/* A name, and a text, must last as long as the arguments. Inside an array, the name is NULL. */
void st_arg_list_add(StArgList *list, StArg arg);
/* A real that shows only the digits which its type is sure of: 0.1 + 0.2 as 0.3. */
static inline StArg st_arg_list_rounded(const char *name, double value, bool is_float)
{
	return (StArg){name, is_float ? ST_ARG_FLOAT : ST_ARG_DOUBLE, is_float ? 7 : 15,
		       .real = value};
}

/* For text that has no terminator if it fills its `size`. */
void st_arg_list_add_text(StArgList *list, const char *name, const char *text, size_t size);

/* What is added between these two are the parts of an array, or of a structure. */
void st_arg_list_open(StArgList *list, const char *name, bool is_array);
void st_arg_list_close(StArgList *list, bool is_array);
/* Before each part. Returns false once the literal is long enough, and says how many are left. */
bool st_arg_list_next(StArgList *list, uint64_t index, uint64_t count);
