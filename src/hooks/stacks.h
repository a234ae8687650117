/*
 * Which stack a thread is on: its own, a coroutine's or a signal handler's. jumps.c follows that
 * for both kinds of hooks, and tells them of each jump.
 */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <ucontext.h>

#include "hooks/real.h"

typedef struct {
	uintptr_t base;
	size_t size;
	/* Where glibc goes when the coroutine returns, by no function that we can wrap. */
	const ucontext_t *link;
} StStackRange;

typedef struct {
	StStackRange coroutine; /* Empty on the thread's own stack. */
	StStackRange signal;
} StStacks;

extern _Thread_local StStacks st_stacks;

static inline bool st_stack_holds(StStackRange range, uintptr_t address)
{
	return address - range.base - 1 < range.size;
}

typedef enum { ST_JUMP_SWITCH, ST_JUMP_LONGJMP, ST_JUMP_CATCH } StJump;

/*
 * Each kind of hooks defines this. The thread goes on in the coroutine `stack`, or 0: unless it is
 * a switch, at `site` with the stack pointer `sp`.
 */
void st_hooks_jump(StJump kind, uintptr_t sp, uintptr_t site, uintptr_t stack);
/* The thread is at `sp`, no longer on its coroutine's stack, and no wrapper saw it leave. */
void st_stacks_follow(uintptr_t sp);

/*
 * Makes `st_stacks.coroutine` right for a hook at `sp`. Returns false on a signal stack. That can
 * lie anywhere, so its frames get the address 0, and nest like plain calls.
 */
static inline bool st_stacks_locate(uintptr_t sp)
{
	if (__builtin_expect(st_stack_holds(st_stacks.signal, sp), 0))
		return false;
	if (st_stacks.coroutine.size && !st_stack_holds(st_stacks.coroutine, sp))
		st_stacks_follow(sp);
	return true;
}
