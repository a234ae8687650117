#include "read/coresight/flow.h"

StFlow *st_flow_new(StFlowGroup *group, const StUnit *unit)
{
	StFlow *flow = g_new0(StFlow, 1);
	flow->group = group;
	flow->unit = *unit;
	flow->doubt = group->doubt;
	st_flow_context(flow, ST_ID_NONE);
	flow->thread = flow->upcoming;
	g_ptr_array_add(group->flows, flow);
	return flow;
}

void st_flow_free(StFlow *flow)
{
	st_steps_clear(&flow->steps);
	g_free(flow);
}

static const uint8_t *borrow_code(const StFlow *flow, StSpace *space, uint64_t address,
				  size_t *size)
{
	StImages *images = flow->group->host->recording->images;
	return images ? st_images_borrow_code(images, address, size)
		      : st_space_borrow_code(space, address, size);
}

const uint8_t *st_flow_borrow_code(const StFlow *flow, uint64_t address, size_t *size)
{
	return borrow_code(flow, flow->upcoming.space, address, size);
}

static StFlowStep *add_step(StFlow *flow, StBranchKind branch, uint64_t from, uint64_t to)
{
	StFlowStep *step = st_steps_add(&flow->steps);
	step->branch = branch;
	step->loss = NULL;
	step->from = from;
	step->to = to;
	step->return_address = 0;
	step->pid = flow->thread.pid;
	step->tid = flow->thread.tid;
	step->sequence = flow->group->steps_added++;
	return step;
}

static void add_gap(StFlow *flow, const char *reason)
{
	add_step(flow, ST_BRANCH_JUMP, 0, 0)->loss = reason;
	flow->n_returns = 0;
	flow->was_cut = true;
}

/*
 * Most branches are jumps within a function, which cannot change a stack and are dropped. Where the
 * functions are unknown here, the sink may know them from a symbol map. Then only conditional jumps
 * are dropped, since compilers for Arm make tail calls unconditional.
 */
static bool stays_in_function(StFlow *flow, uint64_t to)
{
	const StSite *source = st_space_resolve(flow->thread.space, flow->pending.from);
	if (!source->bounded)
		return flow->pending.is_conditional;
	const StSite *target = st_space_resolve(flow->thread.space, to);
	return source->function == target->function && !target->is_start;
}

static bool is_exception(StBranchKind branch)
{
	return branch == ST_BRANCH_SYSCALL || branch == ST_BRANCH_INTERRUPT;
}

/* `to` is 0 when it is unknown. */
static void finish_branch(StFlow *flow, uint64_t to)
{
	StBranchKind branch = flow->pending.branch;
	flow->pending.exists = false;
	if (branch == ST_BRANCH_JUMP && (!to || stays_in_function(flow, to)))
		return;
	add_step(flow, branch, flow->pending.from, to)->return_address =
		flow->pending.return_address;

	if (branch == ST_BRANCH_CALL || (to && is_exception(branch))) {
		flow->returns[++flow->top % ST_FLOW_RETURNS] = flow->pending.return_address;
		flow->n_returns = MIN(flow->n_returns + 1, ST_FLOW_RETURNS);
	} else if ((branch == ST_BRANCH_RETURN || branch == ST_BRANCH_IRET) && flow->n_returns) {
		bool matches = flow->returns[flow->top-- % ST_FLOW_RETURNS] == to;
		flow->n_returns = matches ? flow->n_returns - 1 : 0;
	}
}

/* OpenCSD does not tell where a branch out of an address filter went, but a B or BL does. */
static uint64_t direct_target(const StFlow *flow)
{
	size_t size = 0;
	const uint8_t *code = flow->pending.is_a64 ? borrow_code(flow, flow->thread.space,
								 flow->pending.from, &size)
						   : NULL;
	StBytes bytes = st_bytes(code, code ? size : 0);
	uint32_t word = st_bytes_u32(&bytes);
	if ((word & 0x7c000000) != 0x14000000)
		return 0;
	return flow->pending.from + (int64_t)(int32_t)(word << 6) / 16;
}

/* Returns the last address that is known to have been reached. */
static uint64_t finish_without_target(StFlow *flow)
{
	if (!flow->pending.exists)
		return flow->next;
	uint64_t to = direct_target(flow);
	finish_branch(flow, to);
	return to ? to : flow->pending.from;
}

static void stop(StFlow *flow)
{
	if (flow->state == ST_FLOW_BLIND)
		add_gap(flow, ST_LOSS_MISSING_CODE);
	else if (flow->state == ST_FLOW_ON)
		add_step(flow, ST_BRANCH_PAUSE, finish_without_target(flow), 0);
	flow->pending.exists = false;
	flow->state = ST_FLOW_OFF;
}

static bool is_same_thread(const StUnitThread *a, const StUnitThread *b)
{
	return a->tid == b->tid && a->pid == b->pid;
}

/*
 * A unit says that it stopped only when it starts again, and its thread may have moved by then.
 * With timestamps it may instead be ahead of this one, so only an exception is taken as its stop.
 */
static void stop_elsewhere(StFlow *flow)
{
	for (size_t i = 0; flow->thread.tid > 0 && i < flow->group->flows->len; i++) {
		StFlow *other = flow->group->flows->pdata[i];
		bool has_left = !st_unit_has_timestamps(&other->unit) ||
				(other->pending.exists && is_exception(other->pending.branch));
		if (other != flow && has_left && is_same_thread(&other->thread, &flow->thread))
			stop(other);
	}
}

