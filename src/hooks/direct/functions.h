/*
 * What the hooks know of each function: that its binary is in the trace, and what the selection
 * says of it. A binary is found when one of its functions first runs. dlopen() is not wrapped,
 * since it searches by its caller's RUNPATH.
 */
#pragma once

#include <stdatomic.h>

#include "hooks/direct/ask.h"
#include "hooks/direct/process.h"

/* A verdict has a bit for each of the function's roles, and one that is always set. */
#define ST_IS_ROOT (1 << ST_ROLE_ROOT)
#define ST_IS_EXCLUDED (1 << ST_ROLE_EXCLUDED)
#define ST_IS_HIDDEN (1 << ST_ROLE_HIDDEN)
#define ST_IS_TRIGGER (1 << ST_ROLE_TRIGGER)
#define ST_HAS_VALUES (1 << ST_ROLE_ARGUMENTS)
#define ST_FUNCTION_KNOWN 0x80
_Static_assert(1 << ST_ROLES <= ST_FUNCTION_KNOWN, "a verdict is one byte");

/*
 * A slot is the function's address, then its verdict in the low byte. Neighbours share pages. With
 * ST_HAS_VALUES, the word that is ST_FUNCTION_ROWS further on points to its row of the answer.
 */
#define ST_FUNCTION_SLOTS (1 << 18)
#define ST_FUNCTION_PROBES 8
#define ST_FUNCTION_ROWS (ST_FUNCTION_SLOTS + ST_FUNCTION_PROBES)
extern ST_HIDDEN _Atomic uint64_t *st_function_slots;

static inline _Atomic uint64_t *st_function_slot(uintptr_t function)
{
	return &st_function_slots[(function >> 4) % ST_FUNCTION_SLOTS];
}

/* The verdict, or 0 if st_function_learn() must find it. Needs a started process. */
static inline unsigned st_function_find(uintptr_t function)
{
	const _Atomic uint64_t *slot = st_function_slot(function);
	for (int i = 0; i < ST_FUNCTION_PROBES; i++) {
		uint64_t word = atomic_load_explicit(slot + i, memory_order_acquire);
		if (__builtin_expect(word >> 8 == function, 1))
			return (uint8_t)word;
	}
	return 0;
}

/* Never 0. */
unsigned st_function_learn(uintptr_t function);

/* The row of a function with ST_HAS_VALUES, or NULL if st_function_learn_row() must find it. */
static inline const StAnswerRow *st_function_find_row(uintptr_t function)
{
	const _Atomic uint64_t *slot = st_function_slot(function);
	for (int i = 0; i < ST_FUNCTION_PROBES; i++, slot++) {
		if (*slot >> 8 != function)
			continue;
		uint64_t row = slot[ST_FUNCTION_ROWS];
		/* Another thread may have given the slot to another function meanwhile. */
		return *slot >> 8 == function ? (const StAnswerRow *)row : NULL;
	}
	return NULL;
}

/* Never NULL. */
const StAnswerRow *st_function_learn_row(uintptr_t function);
/* Locked, in a started process: the answer for the binary at `address`, or NULL. */
const StAnswer *st_functions_find_answer(uintptr_t address);

/* Locked: makes the table the first time, and writes the binaries known so far as those of `pid`.
 */
bool st_functions_announce_all(int32_t pid);

/* Call these around dlclose(), after which other code may come to the same addresses. */
void st_functions_begin_unload(void);
void st_functions_end_unload(void);
