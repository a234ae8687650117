#include "hooks/qemu/coroutines.h"

/* A switch saves no more than this many bytes of registers on a stack. */
#define SAVED_BYTES 512
/* Stacks can lie within stacks, and those that were abandoned are not known to be gone. */
#define MAX_CANDIDATES 32
#define NO_FIT UINT64_MAX

static GTree *_Atomic coroutines; /* Of StGuestStack, by id. It needs the session's lock. */

bool st_coroutines_exist(void)
{
	return coroutines;
}

static uint64_t distance(uint64_t a, uint64_t b)
{
	return a > b ? a - b : b - a;
}

/* Where the call at `depth` began on the stack; if that is unknown, the nearest place above. */
static uint64_t locate(const StGuestStack *stack, uint32_t depth)
{
	while (depth && !stack->calls[depth - 1].stack_pointer)
		depth--;
	return depth ? stack->calls[depth - 1].stack_pointer : stack->id;
}

/* How far from `pointer` the stack's innermost call lies, if that returns to `to`. */
static uint64_t fit_return(const StGuestStack *stack, uint64_t pointer, const StGuestTarget *to)
{
	const StGuestCall *top = stack->depth ? &stack->calls[stack->depth - 1] : NULL;
	if (!top || top->return_address != to->address)
		return NO_FIT;
	uint64_t bytes = distance(locate(stack, stack->depth), pointer);
	return top->stack_pointer && bytes > SAVED_BYTES ? NO_FIT : bytes;
}

/* How far above `pointer` a call of the target's function begins, if its frame can hold that. */
static uint64_t fit_landing(const StGuestStack *stack, uint64_t pointer, const StGuestTarget *to)
{
	if (!to->place.function || to->place.is_start)
		return NO_FIT;
	uint64_t inner = 0;
	for (uint32_t i = stack->depth; i-- > 0 && inner <= pointer + SAVED_BYTES;) {
		const StGuestCall *call = &stack->calls[i];
		if (call->function == to->place.function && locate(stack, i + 1) >= pointer)
			return locate(stack, i + 1) - pointer;
		inner = MAX(inner, call->stack_pointer);
	}
	return NO_FIT;
}

typedef uint64_t Fit(const StGuestStack *stack, uint64_t pointer, const StGuestTarget *to);

static StGuestStack *find_best(const StGuestThread *thread, StGuestStack *present, Fit *fit,
			       uint64_t pointer, const StGuestTarget *to)
{
	StGuestStack *candidates[MAX_CANDIDATES] = {present, (StGuestStack *)&thread->own};
	size_t count = 2;
	for (GTreeNode *node =
		     coroutines ? g_tree_lower_bound(coroutines, (void *)(pointer - SAVED_BYTES))
				: NULL;
	     node && count < MAX_CANDIDATES; node = g_tree_node_next(node))
		candidates[count++] = g_tree_node_value(node);

	StGuestStack *best = NULL;
	uint64_t least = NO_FIT;
	for (size_t i = 0; i < count; i++) {
		uint64_t bytes = fit(candidates[i], pointer, to);
		if (bytes < least) {
			best = candidates[i];
			least = bytes;
		}
	}
	return best;
}

/* The loader's tail call to a function that it has bound sets the stack pointer too. */
static bool stays(const StGuestStack *stack, uint64_t pointer, const StGuestTarget *to)
{
	const StGuestCall *top = &stack->calls[stack->depth - 1];
	if (distance(top->stack_pointer, pointer) <= SAVED_BYTES)
		return true;
	if (to->place.is_start)
		return false;
	uint64_t highest = stack->id;
	for (uint32_t i = 0; i < stack->depth; i++)
		highest = MAX(highest, stack->calls[i].stack_pointer);
	return locate(stack, stack->depth) <= pointer && pointer <= highest;
}

static int compare_ids(const void *a, const void *b)
{
	return ((uintptr_t)a > (uintptr_t)b) - ((uintptr_t)a < (uintptr_t)b);
}

/* A stack that is used again keeps its track. The calls that were abandoned on it end. */
static void begin(StGuestThread *thread, uint64_t id, uint64_t time)
{
	if (!coroutines)
		coroutines = g_tree_new(compare_ids);
	StGuestStack *stack = g_tree_lookup(coroutines, (void *)id);
	if (!stack) {
		stack = g_memdup2(&(StGuestStack){id}, sizeof *stack);
		g_tree_insert(coroutines, (void *)id, stack);
	}
	st_guest_thread_switch(thread, stack, time);
	st_guest_thread_unwind(thread, 0, time);
}

void st_coroutines_follow(StGuestThread *thread, uint64_t stack_pointer, const StGuestTarget *to)
{
	/* It may be on any stack, so it is known to be in no call. */
	if (stack_pointer == ST_UNKNOWN_STACK_POINTER) {
		st_guest_thread_unwind(thread, 0, to->time);
		return;
	}
	ST_SESSION_LOCKED;
	StGuestStack present = {thread->coroutine ? thread->coroutine->id : 0, thread->calls,
				thread->depth};
	StGuestStack *next = find_best(thread, &present, fit_return, stack_pointer, to);
	if (!next)
		next = find_best(thread, &present, fit_landing, stack_pointer, to);
	if (next == &present || (!next && stays(&present, stack_pointer, to)))
		return;

	if (thread->has_coroutine_returned)
		st_guest_thread_unwind(thread, 0, to->time);
	if (next)
		st_guest_thread_switch(thread, next, to->time);
	else
		begin(thread, stack_pointer, to->time);
}
