/*
 * Names that only a reader can find: the kernel's, a JIT compiler's, and those embedded in a
 * recording. Each becomes an ST_RECORD_SYMBOL when a sample first needs it.
 */
#pragma once

#include "model/record.h"

typedef struct StNames StNames;

/* `params` has st_search_params. It and `kernel`, the space that all processes share, outlive
   the result. */
StNames *st_names_new(const StParams *params, StSpace *kernel);
void st_names_free(StNames *names);

/* The symbols of a process; or with ST_ID_NONE, of the kernel. */
void st_names_take_listing(StNames *names, int64_t pid, StSymtab *symtab);
/* The running kernel has the same code in this range, so /proc/kallsyms names it. */
void st_names_trust_kallsyms(StNames *names, uint64_t address, uint64_t size);
/* The processes may still be running, and adding to their perf map files. */
void st_names_set_live(StNames *names);

/* Puts the symbols that the frames of `sample` need. `space` is that of its process. */
void st_names_announce(StNames *names, StSpace *space, const StRecord *sample,
		       StCollector *collector);
