/*
 * The unwinder finds a sample's callers from its registers and its copy of the stack. It uses only
 * the mappings that were recorded, so the process need not exist and may be of another
 * architecture. How to step over a frame is worked out once for each address (unwind-rule.h) and
 * cached. A stack that cannot be followed to its end keeps its inner frames, and comes with the
 * reason.
 */
#pragma once

#include "base/bytes.h"
#include "symbols/space.h"

typedef enum { ST_ARCH_OTHER, ST_ARCH_X86_64, ST_ARCH_AARCH64 } StArch;

/* DWARF's numbers go up to AArch64's stack pointer. */
#define ST_REGISTERS 32

typedef struct {
	uint64_t pc;
	uint64_t known; /* One bit for each of `values`. */
	uint64_t values[ST_REGISTERS];
} StRegisters;

typedef struct {
	StArch arch;
	StRegisters registers;
	StBytes stack; /* From the stack pointer up. */
	/* As with Intel's PEBS: the other registers are from after the instruction at the pc. */
	bool is_precise;
} StSnapshot;

/* Takes a 64-bit word for each bit of `mask`, which is in perf's numbering. */
void st_snapshot_read_registers(StSnapshot *snapshot, uint64_t mask, StBytes values);

typedef struct StUnwinder StUnwinder;

/* `notes` outlives it. It must be freed before the StSymbols of the spaces that it was given. */
StUnwinder *st_unwinder_new(StNotes *notes);
void st_unwinder_free(StUnwinder *unwinder);
/* Tells the user what was guessed. */
void st_unwinder_summarize(const StUnwinder *unwinder);

#define ST_PROBLEM_SHORT "stack copy too short"

typedef struct {
	/* Innermost first; a caller's is its return address minus 1. They last until the next
	   unwind. */
	const uint64_t *addresses;
	size_t n_addresses;
	const char *problem; /* Why it stopped early; NULL at the outermost frame. */
} StUnwound;

StUnwound st_unwind(StUnwinder *unwinder, StSpace *space, const StSnapshot *snapshot);
