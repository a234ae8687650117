/* Reads AArch64 code. */
#include <elf.h>

#include "hooks/qemu/block.h"

#define WORD_BYTES 4
#define VECTOR_BYTES 0x80
#define TABLE_BYTES 0x800

static const char *const syscalls[] = {
#include "hooks/qemu/syscalls-aarch64.def"
};

static uint32_t word_at(const uint8_t *bytes)
{
	uint32_t word = 0;
	if (bytes)
		memcpy(&word, bytes, sizeof word);
	return word;
}

static int32_t signed_field(uint32_t word, unsigned lowest, unsigned width)
{
	return (int32_t)(word << (32 - lowest - width)) >> (32 - width);
}

static void read_branch(StGuestBlock *block, uint32_t word)
{
	static const struct {
		uint32_t mask, bits;
		StBlockFlow flow;
		unsigned lowest, width; /* Of a direct branch's distance. */
	} table[] = {
		{0xfc000000, 0x94000000, ST_FLOW_CALL, 0, 26},
		{0xfc000000, 0x14000000, ST_FLOW_JUMP, 0, 26},
		{0xff000000, 0x54000000, ST_FLOW_CONDITIONAL, 5, 19},
		{0x7e000000, 0x34000000, ST_FLOW_CONDITIONAL, 5, 19}, /* cbz */
		{0x7e000000, 0x36000000, ST_FLOW_CONDITIONAL, 5, 14}, /* tbz */
		/* These four include the forms that authenticate the pointer. */
		{0xfefff000, 0xd61f0000, ST_FLOW_JUMP},
		{0xfefff000, 0xd63f0000, ST_FLOW_CALL},
		{0xfffff000, 0xd65f0000, ST_FLOW_RETURN},
		{0xfffff000, 0xd69f0000, ST_FLOW_TRAP_RETURN},
		{0xffe0001f, 0xd4000001, ST_FLOW_SYSCALL},
		{0xffe0001e, 0xd4000002, ST_FLOW_TRAP}, /* hvc and smc */
	};
	for (size_t i = 0; i < G_N_ELEMENTS(table); i++) {
		if ((word & table[i].mask) != table[i].bits)
			continue;
		block->flow = table[i].flow;
		if (table[i].width) {
			block->distance =
				(signed_field(word, table[i].lowest, table[i].width) - 1) *
				WORD_BYTES;
			block->target_mask = UINT32_MAX;
		}
	}
}

/* Zeroes, a nop or a branch: what an entry of the vector table ends with. */
static bool ends_vector(uint32_t word)
{
	return !word || word == 0xd503201f || word >> 26 == 5;
}

/* The table's first quarter is seldom used, and its start looks like any aligned code. */
static bool is_in_vector_table(const StGuestInstruction *first)
{
	int64_t offset = (int64_t)(first->address % TABLE_BYTES);
	if (offset % VECTOR_BYTES || offset < TABLE_BYTES / 4)
		return false;
	for (int64_t end = VECTOR_BYTES; end <= offset; end += VECTOR_BYTES) {
		const uint8_t *bytes = st_guest_peek(first, end - WORD_BYTES - offset, WORD_BYTES);
		if (!bytes || !ends_vector(word_at(bytes)))
			return false;
	}
	return true;
}

/* Linux's cpu_switch_to has `str x30,[x8]; add x8,x1,x10` and `ldr x30,[x8]; mov sp,x9`. */
static void find_task_switch(StGuestInstruction *instruction)
{
	uint32_t word = word_at(instruction->bytes);
	if (word != 0xf900011e && word != 0xf940011e)
		return;
	uint32_t next = word_at(st_guest_peek(instruction, WORD_BYTES, WORD_BYTES));
	if (next == 0x8b0a0028)
		instruction->access = ST_ACCESS_OLD_TASK;
	else if (next == 0x9100013f)
		instruction->access = ST_ACCESS_NEW_TASK;
}

