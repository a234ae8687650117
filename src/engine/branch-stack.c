/*
 * What each kind of branch does to the stack. In an open call, `call_site` is its return address,
 * `address` the branch that made it, and `hook_site` its last call of setjmp().
 */
#include "engine/branch.h"
#include "engine/match.h"
#include "engine/stack.h"

enum {
	ROLE_CALL,
	ROLE_ENTRY,    /* Into the kernel, or a handler of exceptions. */
	ROLE_UNTRACED, /* The same, where the trace does not follow. */
	ROLE_SIGNAL,   /* `call_site` is the instruction that it interrupted. */
};

/* Each branch pays for this many steps of the searches that find nothing. */
#define SEARCH_CREDIT 64
#define FREE_SEARCH_DEPTH 256

/* A system call may be restarted, and a fault may be retried or skipped. */
static bool is_near(uint64_t address, uint64_t expected)
{
	return expected && address - expected + ST_BRANCH_BYTES / 2 <= ST_BRANCH_BYTES;
}

static bool is_entry(const StOpenCall *call)
{
	return call->role == ROLE_ENTRY || call->role == ROLE_UNTRACED;
}

static bool returns_to(const StOpenCall *call, const StCodePlace *to)
{
	if (call->call_site)
		return call->call_site == to->address;
	return st_branch_follows(to->address, call->address) && !to->is_start;
}

static bool resumes_at(const StOpenCall *call, const StCodePlace *to)
{
	return is_entry(call) && is_near(to->address, call->call_site);
}

static bool runs(const StOpenCall *call, const StCodePlace *to)
{
	return call->function == to->function;
}

static bool set_jump_to(const StOpenCall *call, const StCodePlace *to)
{
	return st_branch_follows(to->address, call->hook_site);
}

static bool is_any_entry(const StOpenCall *call, const StCodePlace *to G_GNUC_UNUSED)
{
	return is_entry(call);
}

/* The depth, at most `depth`, at which the innermost call passes `test`; or 0. */
static inline uint32_t search(StThread *thread, uint32_t depth,
			      bool (*test)(const StOpenCall *, const StCodePlace *),
			      const StCodePlace *to)
{
	int64_t *credit = &thread->branches->search_credit;
	uint32_t lowest = *credit < 0 ? depth - MIN(depth, FREE_SEARCH_DEPTH) : 0;
	uint32_t at = depth;
	while (at > lowest && !test(&thread->calls[at - 1], to))
		at--;
	if (G_UNLIKELY(depth - at > FREE_SEARCH_DEPTH))
		*credit -= depth - at;
	return at > lowest ? at : 0;
}

/* Before a branch changes the stack. Hardware clocks tick more slowly than functions return. */
static inline void tick(StThread *thread, const StBranch *branch)
{
	StBranchState *state = thread->branches;
	int64_t time_ns = branch->time_ns;
	if (state->has_changed && time_ns <= state->changed_ns)
		time_ns = state->changed_ns + 1;
	state->changed_ns = st_stack_advance(thread, time_ns);
	state->has_changed = true;
}

static void explain(StEngine *engine, const StSite *site)
{
	if (site->mapped)
		st_symbols_explain(engine->symbols, site);
	else if (!engine->tally.unmapped_branches++)
		st_notes_add(engine->notes,
			     "no names for addresses such as %s: no ELF file is known to be there; "
			     "give a `symbol-map`, or with a raw trace add the file to `images`",
			     site->function->name);
}

static inline const StFunction *function_of(StThread *thread, const StCodePlace *place)
{
	if (G_UNLIKELY(place->site && !place->site->named))
		explain(thread->engine, place->site);
	return G_LIKELY(place->function)
		       ? place->function
		       : st_symbols_intern(thread->engine->symbols, &(StLocation){0});
}

/* Opens a call that ends as `like` says: by its role and return address. */
static inline void enter(StThread *thread, StEvent *event, const StOpenCall *like)
{
	StOpenCall *call = st_stack_enter(thread, event);
	if (G_LIKELY(call)) {
		call->role = like->role;
		call->address = like->address;
		call->call_site = like->call_site;
	}
}

static void enter_at(StThread *thread, const StCodePlace *place, StHow begin, StOpenCall like)
{
	StEvent event = {
		.function = function_of(thread, place), .begin = begin, .call_kind = like.kind};
	enter(thread, &event, &like);
}

static StOpenCall leave(StThread *thread, StHow end)
{
	StOpenCall call = *st_stack_top(thread);
	st_stack_leave(thread, &(StEvent){.end = end});
	return call;
}

