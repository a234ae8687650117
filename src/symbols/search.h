/*
 * Where the files that a trace names may be on this machine: binaries, debug files and split
 * DWARF. This module only lists paths, best first; its callers open them and check what they are.
 */
#pragma once

#include <glib.h>
#include <stdbool.h>

/* The parameters `target-prefix` and `debug-info-dir`. */
typedef struct {
	const char *target_prefix;	/* Or NULL. */
	const char *const *directories; /* Ends with NULL. */
} StImageSearch;

/* Paths that stand for no file, and that the search knows where to look for. */
#define ST_KERNEL_PATH "[kernel.kallsyms]"
#define ST_VDSO_PATH "[vdso]"

/* Whether the kernel has marked a mapping's path as that of a file that is gone or replaced. */
bool st_search_is_deleted(const char *path);

/* The directories that hold separate debug files, as a vector that the caller frees. */
GStrv st_search_debug_directories(const StImageSearch *search);
/* The candidates for the binary that a trace calls `path`. `build_id` is hex, or NULL. */
GStrv st_search_binary(const StImageSearch *search, const char *path, const char *build_id);
