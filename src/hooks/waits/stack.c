#include "hooks/waits/stack.h"

#include <unwind.h>

typedef struct {
	uintptr_t first;
	uint64_t addresses[ST_WAIT_MAX_FRAMES];
	uint16_t count;
	bool is_whole;
} Walk;

static _Unwind_Reason_Code add_frame(struct _Unwind_Context *context, void *data)
{
	Walk *walk = data;
	int was_interrupted = 0;
	uintptr_t address = _Unwind_GetIPInfo(context, &was_interrupted);
	/* The outermost frame says that it has no caller. Code without unwind tables just ends. */
	walk->is_whole = !address;
	if (!address || walk->count == ST_WAIT_MAX_FRAMES)
		return _URC_END_OF_STACK;
	if (walk->count || address == walk->first)
		walk->addresses[walk->count++] = address - !was_interrupted;
	return _URC_NO_REASON;
}

/* This library has its own copy of the unwinder. No JIT registers code with that one, so it never
 * allocates or takes a mutex. */
void st_wait_stack_take(StWaitStacks *stacks, const void *return_address, StWaitMessage *message)
{
	Walk walk = {(uintptr_t)return_address};
	_Unwind_Backtrace(add_frame, &walk);
	message->n_frames = walk.count;
	message->is_whole = walk.is_whole;
	message->first_frame = atomic_fetch_add(&stacks->head, walk.count);
	for (uint16_t i = 0; i < walk.count; i++)
		stacks->frames[(message->first_frame + i) % ST_WAIT_STACKS_LENGTH] =
			walk.addresses[i];
}
