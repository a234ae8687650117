#include "hooks/qemu/flow.h"

#include "hooks/qemu/coroutines.h"
#include "hooks/qemu/landing.h"
#include "hooks/qemu/mode.h"
#include "hooks/qemu/tasks.h"

/* An empty block. Shifted to an address, it can lead only there. */
static const StGuestBlock nowhere = {.quiet = {ST_NO_ADDRESS, ST_NO_ADDRESS}};

StGuestEdge st_flow_first_edge(void)
{
	return (StGuestEdge){&nowhere, ST_NO_ADDRESS};
}

static inline StGuestBranch branch_of(const StGuestEdge *edge)
{
	const StGuestBlock *block = edge->block;
	uint64_t start = block->address + edge->shift;
	return (StGuestBranch){block->flow, block->target_mask != 0, start + block->last,
			       start + block->size, block->last_function};
}

static inline bool is_in_thunk(const StGuestEdge *edge)
{
	return edge->through_thunk.flow != ST_FLOW_ON;
}

/* Whether the block went on, or was abandoned midway and is taken up again, without branching. */
static inline bool runs_on(const StGuestEdge *edge, const StGuestBranch *branch, uint64_t address)
{
	if (address == branch->next)
		return branch->flow != ST_FLOW_CALL && branch->flow != ST_FLOW_JUMP &&
		       branch->flow != ST_FLOW_RETURN;
	return edge->has_ended ? address == branch->address
			       : branch->address - address <= edge->block->last;
}

static inline bool is_direct_target(const StGuestEdge *edge, const StGuestBranch *branch,
				    uint64_t address)
{
	return branch->is_direct &&
	       !((address - branch->next - edge->block->distance) & edge->block->target_mask);
}

static bool goes_anywhere(const StGuestEdge *edge, const StGuestBranch *branch)
{
	return edge->has_ended && !branch->is_direct &&
	       (branch->flow == ST_FLOW_CALL || branch->flow == ST_FLOW_JUMP ||
		branch->flow == ST_FLOW_RETURN);
}

/* Whether the block has ended with a return that should lead to the innermost call's caller. */
static inline bool is_plain_return(const StGuestCpu *cpu)
{
	const StGuestEdge *edge = &cpu->edge;
	return edge->block->flow == ST_FLOW_RETURN && edge->has_ended && !is_in_thunk(edge) &&
	       cpu->thread->depth > 1 && cpu->thread->depth != cpu->switch_depth &&
	       st_guest_thread_top(cpu->thread)->kind == ST_CALL_FUNCTION &&
	       st_guest_thread_top(cpu->thread)->return_address;
}

uint64_t st_flow_foresee(const StGuestCpu *cpu, const StGuestBlock *block)
{
	StGuestBranch branch = branch_of(&cpu->edge);
	uint64_t ways[] = {
		is_plain_return(cpu) ? st_guest_thread_top(cpu->thread)->return_address : 0,
		branch.is_direct ? branch.next + cpu->edge.block->distance : 0,
	};
	for (size_t i = 0; i < G_N_ELEMENTS(ways); i++)
		if (ways[i] == block->address)
			return ways[i];
	return 0;
}

/* The calls of an earlier stage of the boot, or of an earlier program, are over. */
static void start_afresh(StGuestCpu *cpu, const StGuestTarget *to, bool is_user_code)
{
	StGuestThread *thread = cpu->thread;
	bool is_cloned = !thread->calls && !st_session.is_system && thread->tid != st_session.pid;
	st_guest_thread_unwind(thread, 0, to->time);
	cpu->edge.through_thunk.flow = ST_FLOW_ON;
	if (is_user_code && !to->place.is_in_image) {
		StGuestTarget unknown = {
			0, to->time, {.is_selected = to->place.is_selected}, "[user code]"};
		st_guest_thread_enter(thread, ST_CALL_FUNCTION, &(StGuestBranch){0}, &unknown)
			->is_hidden = true;
	} else if (to->place.is_start || (!to->place.function && !is_cloned)) {
		st_guest_thread_enter(thread, ST_CALL_FUNCTION, &(StGuestBranch){0}, to);
	} else {
		st_guest_thread_infer(thread, to, true);
	}
}

