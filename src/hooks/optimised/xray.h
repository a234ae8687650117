/*
 * Turns clang's XRay sleds into the calls that gcc would have compiled, so that one pair of
 * trampolines serves both. A sled is 11 bytes of code that does nothing, at a function's entry,
 * return or tail jump. The section `xray_instr_map` lists them.
 */
#pragma once

#include <link.h>

#include "hooks/direct/ask.h"

typedef struct {
	struct StSled *rows;
	size_t count;
} StSleds;

/* Those of a loaded binary whose file is `path`. It finds none if they are patched already. */
StSleds st_xray_find(const struct dl_phdr_info *binary, const char *path);

/*
 * Patches the functions that `answer` selects, or all if it is NULL. No thread may be running the
 * binary's code. Returns NULL, or why it has failed.
 */
const char *st_xray_patch(const struct dl_phdr_info *binary, const StSleds *sleds,
			  const StAnswer *answer);
