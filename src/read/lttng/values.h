/* The values of an event that the cursor has found, in the forms that its meaning needs. */
#pragma once

#include "model/arg-list.h"
#include "model/schema.h"
#include "read/lttng/plan.h"

/* Copies one field of a structure to an offset. */
typedef struct {
	const StLttngField *field;
	uint32_t member, offset;
	StFieldType type;
} StLttngCopy;

#define ST_LTTNG_MAX_COPIES 16

/* Starts as zeros. Numbers come first, since they are all that a function event has. */
typedef struct {
	StLttngCopy copies[ST_LTTNG_MAX_COPIES];
	size_t n_numbers, count;
} StLttngCopies;

/* Finds in `plan` the fields of `table`, which may be NULL, that `rivals` does not set. */
void st_lttng_copies_init(StLttngCopies *copies, const StLttngPlan *plan, const StField *table,
			  const StLttngCopies *rivals);
/* Text that needs a terminator goes to `texts`. */
const char *st_lttng_text(const StLttngCopy *copy, StLttngValues values, StArena *texts);

static inline void st_lttng_copies_run(const StLttngCopies *copies, StLttngValues values,
				       void *target, StArena *texts)
{
	const StLttngCopy *copy = copies->copies;
	for (; copy < copies->copies + copies->n_numbers; copy++)
		*(uint64_t *)((char *)target + copy->offset) = st_lttng_number(
			copy->field, values.start + values.spans[copy->member].offset);
	for (; copy < copies->copies + copies->count; copy++)
		*(const char **)((char *)target + copy->offset) =
			st_lttng_text(copy, values, texts);
}

/* Adds each field of a structure. */
void st_lttng_add_args(StArgList *list, const StLttngPlan *plan, StLttngValues values);