static void jump(StGuestCpu *cpu, const StGuestBranch *branch, const StGuestTarget *to)
{
	StGuestThread *thread = cpu->thread;
	/* In a program, unknown code may yet be named by a listing. A boot has too much of it. */
	bool stays = to->place.function == branch->function &&
		     (to->place.function || st_session.is_system);
	/* A table of jumps may lead to a cold part, and from there back. */
	const StGuestCall *top = st_guest_thread_top(thread);
	if (to->place.function && !to->place.is_start && !top->is_in_stub)
		stays |= to->place.function == top->function ||
			 (to->place.is_cold && cpu->edge.block->keeps_stack);
	bool returns = !branch->is_direct && st_landing_returns(thread, to->address);
	if (stays && !returns)
		return;
	if (!branch->is_direct && st_landing_try(cpu, branch->address, to))
		return;
	if (returns)
		st_guest_thread_leave(thread, to->time);
	else
		st_guest_thread_jump(thread, branch->address, to);
}

/* In user mode, a handler returns to a trampoline, whose system call ends it. */
static void return_from_signal(StGuestCpu *cpu, const StGuestTarget *to)
{
	StGuestThread *thread = cpu->thread;
	const StGuestCall *handler = st_guest_thread_top(thread);
	/* But the program may have called the handler itself, through a pointer. */
	bool was_called = branch_of(&handler->interrupted).next == to->address;
	bool was_tail_called = thread->depth > 1 && handler[-1].return_address == to->address;
	if (was_called || was_tail_called)
		st_guest_thread_leave(thread, to->time);
	if (was_tail_called && !was_called)
		st_guest_thread_leave(thread, to->time);
}

static void return_elsewhere(StGuestCpu *cpu, const StGuestBranch *branch, const StGuestTarget *to)
{
	StGuestThread *thread = cpu->thread;
	if (thread->depth == cpu->switch_depth) {
		if (!st_tasks_switch(cpu, to))
			start_afresh(cpu, to, false);
	} else if (!st_session.is_system &&
		   st_guest_thread_top(thread)->kind == ST_CALL_INTERRUPT) {
		return_from_signal(cpu, to);
	} else if (thread->coroutine && thread->depth == 1) {
		/* It goes on in the code that switches to the next one. */
		st_guest_thread_leave(thread, to->time);
		start_afresh(cpu, to, false);
		thread->has_coroutine_returned = true;
	} else {
		st_landing_return(cpu, branch->address, to);
	}
}

static inline void take_branch(StGuestCpu *cpu, StGuestBranch branch, const StGuestTarget *to,
			       bool enters_thunk)
{
	StGuestEdge *edge = &cpu->edge;
	StGuestThread *thread = cpu->thread;
	if (G_UNLIKELY(st_guest_thread_top(thread)->is_hidden))
		return;
	if (G_UNLIKELY(is_in_thunk(edge))) {
		if (branch.flow != ST_FLOW_RETURN)
			return;
		branch = edge->through_thunk;
		edge->through_thunk.flow = ST_FLOW_ON;
	} else if (G_UNLIKELY(enters_thunk || branch.flow == ST_FLOW_THUNK)) {
		branch.flow = branch.flow == ST_FLOW_CALL ? ST_FLOW_CALL : ST_FLOW_JUMP;
		branch.is_direct = false;
		edge->through_thunk = branch;
		return;
	}

	if (branch.flow == ST_FLOW_CALL)
		st_guest_thread_enter(thread, ST_CALL_FUNCTION, &branch, to)->stack_pointer =
			cpu->call_stack_pointer;
	else if (branch.flow == ST_FLOW_RETURN)
		return_elsewhere(cpu, &branch, to);
	else
		jump(cpu, &branch, to);
}