static void resume(StFlow *flow, uint64_t address)
{
	if (!is_same_thread(&flow->thread, &flow->upcoming)) {
		flow->n_returns = 0;
		flow->was_cut = false;
	}
	flow->thread = flow->upcoming;
	stop_elsewhere(flow);
	if (flow->doubt && !flow->was_cut)
		add_gap(flow, flow->doubt);
	flow->doubt = NULL;
	flow->was_cut = false;
	add_step(flow, ST_BRANCH_RESUME, 0, address);
	flow->state = ST_FLOW_ON;
}

/* If missing code returns to the innermost call's return address, the stack is intact: no gap. */
static void regain_sight(StFlow *flow, uint64_t address)
{
	if (flow->pending.exists) {
		/* This is the handler of an exception. */
		add_gap(flow, ST_LOSS_MISSING_CODE);
		resume(flow, flow->pending.return_address);
		finish_branch(flow, address);
		return;
	}
	if (flow->n_returns && flow->returns[flow->top % ST_FLOW_RETURNS] == address &&
	    is_same_thread(&flow->thread, &flow->upcoming)) {
		flow->top--;
		flow->n_returns--;
		flow->state = ST_FLOW_ON;
	}
	stop(flow);
}

/* Execution has come to `address`. */
static inline void arrive(StFlow *flow, uint64_t address)
{
	if (G_LIKELY(flow->state == ST_FLOW_ON)) {
		if (flow->pending.exists)
			finish_branch(flow, address);
		else if (address != flow->next)
			st_flow_lose(flow, ST_LOSS_MISMATCH);
		flow->next = address;
		if (G_UNLIKELY(!is_same_thread(&flow->thread, &flow->upcoming)))
			stop(flow);
	} else if (flow->state == ST_FLOW_BLIND) {
		regain_sight(flow, address);
	}
	if (G_UNLIKELY(flow->state == ST_FLOW_OFF))
		resume(flow, address);
	flow->next = address;
}

static void begin_branch(StFlow *flow, StBranchKind branch, uint64_t from, uint64_t return_address)
{
	flow->pending.exists = true;
	flow->pending.is_conditional = flow->pending.is_a64 = false;
	flow->pending.branch = branch;
	flow->pending.from = from;
	flow->pending.return_address = return_address;
}

void st_flow_range(StFlow *flow, const StRange *range)
{
	arrive(flow, range->start);
	flow->steps.instructions += range->instructions;
	flow->next = range->end;
	flow->last_bytes = range->last_bytes;
	if (!range->branches)
		return;
	begin_branch(flow, range->branch, range->end - range->last_bytes, range->end);
	flow->pending.is_conditional = range->is_conditional;
	flow->pending.is_a64 = range->is_a64;
}

void st_flow_missing(StFlow *flow, uint64_t address)
{
	st_missing_code_add(flow->group->host->recording->missing, flow->upcoming.space, address);
	if (flow->state == ST_FLOW_BLIND) {
		flow->pending.exists = false;
		if (is_same_thread(&flow->thread, &flow->upcoming))
			return;
	}
	arrive(flow, address);
	flow->state = ST_FLOW_BLIND;
}

void st_flow_exception(StFlow *flow, bool is_system_call, uint64_t return_address)
{
	if (flow->state == ST_FLOW_OFF && return_address)
		arrive(flow, return_address);
	if (flow->state == ST_FLOW_OFF || (flow->state == ST_FLOW_BLIND && !return_address))
		return;
	/* With no instruction since a branch, the exception was taken at its target. */
	if (flow->state == ST_FLOW_ON && flow->pending.exists)
		finish_branch(flow, return_address);
	else if (!return_address)
		return_address = flow->next;

	if (is_system_call && return_address)
		begin_branch(flow, ST_BRANCH_SYSCALL, return_address - flow->last_bytes,
			     return_address);
	else
		begin_branch(flow, ST_BRANCH_INTERRUPT, return_address, return_address);
}

void st_flow_exception_return(StFlow *flow)
{
	if (flow->state == ST_FLOW_ON && flow->pending.exists)
		flow->pending.branch = ST_BRANCH_IRET;
}

void st_flow_context(StFlow *flow, int64_t context)
{
	StUnitHost *host = flow->group->host;
	flow->context = context;
	flow->upcoming = host->find_thread(host, &flow->unit, context);
}

void st_flow_pause(StFlow *flow)
{
	/* A pause in missing code, as for a system call, leaves the flow in that code. */
	if (flow->state != ST_FLOW_BLIND)
		stop(flow);
	flow->pending.exists = false;
	st_steps_note_restart(&flow->steps);
	st_flow_context(flow, flow->context);
}

void st_flow_end(StFlow *flow)
{
	stop(flow);
	st_steps_note_restart(&flow->steps);
}

void st_flow_lose(StFlow *flow, const char *reason)
{
	if (flow->state == ST_FLOW_ON)
		finish_without_target(flow);
	if (flow->state != ST_FLOW_OFF)
		add_gap(flow, reason);
	flow->pending.exists = false;
	flow->state = ST_FLOW_OFF;
	flow->doubt = reason;
}
