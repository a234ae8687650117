#include "model/arg-list.h"

#include <inttypes.h>

#include "base/error.h"
#include "base/text.h"

#define MAX_PARTS 256

void st_arg_list_init(StArgList *list)
{
	*list = (StArgList){g_array_new(FALSE, FALSE, sizeof(StArg)),
			    .literal = g_string_new(NULL)};
}

void st_arg_list_clear(StArgList *list)
{
	g_array_unref(list->args);
	g_string_free(list->literal, TRUE);
	st_arena_clear(&list->texts);
}

void st_arg_list_empty(StArgList *list)
{
	g_assert(!list->depth);
	g_array_set_size(list->args, 0);
	st_arena_empty(&list->texts);
}

bool st_arg_list_skips(const char *name)
{
	return *name == '_' &&
	       (g_str_has_suffix(name, "_length") || g_str_has_suffix(name, "_kind"));
}

static const char *keep(StArgList *list, const char *text, size_t length)
{
	char *copy = memcpy(st_arena_take(&list->texts, length + 1), text, length);
	copy[length] = '\0';
	return copy;
}

static void name_part(StArgList *list, const char *name)
{
	if (name)
		g_string_append_c(g_string_append(list->literal, name), '=');
}

void st_arg_list_add(StArgList *list, StArg arg)
{
	if (!list->depth) {
		if (arg.type == ST_ARG_TEXT &&
		    strnlen(arg.text, ST_MAX_TEXT_BYTES) == ST_MAX_TEXT_BYTES)
			arg.text = keep(list, arg.text, ST_MAX_TEXT_BYTES);
		g_array_append_val(list->args, arg);
		return;
	}
	name_part(list, arg.name);
	char buffer[ST_ARG_TEXT_BYTES];
	if (arg.type == ST_ARG_TEXT)
		st_text_append_json(list->literal, arg.text);
	else
		g_string_append(list->literal, st_arg_text(&arg, buffer));
}

void st_arg_list_add_text(StArgList *list, const char *name, const char *text, size_t size)
{
	st_arg_list_add(list,
			(StArg){name, ST_ARG_TEXT, .text = keep(list, text, strnlen(text, size))});
}

void st_arg_list_open(StArgList *list, const char *name, bool is_array)
{
	if (list->depth++) {
		name_part(list, name);
	} else {
		list->literal_name = name;
		g_string_truncate(list->literal, 0);
	}
	g_string_append_c(list->literal, is_array ? '[' : '{');
}

void st_arg_list_close(StArgList *list, bool is_array)
{
	GString *literal = g_string_append_c(list->literal, is_array ? ']' : '}');
	if (!--list->depth)
		st_arg_list_add(list, (StArg){list->literal_name, ST_ARG_LITERAL,
					      .text = keep(list, literal->str, literal->len)});
}

bool st_arg_list_next(StArgList *list, uint64_t index, uint64_t count)
{
	if (index >= count)
		return false;
	g_string_append(list->literal, index ? ", " : "");
	if (index < MAX_PARTS && list->literal->len <= ST_MAX_TEXT_BYTES)
		return true;
	g_string_append_printf(list->literal, "and %" PRIu64 " more", count - index);
	return false;
}
