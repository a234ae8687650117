/*
 * The address space of one process, as it is at the current point of the trace. The caller reports
 * each mapping, fork and exec in the order of time, and asks what lies at a run-time address: a
 * named site for the engine, or a place in a file for the decoders and the unwinder. Mapping a file
 * does not open it; the first question about it does.
 */
#pragma once

#include "symbols/symbols.h"

/* As StMap's `offset`: `address` is where the file's lowest segment lies. */
#define ST_MAP_WHOLE UINT64_MAX
/* The same, for its first executable segment: a kernel's text. */
#define ST_MAP_CODE (UINT64_MAX - 1)

typedef struct {
	uint64_t address;
	uint64_t size;	 /* With ST_MAP_WHOLE, 0 means the file's own size. */
	uint64_t offset; /* In the file, of `address`; or ST_MAP_WHOLE. */
	const char *path;
	const char *build_id; /* Hex, or NULL. */
	uint64_t used_ns;     /* A date by which it was mapped, if record times are no dates. */
} StMap;

typedef struct StSpace StSpace;

/* `shared` (or NULL) is asked about addresses that this space lacks: the kernel's. */
StSpace *st_space_new(StSymbols *symbols, StSpace *shared);
void st_space_free(StSpace *space);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(StSpace, st_space_free)

/* Replaces whatever it overlaps. `time_ns` since 1970, or 0, is when the file was in use. */
void st_space_map(StSpace *space, const StMap *map, int64_t time_ns);
/* With `size` 0, the mapping that starts at `address`. */
void st_space_unmap(StSpace *space, uint64_t address, uint64_t size);
/* Names a range directly, which outranks any mapping. Do it before the range is resolved. */
void st_space_define(StSpace *space, const StLocation *symbol, uint64_t size);
/* These follow exec() and fork(). */
void st_space_empty(StSpace *space);
void st_space_copy(StSpace *space, const StSpace *parent);

/* The site at a run-time address, which is never NULL. The answer is cached. */
const StSite *st_space_resolve(StSpace *space, uint64_t address);
/* That site's function if it is named, or NULL. It spares each call a cache miss on the site. */
const StFunction *st_space_named_function(StSpace *space, uint64_t address);

/* Which file a run-time address lies in, and where in it: for decoding and unwinding. */
typedef struct {
	StMap map;	  /* Its strings last as long as the StSymbols. */
	StImage *image;	  /* NULL when the file cannot be used, ... */
	const char *why;  /* ... for this reason. */
	uint64_t address; /* In the image's own addresses. */
} StPlacement;

/* Returns false when nothing is mapped at `address`. Not cached. */
bool st_space_locate(StSpace *space, uint64_t address, StPlacement *placement);
/* The file's bytes from `address` to the end of its segment or mapping; NULL where it has none. */
const uint8_t *st_space_borrow_code(StSpace *space, uint64_t address, size_t *size);
/* Differs after every change, and between spaces: a key for caches. */
uint64_t st_space_version(const StSpace *space);
