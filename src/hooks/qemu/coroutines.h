/*
 * Follows a program's threads from one stack to another, so that each coroutine has its own calls.
 *
 * No function is known by name. A switch is code that sets the stack pointer from memory or from a
 * register, and then returns or jumps. The new stack pointer and the branch's target say where to:
 *
 *  - to the stack whose innermost call returns there, and lies nearest, as with swapcontext();
 *  - or to one that has the target's function open around that pointer, as with longjmp();
 *  - or nowhere, if the pointer is still in the present stack;
 *  - or else to a new coroutine.
 */
#pragma once

#include "hooks/qemu/cpu.h"

/* As a stack pointer: it was set, but nothing has shown to what. */
#define ST_UNKNOWN_STACK_POINTER 1

/* Whether the program has made any. */
bool st_coroutines_exist(void);
/* Gives the thread the calls of the stack that it is on now. A new stack has none. */
void st_coroutines_follow(StGuestThread *thread, uint64_t stack_pointer, const StGuestTarget *to);
