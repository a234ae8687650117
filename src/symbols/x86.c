#include "symbols/x86.h"

uint8_t st_x86_take_opcode(StBytes *code, bool is_64_bit)
{
	static const char prefixes[] = "\x26\x2e\x36\x3e\x64\x65\x66\x67\xf0\xf2\xf3";
	for (;;) {
		uint8_t byte = st_bytes_u8(code);
		bool is_rex = is_64_bit && byte >> 4 == 4;
		if (!is_rex && !memchr(prefixes, byte, sizeof(prefixes) - 1))
			return byte;
	}
}

unsigned st_x86_take_operand(StBytes *code)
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
	const uint8_t *start = code->at;
	uint8_t opcode = st_x86_take_opcode(code, true);
	/* No frame is changed with 16-bit operands, but linkers pad some calls with that prefix. */
	if (code->overrun || (opcode != 0xe8 && memchr(start, 0x66, code->at - start)))
		return ST_X86_OTHER;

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
		st_x86_take_operand(code);
		return ST_X86_MOVE;
	case 0x81: /* add, sub or and of a constant */
	case 0x83:
		st_x86_take_operand(code);
		st_bytes_take(code, opcode == 0x81 ? 4 : 1);
		return ST_X86_MOVE;
	case 0xc2 ... 0xc3:
		return ST_X86_RETURN;
	case 0xe8:
		st_bytes_take(code, 4);
		return ST_X86_CALL;
	case 0xff: {
		static const StX86Effect effects[8] = {[2] = ST_X86_CALL, [6] = ST_X86_MOVE};
		return effects[st_x86_take_operand(code)];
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
