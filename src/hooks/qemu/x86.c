/* Reads x86 code. Firmware also runs in 16 and 32 bits, which an instruction's size gives away. */
#include <elf.h>

#include "hooks/qemu/block.h"

#define BEGINS(bytes, text) (!memcmp(bytes, text, sizeof(text) - 1))
#define SLOT_BYTES 8

static const char *const syscalls[] = {
#include "hooks/qemu/syscalls-x86-64.def"
};

/* A REX prefix is never an instruction's last byte; outside 64-bit mode it is a whole one. */
static size_t count_prefixes(const StGuestInstruction *instruction)
{
	static const char legacy[] = "\x26\x2e\x36\x3e\x64\x65\x66\x67\xf0\xf2\xf3";
	size_t count = 0;
	while (count + 1 < instruction->size &&
	       (instruction->bytes[count] >> 4 == 4 ||
		memchr(legacy, instruction->bytes[count], sizeof legacy - 1)))
		count++;
	return count;
}

static void set_direct(StGuestBlock *block, StBlockFlow flow, const uint8_t *operand, size_t size)
{
	uint32_t bits = 0;
	/* QEMU 7.2 lists a part of the instruction that did not fit on the block's page. */
	if (size != 1 && size != 2 && size != 4)
		return;
	memcpy(&bits, operand, size);
	uint32_t sign = UINT32_C(1) << (8 * size - 1);
	block->flow = flow;
	block->distance = (int32_t)((bits ^ sign) - sign);
	block->target_mask = size == 2 ? UINT16_MAX : UINT32_MAX;
}

static StBlockFlow find_indirect_flow(const uint8_t *code)
{
	static const struct {
		uint8_t opcode, second, mask;
		StBlockFlow flow;
	} table[] = {
		{0xc3, 0, 0, ST_FLOW_RETURN},
		{0xc2, 0, 0, ST_FLOW_RETURN},
		{0xff, 0x10, 0x30, ST_FLOW_CALL},
		{0xff, 0x20, 0x30, ST_FLOW_JUMP},
		{0x9a, 0, 0, ST_FLOW_CALL}, /* These four are far. */
		{0xea, 0, 0, ST_FLOW_JUMP},
		{0xcb, 0, 0, ST_FLOW_RETURN},
		{0xca, 0, 0, ST_FLOW_RETURN},
		{0x0f, 0x05, 0xff, ST_FLOW_SYSCALL},
		{0x0f, 0x34, 0xff, ST_FLOW_SYSCALL}, /* sysenter */
		{0xcd, 0x80, 0xff, ST_FLOW_SYSCALL},
		{0xcd, 0, 0, ST_FLOW_TRAP},
		{0xcf, 0, 0, ST_FLOW_TRAP_RETURN},
		{0x0f, 0x07, 0xff, ST_FLOW_TRAP_RETURN}, /* sysret */
		{0x0f, 0x35, 0xff, ST_FLOW_TRAP_RETURN}, /* sysexit */
		{0x0f, 0xaa, 0xff, ST_FLOW_TRAP_RETURN}, /* rsm */
	};
	for (size_t i = 0; i < G_N_ELEMENTS(table); i++)
		if (code[0] == table[i].opcode && (code[1] & table[i].mask) == table[i].second)
			return table[i].flow;
	return ST_FLOW_ON;
}

static void read_branch(StGuestBlock *block, const StGuestInstruction *last)
{
	size_t prefixes = count_prefixes(last);
	const uint8_t *code = last->bytes + prefixes;
	size_t size = last->size - prefixes;
	if (code[0] == 0xe8 && size > 2)
		set_direct(block, ST_FLOW_CALL, code + 1, size - 1);
	else if (code[0] == 0xe9 || code[0] == 0xeb)
		set_direct(block, ST_FLOW_JUMP, code + 1, size - 1);
	else if (code[0] >> 4 == 7 || (code[0] & 0xfc) == 0xe0)
		set_direct(block, ST_FLOW_CONDITIONAL, code + 1, size - 1);
	else if (code[0] == 0x0f && code[1] >> 4 == 8)
		set_direct(block, ST_FLOW_CONDITIONAL, code + 2, size - 2);
	else
		block->flow = find_indirect_flow(code);
}

/* Defences against speculation make calls that never return. */
static void see_through_false_call(StGuestBlock *block, const StGuestInstruction *call)
{
	const uint8_t *target = st_guest_peek(call, (int64_t)call->size + block->distance, 5);
	const uint8_t *skipped = st_guest_peek(call, (int64_t)call->size, 2);
	bool replaces_address = target && (target[0] & 0xfb) == 0x48 && target[1] == 0x89 &&
				(target[2] & 0xc7) == 0x04 && target[3] == 0x24;
	bool drops_address = target && BEGINS(target, "\x48\x8d\x64\x24\x08");
	bool skips_trap = skipped && ((block->distance == 1 && *skipped == 0xcc) ||
				      (block->distance == 7 && BEGINS(skipped, "\xf3\x90")));
	if (replaces_address) /* mov %reg,(%rsp) */
		block->flow = ST_FLOW_THUNK;
	else if (drops_address || (skips_trap && st_is_kernel_address(call->address)))
		block->flow = ST_FLOW_JUMP;
}