/* A branch that ran before the interrupt is recorded before it, if its target is known. */
static void finish_branch(StGuestCpu *cpu, uint64_t time)
{
	StGuestEdge *edge = &cpu->edge;
	StGuestBranch branch = branch_of(edge);
	StGuestTarget to = {branch.next + edge->block->distance, time};
	if (is_plain_return(cpu)) {
		to.address = st_guest_thread_top(cpu->thread)->return_address;
		cpu->thread->counts->returns++;
		st_guest_thread_leave(cpu->thread, time);
	} else if (edge->has_ended && edge->block->target_mask == UINT32_MAX) {
		g_mutex_lock(&st_session.lock);
		to.place = st_guest_mode->describe(edge->block, to.address - edge->shift);
		g_mutex_unlock(&st_session.lock);
		take_branch(cpu, branch, &to, false);
	} else {
		return;
	}
	edge->block = &nowhere;
	edge->shift = to.address;
	edge->has_ended = false;
}

static void enter_handler(StGuestCpu *cpu, const StGuestTarget *to)
{
	StGuestEdge *edge = &cpu->edge;
	StGuestBranch branch = branch_of(edge);
	bool is_asked_for = st_session.is_system && edge->has_ended && !edge->is_resumed &&
			    (branch.flow == ST_FLOW_SYSCALL || branch.flow == ST_FLOW_TRAP);
	bool is_syscall = is_asked_for && branch.flow == ST_FLOW_SYSCALL;
	if (!is_asked_for) {
		if (cpu->thread->depth && !edge->stack_pointer)
			finish_branch(cpu, to->time);
		branch = branch_of(edge);
		branch.next = 0;
	}
	StGuestCall *call = st_guest_thread_enter(
		cpu->thread, is_syscall ? ST_CALL_SYSTEM : ST_CALL_INTERRUPT, &branch, to);
	call->interrupted = *edge;
	edge->stack_pointer = 0;
	edge->through_thunk.flow = ST_FLOW_ON;
}

bool st_flow_leave_handler(StGuestCpu *cpu, uint64_t time)
{
	StGuestThread *thread = cpu->thread;
	uint32_t depth = st_landing_find_handler(thread);
	if (!depth)
		return false;
	st_guest_thread_unwind(thread, depth, time);
	cpu->edge = st_guest_thread_top(thread)->interrupted;
	cpu->edge.is_resumed = true;
	st_guest_thread_leave(thread, time);
	return true;
}

/* Whether a block is a vector, though no interrupt has been seen to go there. */
static bool is_new_vector(const StGuestCpu *cpu, const StGuestBlock *block, uint64_t address)
{
	const StGuestEdge *edge = &cpu->edge;
	StGuestBranch branch = branch_of(edge);
	if (!st_session.is_system || address % st_session.architecture->vector_alignment ||
	    cpu->has_reached_kernel != st_is_kernel_address(address))
		return false;
	if (goes_anywhere(edge, &branch))
		return block->looks_like_vector ||
		       (is_plain_return(cpu) && block->begins_by_saving);
	if (edge->is_resumed || branch.flow == ST_FLOW_TRAP_RETURN || !cpu->thread->depth)
		return block->looks_like_vector;
	return true;
}

static bool enters_handler(StGuestCpu *cpu, StGuestBlock *block, uint64_t address)
{
	const StGuestEdge *edge = &cpu->edge;
	if (st_session.is_system && edge->has_ended && !edge->is_resumed &&
	    edge->block->flow == ST_FLOW_TRAP)
		return true;
	if (st_guest_mode->is_handler(block, address))
		return true;
	if (!is_new_vector(cpu, block, address))
		return false;
	st_guest_mode->learn_vector(block);
	return true;
}

/* No branch explains it: a handler or a reset has put the CPU elsewhere. */
static void go_astray(StGuestCpu *cpu, StGuestBranch branch, const StGuestTarget *to)
{
	bool leaves_kernel = cpu->has_reached_kernel && !st_is_kernel_address(to->address);
	if (!cpu->thread->depth || leaves_kernel) {
		bool is_user_code = leaves_kernel && cpu->edge.is_resumed;
		cpu->has_reached_kernel &= !leaves_kernel || is_user_code;
		if (!is_user_code || !cpu->thread->depth || to->place.is_in_image ||
		    !st_guest_thread_top(cpu->thread)->is_hidden)
			start_afresh(cpu, to, is_user_code);
		return;
	}
	branch.is_direct = false;
	branch.function = st_guest_thread_top(cpu->thread)->function;
	cpu->edge.through_thunk.flow = ST_FLOW_ON;
	jump(cpu, &branch, to);
}

