/*
 * Turns the row of blocks that a CPU runs into calls, returns, jumps and interrupts.
 *
 * QEMU tells a plugin of no interrupt and no signal. They show as a block that the last one cannot
 * have led to, or as one where they are known to go. The interrupted block is then kept with the
 * handler's call, and takes up where it was when the handler returns. So an indirect call that was
 * interrupted before its target ran is still recorded, after the handler.
 */
#pragma once

#include "hooks/qemu/cpu.h"

/* The edge of a CPU that has run nothing yet. */
StGuestEdge st_flow_first_edge(void);

/* Returns true if the CPU went on to `block` with nothing to record, as it does for most. */
static inline bool st_flow_pass(StGuestCpu *cpu, const StGuestBlock *block)
{
	const uint64_t *quiet = cpu->edge.block->quiet;
	if ((block->address != quiet[0]) & (block->address != quiet[1]))
		return false;
	cpu->edge.block = block;
	cpu->edge.is_resumed = false;
	cpu->executed += block->n_instructions;
	return true;
}

/* Otherwise this records how it came to `block`, which now lies at `address`. */
void st_flow_arrive(StGuestCpu *cpu, StGuestBlock *block, uint64_t address, uint64_t time);
/* The address at which the last block is known to lead to `block`; or 0. */
uint64_t st_flow_foresee(const StGuestCpu *cpu, const StGuestBlock *block);
/* The innermost handler returns. The result is false if there is none. */
bool st_flow_leave_handler(StGuestCpu *cpu, uint64_t time);
