/* Turns a trampoline's frame into a call of the direct hooks. It uses only general registers. */
#include "hooks/direct/hooks.h"

#include "hooks/optimised/load.h"
#include "hooks/optimised/trampolines.h"

/* Instructions, as little-endian numbers. */
#define ENDBR64 0xfa1e0ff3
#define PUSH_R10 0x5241
#define POP_R10 0x5a41
#define REP_RET 0xc3f3
/* The direct call of the same length that the linker makes of a call through memory. */
#define RELAXED_CALL 0xe867

ST_ALWAYS_INLINE uint32_t read_code(const uint8_t *code, size_t bytes)
{
	uint32_t number = 0;
	__builtin_memcpy(&number, code, bytes);
	return number;
}

/*
 * Returns where the function's return address is. gcc begins a function with these:
 *
 *	push %r10	in a nested function, with `pop %r10` after the call
 *	endbr64		with -fcf-protection
 *	call		5 or 6 bytes
 */
ST_ALWAYS_INLINE const uintptr_t *find_start(const StHookRegisters *registers, uintptr_t *function)
{
	const uint8_t *code = registers->resume;
	if (read_code(code, 4) == ST_SLED_NOP) {
		*function = (uintptr_t)code - code[4];
		return registers->stack;
	}
	uint32_t call = read_code(code - 6, 2);
	code -= call == ST_X86_INDIRECT_CALL || call == RELAXED_CALL ? 6 : 5;
	if (read_code(code - 4, 4) == ENDBR64)
		code -= 4;
	bool is_nested =
		read_code(registers->resume, 2) == POP_R10 && read_code(code - 2, 2) == PUSH_R10;
	*function = (uintptr_t)code - (is_nested ? 2 : 0);
	return registers->stack + is_nested;
}

/* Both hooks give the stack pointer that the function had at its first instruction. */
ST_ALWAYS_INLINE StHookCall describe(uintptr_t function, const uintptr_t *return_address)
{
	return (StHookCall){function, *return_address, .sp = (uintptr_t)return_address};
}

ST_ALWAYS_INLINE uintptr_t frame_address(const StHookCall *call)
{
	return call->sp + sizeof(uintptr_t);
}

ST_ALWAYS_INLINE void gather(StValues *values, const StHookRegisters *registers,
			     const StHookCall *call)
{
	static const uint64_t zero;
	values->words[ST_FROM_NOWHERE] = &zero;
	values->words[ST_FROM_GENERAL] = registers->general;
	values->words[ST_FROM_VECTOR] = values->vectors;
	values->words[ST_FROM_STACK] = (const uint64_t *)frame_address(call);
	st_registers_read_vectors(values->vectors);
}

/* Anything but a return is a tail jump. */
ST_ALWAYS_INLINE StEnd find_end(const StHookRegisters *registers)
{
	bool returns =
		*registers->resume == ST_X86_RET || read_code(registers->resume, 2) == REP_RET;
	return returns ? ST_END_SEEN : ST_END_TAIL_CALL;
}

typedef struct {
	StHookCall call; /* An exit has no function. */
	StEnd end;
	StValues values;
} Event;

static void put_generally(void *data)
{
	const Event *event = data;
	uintptr_t address = frame_address(&event->call);
	if (event->call.function)
		st_hooks_enter(&event->call, address, &event->values);
	else
		st_hooks_leave(&event->call, address, event->end, &event->values);
}

__attribute__((noinline)) static void
put_slowly(const StHookRegisters *registers, uintptr_t function, const uintptr_t *return_address)
{
	if (st_process.is_off)
		return;
	Event event;
	event.call = describe(function, return_address);
	event.end = find_end(registers);
	gather(&event.values, registers, &event.call);
	st_registers_call(put_generally, &event, st_load.has_xsave);
}

/* `values` is NULL or room for them, so that a recording with none gets a shorter copy of this. */
ST_ALWAYS_INLINE void enter(const StHookRegisters *registers, StValues *values)
{
	uintptr_t function;
	const uintptr_t *return_address = find_start(registers, &function);
	StHookCall call = describe(function, return_address);
	if (values)
		gather(values, registers, &call);
	if (ST_UNLIKELY(!st_try_enter(&call, frame_address(&call), values)))
		put_slowly(registers, function, return_address);
}

ST_ALWAYS_INLINE void leave(const StHookRegisters *registers, StValues *values)
{
	StHookCall call = describe(0, registers->stack);
	if (values)
		gather(values, registers, &call);
	if (ST_UNLIKELY(!st_try_leave(&call, frame_address(&call), find_end(registers), values)))
		put_slowly(registers, 0, registers->stack);
}

__attribute__((noinline)) static void enter_with_values(const StHookRegisters *registers)
{
	StValues values;
	enter(registers, &values);
}

__attribute__((noinline)) static void leave_with_values(const StHookRegisters *registers)
{
	StValues values;
	leave(registers, &values);
}

void st_optimised_enter(const StHookRegisters *registers)
{
	if (st_process.has_values)
		enter_with_values(registers);
	else if (st_load.is_ready)
		enter(registers, NULL);
}

void st_optimised_leave(const StHookRegisters *registers)
{
	if (st_process.has_values)
		leave_with_values(registers);
	else if (st_load.is_ready)
		leave(registers, NULL);
}