/* A kernel returns to user code that never called it: a new task is done with its beginnings. */
static void leave_kernel_at_first(StGuestCpu *cpu, uint64_t time)
{
	/* Its first instruction often faults, so its address is not known yet. */
	StGuestTarget unknown = {0, time, {.is_selected = !st_session_selects_functions()}};
	start_afresh(cpu, &unknown, true);
	cpu->edge = st_flow_first_edge();
	cpu->edge.is_resumed = true;
}

/* For a target that the last block does not name. Returns false if its indirect branch led there.
 */
static bool follow_surprise(StGuestCpu *cpu, StGuestBlock *block, const StGuestBranch *branch,
			    const StGuestTarget *to)
{
	if (enters_handler(cpu, block, to->address)) {
		enter_handler(cpu, to);
	} else if (st_session.is_system && !cpu->has_reached_kernel &&
		   st_is_kernel_address(to->address)) {
		cpu->has_reached_kernel = true;
		start_afresh(cpu, to, false);
	} else if (!cpu->thread->depth || !goes_anywhere(&cpu->edge, branch)) {
		go_astray(cpu, *branch, to);
	} else {
		return false;
	}
	return true;
}

/* For a branch after the stack pointer was set. Returns false if nothing more is to be done now. */
static bool follow_stack(StGuestCpu *cpu, StGuestBlock *block, const StGuestBranch *branch,
			 const StGuestTarget *to)
{
	const StGuestEdge *edge = &cpu->edge;
	if (!goes_anywhere(edge, branch) || branch->flow == ST_FLOW_CALL || !cpu->thread->depth ||
	    st_guest_mode->is_handler(block, to->address))
		return true;
	if (!edge->stack_pointer) {
		if (to->place.is_start || to->place.function == branch->function ||
		    !st_coroutines_exist())
			return true;
		st_landing_await_stack(cpu, block, to->time);
		return false;
	}
	st_coroutines_follow(cpu->thread, edge->stack_pointer, to);
	if (cpu->thread->depth)
		return true;
	start_afresh(cpu, to, false);
	return false;
}

static void follow(StGuestCpu *cpu, StGuestBlock *block, const StGuestTarget *to)
{
	StGuestEdge *edge = &cpu->edge;
	StGuestBranch branch = branch_of(edge);
	if (G_UNLIKELY(branch.flow == ST_FLOW_TRAP_RETURN) && edge->has_ended &&
	    !edge->is_resumed && !runs_on(edge, &branch, to->address)) {
		if (!st_flow_leave_handler(cpu, to->time) && st_is_kernel_address(branch.address) &&
		    (block->is_vector || block->looks_like_vector ||
		     !st_is_kernel_address(to->address)))
			leave_kernel_at_first(cpu, to->time);
		branch = branch_of(edge);
	}

	if (G_UNLIKELY(edge->stack_pointer || edge->block->sets_stack) &&
	    !follow_stack(cpu, block, &branch, to))
		return;
	if (is_plain_return(cpu) && st_landing_returns(cpu->thread, to->address)) {
		cpu->thread->counts->returns++;
		st_guest_thread_leave(cpu->thread, to->time);
		return;
	}
	bool has_calls = cpu->thread->depth;
	if (!has_calls || !is_direct_target(edge, &branch, to->address)) {
		if (has_calls && runs_on(edge, &branch, to->address))
			return;
		if (G_UNLIKELY(follow_surprise(cpu, block, &branch, to)))
			return;
	}
	take_branch(cpu, branch, to,
		    block->flow == ST_FLOW_THUNK && block->n_instructions == 1 &&
			    branch.flow != ST_FLOW_RETURN);
}

void st_flow_arrive(StGuestCpu *cpu, StGuestBlock *block, uint64_t address, uint64_t time)
{
	if (G_LIKELY(!cpu->landing) || !st_landing_postpone(cpu, block, time))
		follow(cpu, block, &(StGuestTarget){address, time, block->place});
	if (cpu->edge.has_ended)
		cpu->edge.stack_pointer = 0;
	cpu->edge.block = block;
	cpu->edge.shift = address - block->address;
	cpu->edge.has_ended = cpu->edge.is_resumed = false;
}
