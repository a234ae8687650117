/*
 * Just enough decoding of x86-64 to say what one instruction does to the stack frame. The
 * unwinder needs that for a precise sample, whose registers are from after its instruction.
 */
#pragma once

#include "base/bytes.h"

typedef enum {
	ST_X86_OTHER, /* It leaves the stack and frame pointers alone. */
	ST_X86_MOVE,  /* It may change them, and the next instruction follows it. */
	ST_X86_CALL,
	ST_X86_RETURN,
} StX86Effect;

typedef struct {
	StX86Effect effect;
	size_t size; /* Of a move or a call. */
} StX86Instruction;

StX86Instruction st_x86_decode(StBytes code);