/* Execution is at `place`, in a function whose entry was not seen. */
static void infer(StThread *thread, const StCodePlace *place)
{
	if (!place->function)
		return;
	if (thread->depth || thread->is_rooted)
		enter_at(thread, place, ST_INFERRED, (StOpenCall){0});
	else
		st_stack_enclose(thread, function_of(thread, place));
}

/* The first branch of a trace tells what was running. */
static inline void start(StThread *thread, const StBranch *branch)
{
	if (G_UNLIKELY(!thread->depth) && branch->from.function) {
		tick(thread, branch);
		infer(thread, &branch->from);
	}
}

/* Execution goes on in the middle of a function that is not on the stack. */
static void switch_stack(StThread *thread, const StCodePlace *to)
{
	uint32_t depth = search(thread, thread->depth, is_any_entry, to);
	if (depth) {
		st_stack_unwind(thread, depth, ST_INFERRED);
	} else {
		st_stack_gap(thread, thread->last_ns, "execution moved to another stack", 0);
		tick(thread, &(StBranch){.time_ns = thread->last_ns});
	}
	infer(thread, to);
}

/* The depth of the call that longjmp() or an exception lands in, at most `depth`; or 0. */
static uint32_t find_landing(StThread *thread, uint32_t depth, const StCodePlace *to)
{
	uint32_t marked = search(thread, depth, set_jump_to, to);
	if (marked && !search(thread, marked - 1, set_jump_to, to))
		return marked;
	uint32_t found = marked;
	if (!found && to->bounded)
		found = search(thread, depth, runs, to);
	if (found && search(thread, found - 1, runs, to))
		st_match_doubt_recursion(thread, found);
	return found;
}

/* Goes to the middle of a function that may be open. Returns false if it is not. */
static bool land(StThread *thread, const StBranch *branch, uint32_t depth)
{
	uint32_t landing = find_landing(thread, depth, &branch->to);
	if (!landing && branch->from.kind != ST_CODE_LONGJMP)
		return false;
	st_stack_unwind(thread, landing, ST_UNWOUND);
	if (!landing)
		infer(thread, &branch->to);
	return true;
}

static void put_call(StThread *thread, const StBranch *branch)
{
	start(thread, branch);
	tick(thread, branch);
	StEvent event = {.function = function_of(thread, &branch->to), .begin = ST_SEEN};
	if (thread->depth && branch->from.site && branch->from.site->named)
		st_match_place(thread, branch->from.address + 1, &event);
	if (G_UNLIKELY(branch->to.kind == ST_CODE_SETJMP) && thread->depth)
		st_stack_top(thread)->hook_site = branch->from.address;
	enter(thread, &event,
	      &(StOpenCall){.address = branch->from.address, .call_site = branch->return_address});
}

static void tail_call(StThread *thread, const StBranch *branch)
{
	/* The loader binds a function at its first call, and then jumps to it. */
	if (branch->to.kind == ST_CODE_SETJMP && thread->depth > 1)
		thread->calls[thread->depth - 2].hook_site = st_stack_top(thread)->address;
	thread->branches->replaced_depth = thread->depth;
	thread->branches->replaced = st_stack_top(thread)->function;
	enter_at(thread, &branch->to, ST_TAIL_CALL, leave(thread, ST_TAIL_CALL));
}

/* Stripped, a function's unlikely part looks like another one. x86 reaches it by a long Jcc. */
static bool enters_cold_part(StThread *thread, const StBranch *branch)
{
	if (!branch->to.site || branch->to.site->named || !branch->to.is_start)
		return false;
	StPlacement from;
	size_t size;
	const uint8_t *code =
		st_space_borrow_code(thread->process->space, branch->from.address, &size);
	return size >= 2 && code[0] == 0x0f && code[1] >> 4 == 8 &&
	       st_space_locate(thread->process->space, branch->from.address, &from) &&
	       st_image_is_x86(from.image);
}

static void put_jump(StThread *thread, const StBranch *branch)
{
	const StCodePlace *from = &branch->from, *to = &branch->to;
	const StBranchState *state = thread->branches;
	if (!to->function || (!from->bounded && !to->bounded))
		return;
	start(thread, branch);
	const StOpenCall *top = st_stack_top(thread);
	if (!top || to->function == from->function ||
	    (to->function == top->function && !to->is_start) || enters_cold_part(thread, branch))
		return;

	tick(thread, branch);
	/* Without a symbol, a function's unlikely paths look like another function. */
	bool comes_back = to->function == state->replaced &&
			  thread->depth == state->replaced_depth && top->begin == ST_TAIL_CALL &&
			  from->kind != ST_CODE_LONGJMP;
	if (!to->is_start && returns_to(top, to))
		leave(thread, ST_SEEN);
	else if (to->is_start || comes_back || !land(thread, branch, thread->depth - 1))
		tail_call(thread, branch);
}

