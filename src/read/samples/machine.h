/*
 * A reader's own view of the recorded machine. Unwinding and decoding need each process's mappings
 * while the input is still being read, before the engine sees them. So such a reader puts its
 * records through this recorder, which follows the mappings, forks and execs, adds the names that
 * only a reader can find (names.h), and passes everything on.
 */
#pragma once

#include "base/input.h"
#include "read/samples/names.h"

typedef struct {
	StCollector collector;
	StCollector *next; /* The reader sets this. */
	StNames *names;
	int64_t latest_ns; /* Of the records that were passed on. */
	StSymbols *symbols;
	/* Private. */
	int64_t recorded_ns;
	StSpace *kernel;
	GHashTable *spaces;
} StMachine;

/* `params` has st_search_params, and outlives the result. */
StMachine *st_machine_new(const StParams *params, const StInput *recording);
void st_machine_free(StMachine *machine);

/* Never NULL, and lasts as long as the machine. With no pid, the kernel's. */
StSpace *st_machine_space(StMachine *machine, int64_t pid);
