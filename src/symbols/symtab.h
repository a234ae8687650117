/*
 * A table of named address ranges, from an ELF file, a listing or a JIT compiler's map. Add the
 * symbols, sort the table once, and then look addresses up. Sorting keeps the best of several
 * aliases, and gives ends to symbols that have no size.
 */
#pragma once

#include <elfutils/libdwfl.h>

#include "base/error.h"
#include "symbols/go.h"

typedef struct {
	uint64_t start, end;
	const char *name;   /* Mangled. A PLT stub is "name@plt". */
	const char *module; /* From kallsyms; or NULL. */
	bool sized; /* If false, it ends at `end` or at the next symbol, if that is sooner. */
	int rank;   /* Of aliases, the highest is kept. */
} StSymbol;

/* The length of `name` without ".cold" or ".cold.1", which mark a function's unlikely paths. */
size_t st_symbol_hot_length(const char *name);

typedef struct StSymtab StSymtab;

/* From .symtab, else .dynsym and .gnu_debugdata; also the PLT stubs and Go's functions. */
StSymtab *st_symtab_from_module(Dwfl_Module *module, const StGoTable *go);
/* The output of nm (also with -S, -C or -l), System.map or kallsyms. */
StSymtab *st_symtab_from_listing(const char *path, GError **error);

StSymtab *st_symtab_new(void);
void st_symtab_free(StSymtab *symtab);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(StSymtab, st_symtab_free)

/* Copies the strings. A symbol with no name only ends the one before it. */
void st_symtab_add(StSymtab *symtab, StSymbol symbol);
/* Must come between adding and finding. */
void st_symtab_sort(StSymtab *symtab);
const StSymbol *st_symtab_find(const StSymtab *symtab, uint64_t address);
/* All the symbols, by address. */
const StSymbol *st_symtab_list(const StSymtab *symtab, size_t *count);
