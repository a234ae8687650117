#include "symbols/x86.h"

/* Takes a ModRM byte and the address after it. Returns the byte's middle field. */
static unsigned take_operand(StBytes *code)
{
	enum { HAS_INDEX = 4, NO_BASE = 5, IS_REGISTER = 3 };
	uint8_t byte = st_bytes_u8(code);
	unsigned mode = byte >> 6, base = byte & 7;
	if (mode != IS_REGISTER && base == HAS_INDEX)
		base = st_bytes_u8(code) & 7;
	if (mode == 1)
		st_bytes_take(code, 1);
	else if (mode == 2 || (mode == 0 && base == NO_BASE))
		st_bytes_take(code, 4);
	return byte >> 3 & 7;
}

static StX86Effect take_instruction(StBytes *code)
{
	/* These prefixes are put on branches: bnd, rep, notrack, and the linker's padding. */
	uint8_t opcode = st_bytes_u8(code);
	while (opcode == 0xf2 || opcode == 0xf3 || opcode == 0x3e || opcode == 0x2e ||
	       opcode == 0x67)
		opcode = st_bytes_u8(code);
	if ((opcode & 0xf0) == 0x40) /* REX */
		opcode = st_bytes_u8(code);

	switch (opcode) {
	case 0x50 ... 0x5f: /* push and pop of a register */
	case 0x9c ... 0x9d: /* pushf, popf */
	case 0xc9:	    /* leave */
		return ST_X86_MOVE;
	case 0x68: /* push of a constant */
	case 0x6a:
		st_bytes_take(code, opcode == 0x68 ? 4 : 1);
		return ST_X86_MOVE;
	case 0x01: /* add, sub, xor, mov, lea and pop, with any operand */
	case 0x03:
	case 0x29:
	case 0x2b:
	case 0x31:
	case 0x89:
	case 0x8b:
	case 0x8d:
	case 0x8f:
		take_operand(code);
		return ST_X86_MOVE;
	case 0x81: /* add, sub or and of a constant */
	case 0x83:
		take_operand(code);
		st_bytes_take(code, opcode == 0x81 ? 4 : 1);
		return ST_X86_MOVE;
	case 0xc2 ... 0xc3:
		return ST_X86_RETURN;
	case 0xe8:
		st_bytes_take(code, 4);
		return ST_X86_CALL;
	case 0xff: {
		static const StX86Effect effects[8] = {[2] = ST_X86_CALL, [6] = ST_X86_MOVE};
		return effects[take_operand(code)];
	}
	default:
		return ST_X86_OTHER;
	}
}

StX86Instruction st_x86_decode(StBytes code)
{
	size_t size = code.left;
	StX86Effect effect = take_instruction(&code);
	return (StX86Instruction){code.overrun ? ST_X86_OTHER : effect, size - code.left};
}
