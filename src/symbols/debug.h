/*
 * Source places from a binary's DWARF: where a function is declared, and which inlined functions
 * and lines an address belongs to. Addresses are the binary's own. A compilation unit is indexed
 * when an address in it is first asked about.
 */
#pragma once

#include <elfutils/libdwfl.h>
#include <glib.h>

#include "symbols/function.h"
#include "symbols/search.h"

typedef struct StDwarf StDwarf;

/* NULL when the module has none. `path`, the binary's, and `search` lead to its split DWARF. */
StDwarf *st_dwarf_new(Dwfl_Module *module, const char *path, const StImageSearch *search);
void st_dwarf_free(StDwarf *dwarf);

/* The first .dwo file that a lookup needed and did not find; or NULL. */
const char *st_dwarf_missing_file(const StDwarf *dwarf);

/* Strings last as long as the StDwarf. */
typedef struct {
	StLocation function; /* Its name, and where it is declared. */
	const char *file;    /* Where execution is, within that function. */
	uint32_t line;
} StScope;

/*
 * Whether the function has no inlined copy anywhere, and whether nothing is inlined in it. Each is
 * false where the DWARF does not tell.
 */
typedef struct {
	bool never_inlined, hosts_none;
} StInlining;

/* Fills in the name and declaration of the function whose machine code is at `address`. */
StInlining st_dwarf_describe(StDwarf *dwarf, uint64_t address, StLocation *function);
/* Finds the function that starts at `*address`, and turns that into an address of the DWARF. */
bool st_dwarf_find_function(StDwarf *dwarf, uint64_t *address, Dwarf_Die *die);
/* An array of StScope, never empty: that function, then those that are inlined at `address`. */
GArray *st_dwarf_scopes(StDwarf *dwarf, uint64_t address);