static void put_unmatched_return(StThread *thread, const StBranch *branch)
{
	const StCodePlace *to = &branch->to;
	const StOpenCall *top = st_stack_top(thread);
	uint32_t depth = thread->depth;
	bool expects = top->call_site || top->address;
	if (top->role == ROLE_SIGNAL && branch->from.kind != ST_CODE_LONGJMP) {
		/* To the trampoline that asks the kernel to go back. */
		thread->branches->interrupted_at = leave(thread, ST_SEEN).call_site;
	} else if (to->bounded && !to->is_start && runs(top, to) && branch->from.function &&
		   !runs(top, &branch->from)) {
		/* The trace lacks the call. */
		infer(thread, &branch->from);
		tick(thread, branch);
		st_stack_unwind(thread, depth, ST_SEEN);
	} else if (!to->function || (!expects && branch->from.kind != ST_CODE_LONGJMP)) {
		leave(thread, ST_SEEN);
		if (!thread->depth || (to->bounded && !runs(st_stack_top(thread), to)))
			infer(thread, to);
	} else if (to->is_start) {
		tail_call(thread, branch);
	} else if (land(thread, branch, depth - 1) ||
		   (to->bounded && runs(top, to) && runs(top, &branch->from))) {
		return;
	} else if (to->bounded) {
		switch_stack(thread, to);
	} else {
		StOpenCall left = leave(thread, ST_INFERRED);
		if (is_entry(&left))
			enter_at(thread, to, ST_INFERRED, left);
		else if (!thread->depth)
			infer(thread, to);
	}
}

static void put_return(StThread *thread, const StBranch *branch)
{
	start(thread, branch);
	if (G_UNLIKELY(!thread->depth))
		return;
	tick(thread, branch);
	uint32_t depth = search(thread, thread->depth, returns_to, &branch->to);
	if (G_UNLIKELY(!depth)) {
		put_unmatched_return(thread, branch);
		return;
	}
	st_stack_unwind(thread, depth, ST_UNWOUND);
	st_stack_leave(thread, &(StEvent){.end = ST_SEEN});
}

static void put_entry(StThread *thread, const StBranch *branch)
{
	start(thread, branch);
	tick(thread, branch);
	bool is_syscall = branch->kind == ST_BRANCH_SYSCALL;
	StOpenCall like = {
		.kind = is_syscall ? ST_CALL_SYSTEM : ST_CALL_INTERRUPT,
		.role = branch->to.function ? ROLE_ENTRY : ROLE_UNTRACED,
		.call_site = is_syscall && branch->return_address ? branch->return_address
								  : branch->from.address,
	};
	StCodePlace place = branch->to;
	if (!place.function)
		place.function = st_symbols_intern(
			thread->engine->symbols,
			&(StLocation){.name = is_syscall ? "[syscall]" : "[interrupt]"});
	enter_at(thread, &place, ST_SEEN, like);
}

/* Execution goes on at the branch's target, after it was suspended at `expected` (0: unknown). */
static void go_on(StThread *thread, const StBranch *branch, uint64_t expected)
{
	StBranchState *state = thread->branches;
	const StCodePlace *to = &branch->to;
	const StOpenCall *top = st_stack_top(thread);
	bool goes_back = top && !is_entry(top) && top->role != ROLE_SIGNAL && returns_to(top, to);
	if (!to->function || (top && to->address == expected) ||
	    (top && !goes_back && !to->is_start && is_near(to->address, expected)))
		return;
	if (state->interrupted_at)
		expected = state->interrupted_at;
	state->interrupted_at = 0;
	if (top && (to->address == expected || (!to->is_start && !goes_back &&
						(is_near(to->address, expected) || runs(top, to)))))
		return;

	tick(thread, branch);
	StOpenCall signal = {.role = ROLE_SIGNAL, .call_site = expected};
	if (to->is_start) {
		enter_at(thread, to, ST_SEEN, top ? signal : (StOpenCall){0});
	} else if (!top) {
		infer(thread, to);
	} else if (goes_back) {
		leave(thread, ST_SEEN); /* From code that is not traced. */
	} else if (land(thread, branch, thread->depth)) {
		return;
	} else if (to->bounded) {
		switch_stack(thread, to);
	} else if (expected && (top->role != ROLE_SIGNAL || top->begin != ST_INFERRED)) {
		enter_at(thread, to, ST_INFERRED, signal);
	}
}

