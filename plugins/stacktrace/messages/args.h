/* The members of any Babeltrace structure, as arguments. */
#pragma once

#include "glue.h"
#include "model/arg-list.h"

/*
 * `structure` may be NULL. Members that `are_of_call` are a function's own values: a real shows
 * all its digits, and text is a C string.
 */
void st_args_add_members(StArgList *list, const bt_field *structure, bool are_of_call);
