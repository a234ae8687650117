/*
 * Where each image lies in a whole machine. Nothing announces that: firmware loads and moves code
 * as it likes. So each block that is translated is compared with the ELF files, first where they
 * are known or linked to be, and then anywhere. That finds a stage that has relocated itself, and
 * tells apart two stages that use the same memory in turn. A listing has no code to compare, and
 * is taken at its word. All of this needs the session's lock.
 */
#pragma once

#include "hooks/qemu/image.h"

/* An ELF file at one address. */
typedef struct StGuestPlacement {
	const struct StPlacedImage *image;
	uint64_t bias;		/* The guest's addresses less the file's. */
	_Atomic bool is_mapped; /* The trace says so, and nothing has replaced it. */
} StGuestPlacement;

/* `address` is NULL, or that of an ELF file's lowest segment, or is added to a listing's. */
bool st_placement_add_image(const char *path, const uint64_t *address, GError **error);

/* Finds the file of the code at `address`, which QEMU has at `host`; or returns NULL. */
StGuestPlacement *st_placement_find(uint64_t address, const uint8_t *host, uint64_t time);
/* Makes the trace say that the file lies `shift` bytes from this placement. */
void st_placement_map(StGuestPlacement *placement, uint64_t shift, uint64_t time);
/* `placement` may be NULL. A listing's function is written to the trace at its first use. */
StGuestPlace st_placement_describe(const StGuestPlacement *placement, uint64_t address,
				   uint64_t time);
