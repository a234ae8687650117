/*
 * A block of guest code, as QEMU translates it: instructions that run in a row, of which only the
 * last may branch. An architecture reads the bytes once, when the block is translated, so that
 * running it later costs a few comparisons.
 */
#pragma once

#include "hooks/qemu/api.h"

#define ST_GUEST_PAGE_BYTES 4096

/* What a block's last instruction does. */
typedef enum {
	ST_FLOW_ON, /* Nothing: execution goes on with the next instruction. */
	ST_FLOW_JUMP,
	ST_FLOW_CONDITIONAL,
	ST_FLOW_CALL,
	ST_FLOW_RETURN,
	ST_FLOW_THUNK, /* A retpoline's inner call. The next return is really an indirect branch. */
	ST_FLOW_SYSCALL,
	ST_FLOW_TRAP, /* Any other instruction that asks for an exception. */
	ST_FLOW_TRAP_RETURN,
} StBlockFlow;

/* What is known of an address of code. */
typedef struct {
	uint64_t function; /* The same for all addresses of one function; 0 is unknown. */
	bool is_start;
	bool is_selected; /* By --functions. */
	bool is_cold;	  /* The unlikely paths of a function, which the compiler has put apart. */
	bool is_in_image;
	bool is_stub;	   /* Of the PLT: its time belongs to the function that it leads to. */
	bool only_returns; /* A return thunk: to jump there is to return. */
} StGuestPlace;

typedef struct {
	uint64_t address;
	/* The blocks that may follow with nothing to record. ST_NO_ADDRESS stands for none. */
	uint64_t quiet[2];
	uint32_t n_instructions;
	uint32_t size, last; /* In bytes from `address`: the end, and the last instruction. */
	StBlockFlow flow;
	int32_t distance;     /* Of a direct branch's target from the end. */
	uint32_t target_mask; /* The bits of that target which cannot wrap; 0 if not direct. */

	StGuestPlace place;
	uint64_t last_function;		    /* Assembly code may run on into another. */
	struct StGuestPlacement *placement; /* In system mode, of an ELF file; or NULL. */

	bool keeps_stack; /* Its indirect jump is known to leave the stack pointer alone. */
	bool sets_stack;  /* It sets the stack pointer, and no access of its own shows to what. */
	bool is_vector;	  /* An interrupt or an exception has been seen to go here. */
	bool looks_like_vector; /* No function begins like this. */
	bool begins_by_saving;	/* A vector may begin like this; a return seldom leads to it. */
} StGuestBlock;

#define ST_NO_ADDRESS UINT64_MAX

/* What the address of an instruction's memory access tells. */
typedef enum {
	ST_ACCESS_NOTHING,
	ST_ACCESS_CALL,	       /* With `adjustment`, the caller's stack pointer. */
	ST_ACCESS_PROLOGUE,    /* With `adjustment`, the stack pointer when the block began. */
	ST_ACCESS_EPILOGUE,    /* A slot of the running function's frame. */
	ST_ACCESS_NEW_STACK,   /* A slot near a stack pointer that has just been set. */
	ST_ACCESS_SAVED_STACK, /* Where the next stack pointer is loaded from. */
	ST_ACCESS_OLD_TASK,    /* Linux saves the stack of the task that has run, ... */
	ST_ACCESS_NEW_TASK,    /* ... and loads that of the next one. */
} StAccess;

typedef struct {
	StQemuInstruction *handle;
	uint64_t address;
	uint8_t bytes[16]; /* Zeroes follow the instruction. */
	size_t size;
	StAccess access;
	int32_t adjustment;
} StGuestInstruction;

typedef struct {
	const char *name; /* As QEMU calls it. */
	int elf_machine;
	const char *pc_register;
	unsigned vector_alignment;
	/* DWARF's number for the stack pointer, and how far a call has lowered it. */
	unsigned stack_register, call_bytes;
	const char *const *syscalls; /* Linux's, by number. Some are NULL. */
	size_t n_syscalls;
	/* Fills in the block's flow, target and looks, and the accesses that are worth watching. */
	void (*read)(StGuestBlock *block, StGuestInstruction *instructions, bool is_system);
} StArchitecture;

extern const StArchitecture st_x86_64, st_aarch64;

/* Kernels live in the upper half of the address space; firmware and user code in the lower. */
static inline bool st_is_kernel_address(uint64_t address)
{
	return address >> 63;
}

/* Guest memory at `offset` from an instruction, or NULL if it is not all on the same page. */
static inline const uint8_t *st_guest_peek(const StGuestInstruction *instruction, int64_t offset,
					   size_t size)
{
	const uint8_t *host = qemu_plugin_insn_haddr(instruction->handle);
	uint64_t in_page = (uintptr_t)host % ST_GUEST_PAGE_BYTES + offset;
	return host && in_page <= ST_GUEST_PAGE_BYTES - size ? host + offset : NULL;
}
