/* Which binary an address lies in. Nothing here allocates, and with glibc 2.35 nothing locks. */
#pragma once

#include <link.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

/* Two loads of one file at one place give the same bytes. */
typedef struct {
	uintptr_t start, end, bias;
	uint64_t name_hash;
	char build_id[136]; /* In hex, or empty. */
} StLoaded;

/* Fills in the first four fields of `object`. */
bool st_loaded_find_object(uintptr_t address, struct dl_phdr_info *object);
bool st_loaded_find(uintptr_t address, StLoaded *loaded);
/* Its file's absolute path if that can be found, or else what the loader calls it. */
void st_loaded_find_path(const StLoaded *loaded, char *path, size_t bytes);
