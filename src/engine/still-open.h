/*
 * How many of a thread's open calls are still running at an entry or exit. longjmp() and clang's
 * exceptions leave calls without an exit, and only what a later record says of its own place on
 * the stack gives that away. A frame address decides it; a call site does so as far as it can.
 */
#pragma once

#include "engine/world.h"

uint32_t st_still_open_at_jump(const StThread *thread, const StRecord *record);
/* The calls above `host` were inlined in it, and it now executes before `return_address`. */
uint32_t st_still_open_in_host(const StThread *thread, uint32_t host, uint64_t return_address);
/* `record` has a call site, and a call is open. */
uint32_t st_still_open_at_entry(StThread *thread, const StRecord *record,
				const StFunction *function);
/* If `found`, the innermost survivor is the call that ends. */
uint32_t st_still_open_at_exit(const StThread *thread, const StRecord *record,
			       const StFunction *function, bool *found);

/* An inlined copy or a clone can be named otherwise than its function, but is declared there. */
static inline bool st_same_source(const StFunction *a, const StFunction *b)
{
	return a == b || (a->line && a->line == b->line && a->file == b->file);
}
