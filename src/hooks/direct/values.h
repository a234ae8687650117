/* Copies a function's arguments or its return value into the bytes of an event, as a plan says. */
#pragma once

#include "hooks/direct/plan.h"

/* The places where values can be, at a function's entry or return. */
typedef struct {
	const uint64_t *general;
	const uintptr_t *stack; /* From the first word above the return address. */
	uint64_t vectors[ST_VECTOR_REGISTERS];
} StValues;

/*
 * Writes at most `plan->max_bytes`, may spoil the 7 bytes after them, and returns their end. No
 * pointer, however bad, makes it fault. It keeps errno, and uses only general registers.
 */
uint8_t *st_values_copy(const StPlan *plan, const StValues *values, uint8_t *at);
