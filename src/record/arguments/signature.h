/*
 * A function's parameters and result, from DWARF: their names and types, and where each value is at
 * the function's entry or return.
 *
 * The ABI alone cannot give the places. An optimiser drops and splits the parameters of a function
 * whose callers it knows: gcc renames such a clone (f.isra.0), and clang does not. So there are two
 * witnesses, the ABI and the location that DWARF gives the parameter at the function's first
 * instruction. A function that keeps its signature follows the ABI, unless the location contradicts
 * it. Any other has only the location. A value with no sure place is marked, never guessed.
 */
#pragma once

#include <elfutils/libdw.h>
#include <glib.h>
#include <stdbool.h>

#include "hooks/direct/plan.h"

typedef enum {
	ST_TYPE_INTEGER,
	ST_TYPE_BOOL,
	ST_TYPE_ENUM,
	ST_TYPE_REAL,
	ST_TYPE_POINTER,
	ST_TYPE_STRING,
	ST_TYPE_OTHER,	 /* A structure, a vector, a long double: such a value is not copied. */
	ST_TYPE_UNKNOWN, /* The value has no sure place. */
} StValueType;

typedef struct {
	const char *name; /* Or NULL. It lasts as long as the DWARF. */
	StValueType type;
	bool is_signed;
	Dwarf_Die die; /* Of the type. */
	StValuePlan plan;
} StParameter;

typedef struct {
	Dwarf_Die die;
	Dwarf_Addr address; /* Of its first instruction but for a sled, in the DWARF's addresses. */
	const char *symbol;
	bool is_local; /* The symbol's binding. */
} StCompiledFunction;

/* Both return an array of StParameter. The second has one, named "retval", or none for void. */
GArray *st_signature_parameters(StCompiledFunction *function);
GArray *st_signature_result(StCompiledFunction *function);