static void read_looks(StGuestBlock *block, const StGuestInstruction *instructions)
{
	/* endbr64 and the room for a clac come first in Linux's entries. */
	const StGuestInstruction *first = instructions;
	while (first < instructions + block->n_instructions - 1 &&
	       (BEGINS(first->bytes, "\xf3\x0f\x1e\xfa") || BEGINS(first->bytes, "\x0f\x1f\x00")))
		first++;
	uint8_t opcode = first->bytes[count_prefixes(first)];
	bool pushes_number = opcode == 0x6a, clears_direction = opcode == 0xfc;
	block->looks_like_vector =
		pushes_number || clears_direction || BEGINS(first->bytes, "\x0f\x01\xca");
	block->begins_by_saving = (opcode & 0xf8) == 0x50 || opcode == 0x60;
}

/* Linux's __switch_to_asm has `mov %rsp,OFFSET(%rdi)` and `mov OFFSET(%rsi),%rsp`. */
static void find_task_switch(const StGuestBlock *block, StGuestInstruction *instructions)
{
	for (size_t i = 0; i < block->n_instructions; i++) {
		if (BEGINS(instructions[i].bytes, "\x48\x89\xa7"))
			instructions[i].access = ST_ACCESS_OLD_TASK;
		else if (BEGINS(instructions[i].bytes, "\x48\x8b\xa6"))
			instructions[i].access = ST_ACCESS_NEW_TASK;
	}
}

/* Whether a mov, add or lea writes %rsp, as longjmp() and the unwinder do before they jump. */
static bool sets_stack_pointer(const StGuestBlock *block, const StGuestInstruction *instructions)
{
	for (size_t i = 0; i < block->n_instructions; i++) {
		const uint8_t *code = instructions[i].bytes;
		bool to_operand = (code[1] == 0x89 || code[1] == 0x01) && (code[2] & 0xc7) == 0xc4;
		bool to_register = (code[1] == 0x8b || code[1] == 0x8d) && (code[2] & 0x38) == 0x20;
		if ((to_operand && (code[0] & 0xf9) == 0x48) ||
		    (to_register && (code[0] & 0xfc) == 0x48))
			return true;
	}
	return false;
}

/* A push, a pop, or a mov from a slot of the stack. */
static bool uses_stack(const StGuestInstruction *instruction)
{
	const uint8_t *code = instruction->bytes + count_prefixes(instruction);
	return code[0] >> 4 == 5 ||
	       (code[0] == 0x8b && code[1] >> 6 != 3 && (code[1] & 7) == 4 && code[2] == 0x24);
}

/* Finds a mov to %rsp that is no epilogue's, and the access that tells its value. */
static void find_stack_switch(StGuestBlock *block, StGuestInstruction *instructions)
{
	for (size_t i = 0; i + 1 < block->n_instructions; i++) {
		const uint8_t *code = instructions[i].bytes;
		bool from_register =
			(code[0] & 0xfb) == 0x48 && code[1] == 0x89 && (code[2] & 0xc7) == 0xc4;
		bool from_memory = (code[0] & 0xfc) == 0x48 && code[1] == 0x8b &&
				   (code[2] & 0x38) == 0x20 && code[2] >> 6 != 3;
		if (from_memory) {
			instructions[i].access = ST_ACCESS_SAVED_STACK;
			block->sets_stack = false;
		} else if (from_register) {
			block->sets_stack = !BEGINS(code, "\x48\x89\xec"); /* mov %rbp,%rsp */
		} else if (block->sets_stack && uses_stack(&instructions[i])) {
			instructions[i].access = ST_ACCESS_NEW_STACK;
			block->sets_stack = false;
		}
	}
}

static void read_block(StGuestBlock *block, StGuestInstruction *instructions, bool is_system)
{
	StGuestInstruction *last = &instructions[block->n_instructions - 1];
	read_branch(block, last);
	if (block->flow == ST_FLOW_CALL && block->target_mask)
		see_through_false_call(block, last);
	block->keeps_stack =
		block->flow == ST_FLOW_JUMP && !sets_stack_pointer(block, instructions);
	/* Linux serialises the processor: it pushes the next address, and returns to it. */
	if (block->flow == ST_FLOW_TRAP_RETURN && last > instructions && last[-1].bytes[0] == 0x68)
		block->flow = ST_FLOW_ON;

	if (is_system) {
		read_looks(block, instructions);
		if (st_is_kernel_address(block->address))
			find_task_switch(block, instructions);
		return;
	}
	find_stack_switch(block, instructions);
	if (block->flow == ST_FLOW_CALL) {
		last->access = ST_ACCESS_CALL;
		last->adjustment = SLOT_BYTES;
	} else if (block->flow == ST_FLOW_RETURN) {
		last->access = ST_ACCESS_EPILOGUE;
	}
}

const StArchitecture st_x86_64 = {
	"x86_64", EM_X86_64, "rip", 1, 7, SLOT_BYTES, syscalls, G_N_ELEMENTS(syscalls), read_block};
