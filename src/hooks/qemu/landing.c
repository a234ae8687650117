#include "hooks/qemu/landing.h"

#include "hooks/qemu/coroutines.h"
#include "hooks/qemu/flow.h"
#include "hooks/qemu/mode.h"

#define MAX_STEPS 256

typedef struct {
	StGuestEdge edge;
	StGuestBlock *block;
	uint64_t time;
} Step;

typedef struct StLanding {
	bool awaits_stack; /* Then the branch itself is the first step. */
	uint64_t from;
	StGuestTarget to;
	size_t n_steps;
	Step steps[MAX_STEPS];
} StLanding;

/* The greatest depth below `depth` at which `function` is open; or 0. */
static uint32_t find_open(const StGuestThread *thread, uint32_t depth, uint64_t function)
{
	while (--depth)
		if (thread->calls[depth - 1].function == function ||
		    thread->calls[depth].caller == function)
			break;
	return depth;
}

static void land_at(StGuestThread *thread, uint32_t depth, const StGuestTarget *to)
{
	if (depth == thread->depth - 1 && st_landing_returns(thread, to->address))
		st_guest_thread_leave(thread, to->time);
	else
		st_guest_thread_unwind(thread, depth, to->time);
}

bool st_landing_try(StGuestCpu *cpu, uint64_t from, const StGuestTarget *to)
{
	StGuestThread *thread = cpu->thread;
	uint64_t function = to->place.function;
	uint32_t depth = 0;
	if (function && !to->place.is_start)
		depth = find_open(thread, thread->depth, function);
	if (!depth)
		return false;

	/* A return address proves nothing in a program: a catch block often follows a throw. */
	if (!find_open(thread, depth, function) ||
	    (st_session.is_system && st_landing_returns(thread, to->address))) {
		land_at(thread, depth, to);
	} else if (st_session.is_system) {
		st_guest_thread_pass_on(thread, ST_BRANCH_JUMP, from, to, depth);
	} else {
		cpu->landing = g_new(StLanding, 1);
		cpu->landing->awaits_stack = false;
		cpu->landing->from = from;
		cpu->landing->to = *to;
		cpu->landing->n_steps = 0;
	}
	return true;
}

uint32_t st_landing_find_handler(const StGuestThread *thread)
{
	uint32_t depth = thread->depth;
	while (depth && thread->calls[depth - 1].kind == ST_CALL_FUNCTION)
		depth--;
	return depth;
}

/* Leaves the shadow stack as the engine will leave its own. */
static void pass_on_return(StGuestThread *thread, uint64_t from, const StGuestTarget *to)
{
	const StGuestCall *top = st_guest_thread_top(thread);
	bool is_expected = top->return_address || top->kind != ST_CALL_FUNCTION;
	bool is_elsewhere = is_expected && to->place.function && !to->place.is_start;
	uint32_t handler = st_landing_find_handler(thread);
	uint32_t depth = is_elsewhere ? handler : MAX(thread->depth - 1, handler);
	if (to->place.is_start && is_expected) {
		st_guest_thread_jump(thread, from, to);
		return;
	}
	thread->counts->unmatched_returns += is_expected;
	st_guest_thread_pass_on(thread, ST_BRANCH_RETURN, from, to, depth);
	if (!depth || to->place.function)
		st_guest_thread_infer(thread, to, false);
}

void st_landing_return(StGuestCpu *cpu, uint64_t from, const StGuestTarget *to)
{
	StGuestThread *thread = cpu->thread;
	thread->counts->returns++;
	uint32_t depth = thread->depth;
	while (depth && thread->calls[depth - 1].return_address != to->address)
		depth--;
	if (depth) {
		thread->counts->unmatched_returns += depth < thread->depth;
		st_guest_thread_unwind(thread, depth, to->time);
		st_guest_thread_leave(thread, to->time);
	} else if (st_landing_try(cpu, from, to)) {
		thread->counts->unmatched_returns += st_session.is_system;
	} else {
		pass_on_return(thread, from, to);
	}
}

void st_landing_await_stack(StGuestCpu *cpu, StGuestBlock *block, uint64_t time)
{
	cpu->landing = g_new(StLanding, 1);
	cpu->landing->awaits_stack = true;
	cpu->landing->n_steps = 1;
	cpu->landing->steps[0] = (Step){cpu->edge, block, time};
}

bool st_landing_postpone(StGuestCpu *cpu, StGuestBlock *block, uint64_t time)
{
	StLanding *landing = cpu->landing;
	if (landing->n_steps == MAX_STEPS || st_guest_mode->is_handler(block, block->address)) {
		st_landing_settle(cpu, 0);
		return false;
	}
	landing->steps[landing->n_steps++] = (Step){cpu->edge, block, time};
	return true;
}

static void land(StGuestThread *thread, const StLanding *landing, uint64_t slot)
{
	uint64_t function = landing->to.place.function;
	uint32_t innermost = find_open(thread, thread->depth, function), depth = innermost;
	while (depth && thread->calls[depth - 1].stack_pointer &&
	       thread->calls[depth - 1].stack_pointer <= slot)
		depth = find_open(thread, depth, function);
	if (slot && depth && thread->calls[depth - 1].stack_pointer)
		land_at(thread, depth, &landing->to);
	else
		st_guest_thread_pass_on(thread, ST_BRANCH_JUMP, landing->from, &landing->to,
					depth ? depth : innermost);
}

void st_landing_settle(StGuestCpu *cpu, uint64_t slot)
{
	/* A step may land again, and the steps after it then wait for the same slot. */
	while (cpu->landing) {
		g_autofree StLanding *landing = g_steal_pointer(&cpu->landing);
		StGuestEdge now = cpu->edge;
		if (landing->awaits_stack)
			cpu->edge.stack_pointer = slot ? slot : ST_UNKNOWN_STACK_POINTER;
		else
			land(cpu->thread, landing, slot);
		for (const Step *step = landing->steps; step < landing->steps + landing->n_steps;
		     step++) {
			cpu->edge.block = step->edge.block;
			cpu->edge.has_ended = step->edge.has_ended;
			st_flow_arrive(cpu, step->block, step->block->address, step->time);
		}
		now.through_thunk = cpu->edge.through_thunk;
		cpu->edge = now;
	}
}
