/*
 * The way from an optimised x86-64 function into the direct hooks. The function calls one
 * trampoline before its first instruction, and the other before each return and each tail jump. The
 * compiler does not treat these as calls, so every register must survive them.
 *
 * A trampoline saves only the general registers, which is cheap. hooks.c is compiled to use no
 * others, and it must call code that may, the C library above all, through st_registers_call().
 */
#pragma once

#include <stdbool.h>
#include <stdint.h>

#include "hooks/direct/plan.h"

#define ST_X86_RET 0xc3
#define ST_X86_INDIRECT_CALL 0x15ff
/*
 * The call in a patched sled is followed by these four bytes, which begin a `nop` that no compiler
 * writes. Its fifth says how far before it the function starts.
 */
#define ST_SLED_NOP 0x20441f0f

/* A trampoline's frame. */
typedef struct {
	uint64_t general[ST_GENERAL_REGISTERS];
	uint64_t r10, r11, rbp;
	const uint8_t *resume; /* The function's next instruction. */
	uintptr_t stack[];     /* What the function's stack pointer points at. */
} StHookRegisters;

void bt2_stacktrace_on_entry(void);
void bt2_stacktrace_on_return(void);

/* The trampolines call these. */
void st_optimised_enter(const StHookRegisters *registers);
void st_optimised_leave(const StHookRegisters *registers);

/* The low halves of %xmm0 to %xmm7, which still hold what the function had in them. */
void st_registers_read_vectors(uint64_t vectors[ST_VECTOR_REGISTERS]);

/* Calls `function`, and then restores the vector and x87 registers. It takes 3 KB of stack. */
void st_registers_call(void (*function)(void *), void *data, bool has_xsave);
