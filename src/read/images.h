/*
 * The code that a raw hardware trace ran. Such a trace has no load map, so the user gives one with
 * the parameter `images`: ELF files and dumps of memory, each with its address. Decoders take their
 * instructions from here, and the engine gets the files as mappings.
 */
#pragma once

#include "read/reader.h"

extern const StParamSpec st_images_params[];

typedef struct StImages StImages;

/* `params` has st_images_params and st_search_params, and outlives the result. */
StImages *st_images_new(const StParams *params, GError **error);
void st_images_free(StImages *images);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(StImages, st_images_free)

/*
 * Raw memory: `size` bytes (0: the rest) from `offset` in a file. It outranks the ELF files, whose
 * code may have been patched since they were loaded. A piece of an ELF file gives names too.
 */
bool st_images_add_dump(StImages *images, const char *path, uint64_t address, uint64_t offset,
			uint64_t size, GError **error);
bool st_images_is_empty(const StImages *images);

/* A MAP record, for all processes, of each ELF file. */
void st_images_put_maps(const StImages *images, StCollector *collector, int64_t time_ns);
/* The ELF files alone. */
StSpace *st_images_borrow_space(StImages *images);
/* The bytes from `address` to the end of its segment or dump; NULL where there are none. */
const uint8_t *st_images_borrow_code(StImages *images, uint64_t address, size_t *size);
