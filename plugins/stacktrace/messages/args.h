/* The members of any Babeltrace structure, as arguments. */
#pragma once

#include "glue.h"
#include "model/arg-list.h"

/* `structure` may be NULL. Unless reals `are_exact`, they show only the digits that are sure. */
void st_args_add_members(StArgList *list, const bt_field *structure, bool are_exact);
