/*
 * The index of a DWARF package (.dwp), which holds the content of all of a binary's .dwo files.
 * It says which part of each of the package's sections belongs to which unit. See section 7.3.5
 * of DWARF 5; the GNU format for DWARF 4 differs only in its version and its section numbers.
 */
#pragma once

#include "base/bytes.h"

/* The sections that a unit's functions and address ranges are read from. */
typedef enum {
	ST_DWP_INFO,
	ST_DWP_ABBREV,
	ST_DWP_STR_OFFSETS,
	ST_DWP_RNGLISTS,
	ST_DWP_PARTS
} StDwpPart;

typedef struct {
	uint32_t offset, size; /* Not checked against the section. Size 0 is none. */
} StDwpSlice;

/* `index` is the content of .debug_cu_index. Returns false if it has no unit with that id. */
bool st_dwp_find(StBytes index, uint64_t id, StDwpSlice slices[ST_DWP_PARTS]);
