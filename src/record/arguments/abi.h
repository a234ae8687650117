/*
 * Where the System V ABI for x86-64 puts a function's arguments, worked out from their DWARF types.
 * DWARF does not always say enough, as with a C++ class that may have its own copy constructor.
 * From such an argument on, the ABI gives no answer.
 */
#pragma once

#include <elfutils/libdw.h>
#include <stdbool.h>

#include "hooks/direct/plan.h"

/* What the arguments so far have taken. */
typedef struct {
	unsigned general, vectors, stack_words;
	bool is_unknown;
} StAbi;

/* `result` is NULL for void. A large result takes the first register for its address. */
StAbi st_abi_begin(Dwarf_Die *result);
/* The place of the next argument's first word; ST_FROM_NOWHERE if that is unknown. */
StValuePlan st_abi_next(StAbi *abi, Dwarf_Die *type);

/* The type of `die` without typedefs and qualifiers, in `memory`; or NULL if it has none. */
Dwarf_Die *st_die_type(Dwarf_Die *die, Dwarf_Die *memory);
/* A constant or a flag, also from the DIE's abstract origin or declaration; or 0. */
Dwarf_Word st_die_number(Dwarf_Die *die, unsigned name);
/* Whether a type from st_die_type() is a structure, a class or a union. */
bool st_die_is_aggregate(Dwarf_Die *type);