/* Finds the first store after the block has lowered the stack pointer, or else a load of x30. */
static void find_frame_access(const StGuestBlock *block, StGuestInstruction *instructions)
{
	int32_t lowered = 0;
	for (size_t i = 0; i < block->n_instructions; i++) {
		uint32_t word = word_at(instructions[i].bytes);
		int32_t pair_offset = 8 * signed_field(word, 15, 7),
			immediate = (int32_t)(word >> 10 & 0xfff);
		uint32_t pair = word & 0xffc003e0;
		StAccess access = ST_ACCESS_PROLOGUE;
		if ((word & 0xff8003ff) == 0xd10003ff) { /* sub sp, sp, #N */
			lowered += word & 1 << 22 ? immediate << 12 : immediate;
			continue;
		}
		if (pair == 0xa98003e0 || (pair == 0xa90003e0 && lowered)) /* stp */
			lowered -= pair_offset;
		else if ((word & 0xffe00fe0) == 0xf8000fe0) /* str xT, [sp, #-N]! */
			lowered -= signed_field(word, 12, 9);
		else if (pair == 0xf90003e0 && lowered) /* str xT, [sp, #N] */
			lowered -= 8 * immediate;
		else if ((word & 0xfe407fe0) == 0xa8407be0 || (word & 0xfec003ff) == 0xf84003fe)
			access = ST_ACCESS_EPILOGUE;
		else
			continue;
		instructions[i].access = access;
		instructions[i].adjustment = access == ST_ACCESS_PROLOGUE ? lowered : 0;
		return;
	}
}

/* The unwinder enters a catch block by `add sp, sp, x4` and a return. Large frames use x12 on. */
static void find_unwinder(StGuestBlock *block, const StGuestInstruction *instructions)
{
	for (size_t i = 0; block->flow == ST_FLOW_RETURN && i < block->n_instructions; i++)
		if ((word_at(instructions[i].bytes) & 0xfff8ffff) == 0x8b2063ff)
			block->flow = ST_FLOW_JUMP;
}

/* Finds a mov to sp that is no epilogue's, and the access that tells its value. */
static void find_stack_switch(StGuestBlock *block, StGuestInstruction *instructions)
{
	enum { FRAME_POINTER = 29 };
	for (size_t i = 0; i + 1 < block->n_instructions; i++) {
		uint32_t word = word_at(instructions[i].bytes), source = word >> 5 & 31;
		uint32_t before = i ? word_at(instructions[i - 1].bytes) : 0;
		bool is_move = (word & 0xfffffc1f) == 0x9100001f && source < FRAME_POINTER;
		if (is_move && (before & 0xffc0001f) == (0xf9400000 | source)) { /* ldr */
			instructions[i - 1].access = ST_ACCESS_SAVED_STACK;
		} else if (is_move) {
			block->sets_stack = true;
		} else if (block->sets_stack &&
			   (word & 0x3a4003e0) == 0x284003e0) { /* ldp, from sp */
			instructions[i].access = ST_ACCESS_NEW_STACK;
			block->sets_stack = false;
		}
	}
}

static void read_block(StGuestBlock *block, StGuestInstruction *instructions, bool is_system)
{
	read_branch(block, word_at(instructions[block->n_instructions - 1].bytes));
	if (!is_system) {
		find_frame_access(block, instructions);
		find_unwinder(block, instructions);
		find_stack_switch(block, instructions);
		return;
	}
	block->looks_like_vector = is_in_vector_table(instructions);
	for (size_t i = 0; st_is_kernel_address(block->address) && i < block->n_instructions; i++)
		find_task_switch(&instructions[i]);
}

const StArchitecture st_aarch64 = {"aarch64", EM_AARCH64, "pc",	    VECTOR_BYTES,
				   31,	      0,	  syscalls, G_N_ELEMENTS(syscalls),
				   read_block};
