/*
 * What symbols.c and space.c share; nothing else should include this. An StBinary is a file as a
 * trace names it. It exists whether or not that file is found here, and it keeps the sites that
 * have been resolved in it.
 */
#pragma once

#include "symbols/space.h"

typedef struct StBinary {
	const char *path;
	const char *build_id;	   /* "" when the trace has none. */
	const char *file_build_id; /* That of `image`, or NULL without one. */
	uint64_t span;		   /* Its size in memory, as the trace gives it; 0 is unknown. */
	int64_t used_ns;
	StImage *image;
	char *why;	   /* Why there is no image, once that has been found out. */
	GHashTable *sites; /* By the binary's own address; without an image, by offset. */
	bool explained;
} StBinary;

typedef struct {
	uint64_t version, address;
	const StSite *site;
	const StFunction *named_function; /* Or NULL. */
} StCachedSite;

#define ST_SITE_CACHE_BITS 16

StBinary *st_symbols_binary(StSymbols *symbols, const StMap *map, int64_t time_ns);
StImage *st_symbols_image(StSymbols *symbols, StBinary *binary);
/* `binary` is NULL for an address in no mapping. */
const StSite *st_symbols_site(StSymbols *symbols, StBinary *binary, uint64_t own_address,
			      uint64_t address);
/* Returns two sites for a symbol: one for its first instruction, and one for all the others. */
const StSite *st_symbols_named_sites(StSymbols *symbols, const StLocation *symbol);
/* One cache serves all spaces, which can be many. */
StCachedSite *st_symbols_borrow_cache(StSymbols *symbols);
uint32_t st_symbols_next_version(StSymbols *symbols);