/* Leaves the entry at `depth`, and with it all that ran inside. */
static void leave_entry(StThread *thread, const StBranch *branch, uint32_t depth)
{
	tick(thread, branch);
	st_stack_unwind(thread, depth, branch->kind == ST_BRANCH_RESUME ? ST_INFERRED : ST_UNWOUND);
	go_on(thread, branch, leave(thread, ST_SEEN).call_site);
}

static void put_exit(StThread *thread, const StBranch *branch)
{
	const StCodePlace *to = &branch->to;
	/* Linux serialises the processor with an IRET to the next instruction. */
	if (st_branch_follows(to->address, branch->from.address) &&
	    to->function == branch->from.function)
		return;
	start(thread, branch);
	uint32_t depth = search(thread, thread->depth, resumes_at, to);
	if (depth || (depth = search(thread, thread->depth, is_any_entry, to))) {
		leave_entry(thread, branch, depth);
	} else if (thread->depth) {
		/* The trace began inside the handler. */
		tick(thread, branch);
		leave(thread, ST_SEEN);
		st_stack_unwind(thread, 0, ST_UNWOUND);
		go_on(thread, branch, 0);
	}
}

static void put_resume(StThread *thread, const StBranch *branch)
{
	StBranchState *state = thread->branches;
	const StOpenCall *top = st_stack_top(thread);
	uint64_t expected = state->is_paused ? state->paused_at : 0;
	uint32_t depth = 0;
	if (top && top->role == ROLE_UNTRACED)
		depth = thread->depth;
	else if (top && !is_near(branch->to.address, expected))
		depth = search(thread, thread->depth, resumes_at, &branch->to);

	state->is_paused = false;
	if (depth)
		leave_entry(thread, branch, depth);
	else
		go_on(thread, branch, top ? expected : 0);
}

/* The tracer knows that a call was left without returning. */
static void put_unwind(StThread *thread, const StBranch *branch)
{
	uint32_t depth = thread->depth;
	if (branch->to.address)
		depth = search(thread, depth, returns_to, &branch->to);
	if (!depth)
		return;
	/* Calls that are left together end together. */
	if (branch->time_ns <= st_stack_top(thread)->start_ns)
		tick(thread, branch);
	thread->branches->changed_ns = st_stack_advance(thread, branch->time_ns);
	st_stack_unwind(thread, depth - 1, ST_UNWOUND);
	/* The outermost call has no return address, and nothing can enclose it. */
	thread->is_rooted |= !thread->depth && !branch->to.address;
}

/* A call that began before the records that we have. */
static void put_open(StThread *thread, const StBranch *branch)
{
	tick(thread, branch);
	bool is_function = branch->call_kind == ST_CALL_FUNCTION;
	enter_at(thread, &branch->to, ST_INFERRED,
		 (StOpenCall){.kind = branch->call_kind,
			      .role = is_function ? ROLE_CALL : ROLE_ENTRY,
			      .address = branch->from.address,
			      .call_site = branch->return_address});
}

void st_branch_apply(StThread *thread, const StBranch *branch)
{
	StBranchState *state = thread->branches;
	state->search_credit = MIN(state->search_credit + SEARCH_CREDIT, 4 * ST_MAX_DEPTH);
	bool is_crowded = state->has_changed && branch->time_ns <= state->changed_ns;
	thread->engine->tally.spread +=
		is_crowded && (branch->kind == ST_BRANCH_CALL || branch->kind == ST_BRANCH_RETURN);
	switch (branch->kind) {
	case ST_BRANCH_CALL:
		put_call(thread, branch);
		break;
	case ST_BRANCH_RETURN:
		put_return(thread, branch);
		break;
	case ST_BRANCH_SYSCALL:
	case ST_BRANCH_INTERRUPT:
		put_entry(thread, branch);
		break;
	case ST_BRANCH_SYSRET:
	case ST_BRANCH_IRET:
		put_exit(thread, branch);
		break;
	case ST_BRANCH_PAUSE:
		state->is_paused = true;
		state->paused_at = branch->from.address;
		break;
	case ST_BRANCH_RESUME:
		put_resume(thread, branch);
		break;
	case ST_BRANCH_JUMP:
		put_jump(thread, branch);
		break;
	case ST_BRANCH_UNWIND:
		put_unwind(thread, branch);
		break;
	case ST_BRANCH_OPEN:
		put_open(thread, branch);
		break;
	case ST_BRANCH_KINDS:
		g_assert_not_reached();
	}
	st_stack_advance(thread, branch->time_ns);
}
