/* A virtual CPU. In user mode there is one for each thread of the program. */
#pragma once

#include <stdatomic.h>

#include "hooks/qemu/thread.h"

typedef struct {
	StGuestEdge edge;
	uint64_t executed; /* Instructions that `clock` does not count yet. */
	StGuestThread *thread;
	_Atomic uint64_t *clock; /* Instructions: the thread's own, or the whole machine's. */

	/* User mode. */
	uint64_t call_stack_pointer; /* At the call that is under way; 0 is unknown. */
	struct StLanding *landing;   /* NULL unless a jump waits for the stack pointer. */

	/* System mode. */
	unsigned index;
	bool has_reached_kernel;
	/* A task switch is under way, until the call at this depth returns; 0 is none. */
	uint32_t switch_depth;
	uint64_t new_task, new_task_name;
	uint64_t next_poll;
	StQemuRegister pc;
} StGuestCpu;

static inline uint64_t st_guest_cpu_now(StGuestCpu *cpu)
{
	if (G_LIKELY(!st_session.counts_instructions))
		return st_ctf_now(&st_session.trace);
	uint64_t executed = cpu->executed;
	cpu->executed = 0;
	return atomic_fetch_add(cpu->clock, executed) + executed;
}

/* A time before all branches to come, for the records that explain them. */
static inline uint64_t st_guest_time_before(const _Atomic uint64_t *clock)
{
	return st_session.counts_instructions ? *clock - 1 : st_ctf_now(&st_session.trace);
}

/* Instruction clocks start here, so that there is a time before. */
#define ST_GUEST_FIRST_TIME 1
