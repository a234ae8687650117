/* The hooks that -finstrument-functions calls, for LD_PRELOAD. */
#define LTTNG_UST_TRACEPOINT_CREATE_PROBES
#define LTTNG_UST_TRACEPOINT_DEFINE
#include "hooks/lttng/provider.h"

#include "hooks/frames.h"
#include "hooks/stacks.h"

_Thread_local StStacks st_stacks;

/* A macro, because the builtins must be in the hook itself. */
#define HOOK_CALL(function, call_site) \
	(StHookCall) \
	{ \
		(uintptr_t)(function), (uintptr_t)(call_site), \
			(uintptr_t)__builtin_return_address(0), (uintptr_t)__builtin_dwarf_cfa(), \
			*(uintptr_t *)__builtin_frame_address(0) \
	}

/* A signal stack can lie anywhere, so its frames get address 0, and nest like plain calls. */
static inline uintptr_t locate(const StHookCall *call, uintptr_t *stack)
{
	if (__builtin_expect(st_stack_holds(st_stacks.signal, call->sp), 0)) {
		*stack = st_stacks.coroutine.base;
		return 0;
	}
	if (st_stacks.coroutine.size && !st_stack_holds(st_stacks.coroutine, call->sp))
		st_stacks_follow(call->sp);
	*stack = st_stacks.coroutine.base;
	return st_frame_address(call);
}

ST_EXPORT void __cyg_profile_func_enter(void *function, void *call_site)
{
	if (!lttng_ust_tracepoint_enabled(bt2_stacktrace, entry))
		return;
	StHookCall call = HOOK_CALL(function, call_site);
	uintptr_t stack, frame = locate(&call, &stack);
	if (stack)
		lttng_ust_tracepoint(bt2_stacktrace, coroutine_entry, call.function, frame,
				     call.call_site, call.hook_site, stack);
	else
		lttng_ust_do_tracepoint(bt2_stacktrace, entry, call.function, frame, call.call_site,
					call.hook_site);
}

ST_EXPORT void __cyg_profile_func_exit(void *function, void *call_site)
{
	if (!lttng_ust_tracepoint_enabled(bt2_stacktrace, exit))
		return;
	StHookCall call = HOOK_CALL(function, call_site);
	uintptr_t stack, frame = locate(&call, &stack);
	if (stack)
		lttng_ust_tracepoint(bt2_stacktrace, coroutine_exit, call.function, frame, stack);
	else
		lttng_ust_do_tracepoint(bt2_stacktrace, exit, call.function, frame);
}

void st_hooks_jump(uintptr_t sp, uintptr_t site, uintptr_t stack)
{
	lttng_ust_tracepoint(bt2_stacktrace, jump, sp, site, stack);
}
