/*
 * A file that says where the guest's functions are: an ELF file, or a listing of symbols. The
 * plugin needs their bounds to record only the jumps that leave a function, and their names for
 * --functions. It reads them as the engine will. All of this needs the session's lock.
 */
#pragma once

#include "hooks/qemu/block.h"
#include "symbols/image.h"

typedef struct {
	char *path, *build_id;
	StImage *elf; /* NULL for a listing. */
	StSymtab *symbols;
	Dwarf_CFI *frames; /* Or NULL. */
	uint64_t id;
} StGuestImage;

/* Images last as long as the process. */
StGuestImage *st_guest_image_open_elf(const char *path, GError **error);
StGuestImage *st_guest_image_open_listing(const char *path, GError **error);

/* `address` is the image's own. `image` is NULL for code that is in none. */
StGuestPlace st_guest_image_describe(const StGuestImage *image, uint64_t address);
/* Whether --functions selects a function of this name. */
bool st_guest_selects(const char *name);
