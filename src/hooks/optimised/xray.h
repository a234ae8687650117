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

/* The call in a patched sled. Two bytes, which are stored at once, turn it on and off. */
typedef struct {
	uint16_t *call;
	uint16_t off;
} StSledSwitch;

typedef struct {
	StSledSwitch *rows;
	size_t count;
} StSledSwitches;

/* Those of a loaded binary whose file is `path`. It finds none if they are patched already. */
StSleds st_xray_find(const struct dl_phdr_info *binary, const char *path);
bool st_xray_is_patched(const StSleds *sleds);

/*
 * Patches the functions that `answer` selects, or all if it is NULL. No thread may be running the
 * binary's code. Returns NULL, or why it has failed.
 *
 * `switches` is NULL, or has room for every sled. It gets those of the functions that matter only
 * beneath a selected one.
 */
const char *st_xray_patch(const struct dl_phdr_info *binary, const StSleds *sleds,
			  const StAnswer *answer, StSledSwitches *switches);
/* Other threads may be running the code. Returns NULL, or why it has failed. */
const char *st_xray_turn(const struct dl_phdr_info *binary, const StSledSwitches *switches,
			 bool is_on);
