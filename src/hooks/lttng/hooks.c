/* The hooks that -finstrument-functions calls, for LD_PRELOAD. */
#define LTTNG_UST_TRACEPOINT_CREATE_PROBES
#define LTTNG_UST_TRACEPOINT_DEFINE
#include "hooks/lttng/provider.h"

#include "hooks/frames.h"
#include "hooks/stacks.h"

static inline uintptr_t locate(const StHookCall *call, uintptr_t *stack)
{
	uintptr_t frame = st_stacks_locate(call->sp) ? st_frame_address(call) : 0;
	*stack = st_stacks.coroutine.base;
	return frame;
}

ST_EXPORT void __cyg_profile_func_enter(void *function, void *call_site)
{
	if (!lttng_ust_tracepoint_enabled(bt2_stacktrace, entry))
		return;
	StHookCall call = ST_HOOK_CALL(function, call_site);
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
	StHookCall call = ST_HOOK_CALL(function, call_site);
	uintptr_t stack, frame = locate(&call, &stack);
	if (stack)
		lttng_ust_tracepoint(bt2_stacktrace, coroutine_exit, call.function, frame, stack);
	else
		lttng_ust_do_tracepoint(bt2_stacktrace, exit, call.function, frame);
}

void st_hooks_jump(StJump kind, uintptr_t sp, uintptr_t site, uintptr_t stack)
{
	(void)kind;
	lttng_ust_tracepoint(bt2_stacktrace, jump, sp, site, stack);
}
