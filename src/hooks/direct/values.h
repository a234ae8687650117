/* Copies a function's arguments or its return value into the bytes of an event, as a plan says. */
#pragma once

#include "hooks/ctf/stream.h"
#include "hooks/direct/plan.h"

/*
 * The places where values can be, at a function's entry or return: the words of each StValueSource.
 * Those of the stack begin above the return address.
 */
typedef struct {
	const uint64_t *words[ST_VALUE_SOURCES];
	uint64_t vectors[ST_VECTOR_REGISTERS];
} StValues;

struct StLane;

/* Locked: call it before any plan is used. */
void st_values_prepare(void);

/* For st_values_copy(). */
uint8_t *st_values_copy_string(uintptr_t address, const StValues *values, const struct StLane *lane,
			       uint8_t *at);

/*
 * Writes at most `plan->max_bytes`, may spoil the 7 bytes after them, and returns their end. No
 * pointer, however bad, makes it fault. It keeps errno, and uses only general registers. `lane` is
 * the hook's, with the function's frame filled in.
 */
static inline __attribute__((always_inline)) uint8_t *
st_values_copy(const StPlan *plan, const StValues *values, const struct StLane *lane, uint8_t *at)
{
	const StValuePlan *end = plan->values + plan->n_values;
	for (const StValuePlan *each = plan->values; each < end; each++) {
		uint64_t word = values->words[each->source][each->index];
		at = __builtin_expect(each->size_bytes, 1)
			     ? st_ctf_add(at, word, each->size_bytes)
			     : st_values_copy_string(word, values, lane, at);
	}
	return at;
}
