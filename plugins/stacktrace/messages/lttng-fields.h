/* Decoding plans as Babeltrace's field classes, and their values as its fields. */
#pragma once

#include "glue.h"
#include "read/lttng/plan.h"

/* A structure of `count` fields, which may refer only to each other. */
bt_field_class *st_lttng_structure_class(bt_self_component *self, bt_trace_class *trace_class,
					 const StLttngField *fields, size_t count);

/* `structure` has the class of the whole plan. */
void st_lttng_fill_structure(bt_field *structure, const StLttngPlan *plan, StLttngValues values);
