/* The part of DWARF's stack machine (DWARF 5, 2.5) that call frame information uses. */
#include <dwarf.h>

#include "symbols/unwind-rule.h"

#define MAX_OPERANDS 16
#define UNSUPPORTED "unsupported unwind expression"

typedef struct {
	uint64_t values[MAX_OPERANDS];
	size_t count;
	bool is_broken;
} Operands;

static void push(Operands *operands, uint64_t value)
{
	if (operands->count < MAX_OPERANDS)
		operands->values[operands->count++] = value;
	else
		operands->is_broken = true;
}

static uint64_t pop(Operands *operands)
{
	operands->is_broken |= !operands->count;
	return operands->count ? operands->values[--operands->count] : 0;
}

static uint64_t combine(Operands *operands, uint8_t atom)
{
	uint64_t right = pop(operands), left = pop(operands);
	switch (atom) {
	case DW_OP_plus:
		return left + right;
	case DW_OP_minus:
		return left - right;
	case DW_OP_mul:
		return left * right;
	case DW_OP_and:
		return left & right;
	case DW_OP_or:
		return left | right;
	case DW_OP_xor:
		return left ^ right;
	case DW_OP_shl:
		return right < 64 ? left << right : 0;
	case DW_OP_shr:
		return right < 64 ? left >> right : 0;
	case DW_OP_eq:
		return left == right;
	case DW_OP_ne:
		return left != right;
	case DW_OP_ge:
		return (int64_t)left >= (int64_t)right;
	case DW_OP_gt:
		return (int64_t)left > (int64_t)right;
	case DW_OP_le:
		return (int64_t)left <= (int64_t)right;
	case DW_OP_lt:
		return (int64_t)left < (int64_t)right;
	default:
		operands->is_broken = true;
		return 0;
	}
}

/* Runs an operation that leaves one new value. */
static bool compute(StUnwindState *state, Operands *operands, const Dwarf_Op *op, uint64_t *value)
{
	switch (op->atom) {
	case DW_OP_lit0 ... DW_OP_lit31:
		*value = op->atom - DW_OP_lit0;
		return true;
	case DW_OP_const1u ... DW_OP_consts:
		*value = op->number;
		return true;
	case DW_OP_call_frame_cfa:
		*value = state->cfa;
		return true;
	case DW_OP_regx:
	case DW_OP_bregx:
	case DW_OP_breg0 ... DW_OP_breg31: {
		bool is_short = op->atom < DW_OP_regx;
		if (!st_unwind_register(
			    state, is_short ? op->atom - (unsigned)DW_OP_breg0 : op->number, value))
			return false;
		if (op->atom != DW_OP_regx)
			*value += is_short ? op->number : op->number2;
		return true;
	}
	case DW_OP_deref:
		return st_unwind_load(state, pop(operands), value);
	case DW_OP_plus_uconst:
		*value = pop(operands) + op->number;
		return true;
	case DW_OP_dup:
		*value = pop(operands);
		push(operands, *value);
		return true;
	default:
		*value = combine(operands, op->atom);
		return true;
	}
}

bool st_unwind_evaluate(StUnwindState *state, const StPlace *place, bool is_location,
			uint64_t *result)
{
	Operands operands = {0};
	for (const Dwarf_Op *op = place->ops; op < place->ops + place->n_ops; op++) {
		is_location &= op->atom != DW_OP_stack_value && op->atom != DW_OP_regx;
		uint64_t value = 0;
		if (op->atom == DW_OP_drop)
			pop(&operands);
		else if (op->atom == DW_OP_stack_value || op->atom == DW_OP_nop)
			continue;
		else if (compute(state, &operands, op, &value))
			push(&operands, value);
		else
			return false;
	}
	*result = pop(&operands);
	if (operands.is_broken)
		return st_unwind_fail(state, UNSUPPORTED);
	return !is_location || st_unwind_load(state, *result, result);
}
