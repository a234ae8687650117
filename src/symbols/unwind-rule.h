/*
 * Private to the unwinder. A rule says how to get from a frame at one address to its caller. As in
 * DWARF, it first gives the CFA (canonical frame address: the caller's stack pointer), and then
 * where each saved register lies. For example, after x86-64's `push %rbp` the CFA is %rsp + 16, the
 * return address is at CFA - 8, and %rbp is at CFA - 16.
 */
#pragma once

#include "symbols/unwind.h"

enum { ST_X86_FP = 6, ST_X86_SP = 7, ST_X86_RA = 16 };
enum { ST_ARM_FP = 29, ST_ARM_RA = 30, ST_ARM_SP = 31 };

/*
 * Where the CFA or a saved register is. If `ops` is set, that DWARF expression says. Otherwise the
 * CFA is the register `reg` plus `offset`, and the saved register `reg` lies at the CFA plus
 * `offset`.
 */
typedef struct {
	uint32_t reg;
	uint32_t n_ops;
	int64_t offset;
	Dwarf_Op *ops;
} StPlace;

typedef enum {
	ST_RULE_CFA,
	ST_RULE_OUTERMOST,
	ST_RULE_OTHER_STACK,   /* The caller's frame is on a stack that the sample did not copy. */
	ST_RULE_FRAME_POINTER, /* Nothing is known of the code. */
	ST_RULE_LINK_REGISTER, /* The same, but it has no frame record at this address. */
} StRuleKind;

typedef struct {
	StRuleKind kind;
	bool is_signal_frame;
	uint32_t return_register;
	const char *problem; /* To report if a guess fails. */
	StPlace cfa;
	size_t n_saved;
	StPlace saved[]; /* Other registers keep their values. */
} StRule;

/* Never NULL. `address` is the image's own; `is_exact` unless it lies inside a call. */
StRule *st_rule_new(StImage *image, StArch arch, uint64_t address, bool is_exact);
void st_rule_free(StRule *rule);

static inline const StPlace *st_rule_find_saved(const StRule *rule, unsigned reg)
{
	for (size_t i = 0; i < rule->n_saved; i++)
		if (rule->saved[i].reg == reg && !rule->saved[i].ops)
			return &rule->saved[i];
	return NULL;
}

/* What rules are applied to. */
typedef struct {
	StRegisters registers;
	uint64_t cfa;
	StBytes stack;
	uint64_t stack_address;
	const char *problem; /* Set by whatever fails first. */
} StUnwindState;

#define ST_PROBLEM_CORRUPT "corrupt stack"
#define ST_PROBLEM_NO_RULES "no unwind information"

static inline bool st_unwind_fail(StUnwindState *state, const char *problem)
{
	state->problem = problem;
	return false;
}

static inline bool st_unwind_load(StUnwindState *state, uint64_t address, uint64_t *value)
{
	StBytes bytes = state->stack;
	st_bytes_take(&bytes, address - state->stack_address);
	*value = st_bytes_u64(&bytes);
	return !bytes.overrun ||
	       st_unwind_fail(state, address < state->stack_address ? ST_PROBLEM_CORRUPT
								    : ST_PROBLEM_SHORT);
}

static inline bool st_unwind_register(StUnwindState *state, uint64_t reg, uint64_t *value)
{
	if (reg >= ST_REGISTERS || !(state->registers.known >> reg & 1))
		return st_unwind_fail(state, "a register was not recorded");
	*value = state->registers.values[reg];
	return true;
}

/* With `is_location`, the expression gives the place of the result, unless it says otherwise. */
bool st_unwind_evaluate(StUnwindState *state, const StPlace *place, bool is_location,
			uint64_t *result);
