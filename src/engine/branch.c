/* Finds where each branch really goes: PLT stubs and retpolines are not calls of their own. */
#include "engine/branch.h"

#include "base/text.h"
#include "engine/stack.h"

/* An inlined retpoline has at most two calls. More refill the processor's return stack. */
#define MAX_HOPS 2

static StCodeKind classify(const char *name)
{
	static const struct {
		StCodeKind kind;
		const char *globs[8];
	} table[] = {
		{ST_CODE_STUB, {"*@plt", "__*_veneer"}},
		{ST_CODE_RETURN_THUNK, {"*_return_thunk", "srso_*safe_ret"}},
		{ST_CODE_THUNK,
		 {"__x86_indirect_*thunk*", "__x86_retpoline_*", "__llvm_retpoline_*",
		  "__indirect_thunk_start"}},
		{ST_CODE_SETJMP, {"setjmp", "*_setjmp", "*sigsetjmp"}},
		{ST_CODE_LONGJMP,
		 {"longjmp", "*_longjmp*", "*siglongjmp", "_Unwind_RaiseException",
		  "_Unwind_Resume*", "_Unwind_ForcedUnwind"}},
	};
	for (size_t i = 0; i < G_N_ELEMENTS(table); i++)
		if (st_text_matches(table[i].globs, name))
			return table[i].kind;
	return ST_CODE_PLAIN;
}

static inline void find_place(StThread *thread, const StLocation *location, StCodePlace *place)
{
	StEngine *engine = thread->engine;
	*place = (StCodePlace){.address = location->address, .kind = ST_CODE_PLAIN};
	if (G_UNLIKELY(st_location_is_named(location))) {
		place->function = st_symbols_intern(engine->symbols, location);
		place->bounded = true;
	} else if (location->address) {
		place->site = st_space_resolve(thread->process->space, location->address);
		place->function = place->site->function;
		place->bounded = place->site->bounded;
		place->is_start = place->bounded && place->site->is_start;
	} else {
		return;
	}

	StCodeKind *kind = st_slots_get(&engine->code_kinds, place->function->index);
	if (G_UNLIKELY(!*kind))
		*kind = classify(place->function->name);
	place->kind = *kind;
}

static bool is_stub(const StCodePlace *place)
{
	return place->kind == ST_CODE_STUB || place->kind == ST_CODE_THUNK ||
	       place->kind == ST_CODE_RETURN_THUNK;
}

static bool is_local_call(const StBranch *branch)
{
	return branch->kind == ST_BRANCH_CALL && branch->to.site && !branch->to.is_start &&
	       branch->to.bounded && branch->to.function == branch->from.function;
}

static void release(StThread *thread)
{
	StBranchState *state = thread->branches;
	if (!state->is_held)
		return;
	state->is_held = false;
	if (state->hops <= MAX_HOPS)
		st_branch_apply(thread, &state->held);
}

static void route(StThread *thread, const StBranch *branch)
{
	StBranchState *state = thread->branches;
	bool enters_stub = is_stub(&branch->to) &&
			   (branch->kind == ST_BRANCH_CALL || branch->kind == ST_BRANCH_JUMP);
	if (G_LIKELY(!enters_stub && !is_local_call(branch))) {
		st_branch_apply(thread, branch);
	} else if (branch->kind != ST_BRANCH_CALL || branch->to.address != branch->return_address) {
		/* The exception is a call to the next instruction, which only reads its address. */
		state->held = *branch;
		state->is_held = true;
		state->hops = is_local_call(branch);
	}
}

/* Returns false when `branch` is not the way on for the branch that is held. */
static bool follow_held(StThread *thread, const StBranch *branch)
{
	StBranchState *state = thread->branches;
	StBranch onward = state->held;
	if (state->hops && is_local_call(branch)) {
		state->hops = MIN(state->hops, MAX_HOPS) + 1;
		return true;
	}
	if (state->hops) {
		/* A local subroutine returns to its caller; an inlined retpoline does not. */
		if (branch->kind != ST_BRANCH_RETURN || state->hops > MAX_HOPS ||
		    st_branch_follows(branch->to.address, onward.from.address))
			return false;
		onward.kind = state->hops == MAX_HOPS ? ST_BRANCH_CALL : ST_BRANCH_RETURN;
	} else if (onward.to.kind != ST_CODE_STUB && branch->kind == ST_BRANCH_CALL &&
		   is_stub(&branch->to)) {
		return true;
	} else if (branch->kind == ST_BRANCH_RETURN && onward.to.kind != ST_CODE_STUB) {
		if (onward.to.kind == ST_CODE_RETURN_THUNK && onward.kind == ST_BRANCH_JUMP)
			onward.kind = ST_BRANCH_RETURN;
		else if (onward.to.kind == ST_CODE_RETURN_THUNK)
			return false;
	} else if (branch->kind != ST_BRANCH_JUMP) {
		return false;
	}
	if (!branch->to.function)
		return false;

	state->is_held = false;
	onward.to = branch->to;
	route(thread, &onward);
	return true;
}

/* The first use of a stub often faults. If execution goes on in the stub, the branch stays held. */
static bool pauses_in_stub(StThread *thread, const StBranch *branch)
{
	StBranchState *state = thread->branches;
	if (branch->kind == ST_BRANCH_PAUSE) {
		state->is_paused = true;
		state->paused_at = branch->from.address;
		return true;
	}
	if (branch->kind != ST_BRANCH_RESUME || branch->to.function != state->held.to.function)
		return false;
	state->is_paused = false;
	return true;
}

void st_branch_put(StThread *thread, const StRecord *record)
{
	if (G_UNLIKELY(!thread->branches))
		thread->branches = g_new0(StBranchState, 1);
	StBranchState *state = thread->branches;
	/* Each packet states the open calls again, for a reader that starts there. */
	if (record->branch == ST_BRANCH_OPEN && state->has_branched)
		return;
	state->has_branched = record->branch != ST_BRANCH_OPEN;

	StBranch branch;
	branch.call_kind = record->opened_kind;
	branch.kind = record->branch;
	branch.time_ns = CLAMP(record->time_ns, -ST_TIME_LIMIT_NS, ST_TIME_LIMIT_NS);
	branch.return_address = st_record_return_address(record);
	find_place(thread, &record->location, &branch.from);
	find_place(thread, &record->target, &branch.to);

	if (G_UNLIKELY(state->is_held)) {
		if (pauses_in_stub(thread, &branch) || follow_held(thread, &branch))
			return;
		release(thread);
	}
	route(thread, &branch);
}

void st_branch_finish(StThread *thread)
{
	if (thread->branches)
		release(thread);
	g_clear_pointer(&thread->branches, g_free);
}
