/*
 * Names for addresses. An StSymbols holds what all processes of a run share: the binaries that have
 * been opened, the user's listings, and the catalog of functions. Each process has an address space
 * (space.h), which turns a run-time address into an StSite. A site is worked out once, at first
 * use, and then cached. Use all of this from one thread.
 */
#pragma once

#include "base/notes.h"
#include "base/params.h"
#include "symbols/function.h"
#include "symbols/image.h"

/* `debug-info-dir` and `target-prefix`; then the parameters that only naming needs. */
extern const StParamSpec st_search_params[];
extern const StParamSpec st_naming_params[];

typedef struct StSymbols StSymbols;

/* `params` has both tables above. It and `notes` outlive the result. */
StSymbols *st_symbols_new(const StParams *params, StNotes *notes, GError **error);
/* For a reader, which needs binaries but no names: `params` has st_search_params. */
StSymbols *st_symbols_new_for_reading(const StParams *params);
void st_symbols_free(StSymbols *symbols);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(StSymbols, st_symbols_free)
/* Copies more places in which to look for binaries. They are tried after the earlier ones. */
void st_symbols_add_search(StSymbols *symbols, const StImageSearch *search);

/* The function that a tracer named itself. With no name: "?" or the address. */
const StFunction *st_symbols_intern(StSymbols *symbols, const StLocation *location);
/* A copy of `text`, as valid UTF-8, that lasts as long as `symbols`. NULL gives "". */
const char *st_symbols_keep(StSymbols *symbols, const char *text);

/* What is known of one address. It lasts as long as the StSymbols. */
typedef struct StSite {
	const StFunction *function; /* The one whose machine code this is. Never NULL. */
	bool named;    /* If false, `function` is made up, and stands for this address alone. */
	bool mapped;   /* It lies in a binary that the trace announced. */
	bool bounded;  /* It is named, or call frame information delimits its function. */
	bool is_start; /* The first instruction of its symbol; never of a .cold part. */
	bool never_inlined; /* Debug information shows no inlined copy of the function. */
	bool hosts_none;    /* Debug information shows no function inlined in this one. */
	bool is_guessed;    /* The name is that of an earlier symbol whose size is unknown. */
	/* Private. */
	struct StBinary *binary;
	uint64_t address;
	StFrame *frames;
	size_t n_frames;
} StSite;

/* The source places of a site, outermost first: its function, then those inlined there. */
const StFrame *st_symbols_frames(StSymbols *symbols, const StSite *site, size_t *n_frames);
/* Tells the user, once for each binary, why `site` has no name and what to do. */
void st_symbols_explain(StSymbols *symbols, const StSite *site);
/*
 * The caller has learnt that a function starts at an `is_guessed` site, so the guess was wrong.
 * This tells the user, and returns a name such as "app+0x1f0" to use instead. Free it.
 */
char *st_symbols_reject(StSymbols *symbols, const StSite *site);
