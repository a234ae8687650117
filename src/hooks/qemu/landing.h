/*
 * Branches that leave several calls at once: longjmp(), a C++ exception, a return to a caller's
 * caller. They land in the middle of a function that is open.
 *
 * When recursion has that function open several times, only the stack pointer tells which call
 * goes on. QEMU 7.2 lets no plugin read it, but the addresses that a call or a prologue stores to
 * give it away. So the landing, and the few blocks after it, wait for the next such address.
 */
#pragma once

#include "hooks/qemu/cpu.h"

/* Whether the innermost call is expected to return to `address`. */
static inline bool st_landing_returns(const StGuestThread *thread, uint64_t address)
{
	const StGuestCall *top = st_guest_thread_top(thread);
	return top->kind == ST_CALL_FUNCTION && top->return_address == address;
}

/* Returns false if an indirect jump does not land in an open function. */
bool st_landing_try(StGuestCpu *cpu, uint64_t from, const StGuestTarget *to);
/* For a return that does not lead to the innermost call's caller. */
void st_landing_return(StGuestCpu *cpu, uint64_t from, const StGuestTarget *to);
/* The depth of the innermost interrupt or system call; or 0. */
uint32_t st_landing_find_handler(const StGuestThread *thread);

/* Keeps the arrival at `block` for when the stack pointer tells which stack the thread is on. */
void st_landing_await_stack(StGuestCpu *cpu, StGuestBlock *block, uint64_t time);
/* While `cpu->landing` waits: keeps a block for later, or gives up and returns false. */
bool st_landing_postpone(StGuestCpu *cpu, StGuestBlock *block, uint64_t time);
/* Ends any wait. `slot` is at most the running call's stack pointer on entry; 0 is unknown. */
void st_landing_settle(StGuestCpu *cpu, uint64_t slot);
