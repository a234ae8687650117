/*
 * Split DWARF (-gsplit-dwarf) that libdw does not find by itself: a package, BINARY.dwp, beside
 * the binary or in a `debug-info-dir`; or .dwo files that were moved to such a directory.
 *
 * libdw has no call that joins a binary's skeleton unit to its other half, and before 0.191 it
 * reads no packages. It only opens the file that the skeleton names. So this module writes, in
 * memory, a copy of the skeleton that names the right file, and for a package also that file.
 */
#pragma once

#include <elfutils/libdw.h>

#include "symbols/search.h"

typedef struct StSplit StSplit;

/* `file` has the skeletons and outlives the result. The other arguments are copied. */
StSplit *st_split_new(Dwarf *file, const char *binary_path, const StImageSearch *search);
void st_split_free(StSplit *split);

/* Finds the unit that `skeleton` stands for. `root` lasts as long as `split`. */
bool st_split_find(StSplit *split, Dwarf_Die *skeleton, Dwarf_Die *root);
/* The .dwo file that a skeleton names, or "". */
const char *st_split_file_name(Dwarf_Die *skeleton);
