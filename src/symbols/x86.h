/*
 * Just enough decoding of x86 instructions. The unwinder needs to know what one does to the stack
 * frame, since a precise sample has the registers from after its instruction. The Intel PT decoder
 * needs the kind and size of a branch.
 */
#pragma once

#include "base/bytes.h"

/* Takes an instruction's prefixes and the first byte of its opcode, which it returns. */
uint8_t st_x86_take_opcode(StBytes *code, bool is_64_bit);
/* Takes a ModRM byte and the address after it. Returns the three bits that extend the opcode. */
unsigned st_x86_take_operand(StBytes *code);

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

/* `code` is 64-bit. An instruction that it holds only in part is ST_X86_OTHER. */
StX86Instruction st_x86_decode(StBytes code);
