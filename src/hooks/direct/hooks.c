/* The general path of every entry point, and the two that -finstrument-functions calls. */
#include "hooks/direct/hooks.h"

#include "hooks/stacks.h"

static uintptr_t learn_address(const StHookCall *call)
{
	ST_SHIELDED;
	return st_frame_learn(call);
}

/* Returns the lane for a hook, or NULL, and puts its frame's address right. */
static StLane *arrive(const StHookCall *call, uintptr_t *address)
{
	if (st_process.is_off)
		return NULL;
	bool has_address = st_stacks_locate(call->sp);
	StLane *lane = st_thread_take_lane(call->sp);
	if (!lane || !has_address)
		*address = 0;
	else if (!*address && !(*address = st_frame_by_rule(call)))
		*address = learn_address(call);
	return lane;
}

void st_hooks_enter(const StHookCall *call, uintptr_t address, const StValues *values)
{
	StLane *lane = arrive(call, &address);
	if (!lane)
		return;
	st_calls_enter(lane, call, address, values);
	st_thread_give_back(lane);
}

void st_hooks_leave(const StHookCall *call, uintptr_t address, StEnd end, const StValues *values)
{
	StLane *lane = arrive(call, &address);
	if (!lane)
		return;
	st_calls_leave(lane, call, address, end, values);
	st_thread_give_back(lane);
}

void st_hooks_jump(StJump kind, uintptr_t sp, uintptr_t site, uintptr_t stack)
{
	st_thread.fast = &st_no_lane;
	if (!st_thread.lane || (kind == ST_JUMP_SWITCH && !st_process.settings.has_marks))
		return;
	uintptr_t here = (uintptr_t)__builtin_dwarf_cfa();
	StLane *lane = st_thread_take_lane(sp ? sp : here);
	if (!lane)
		return;
	/* Only a handler that comes now runs below this; one that jumps out lands above it. */
	lane->guard = here;
	if (kind == ST_JUMP_SWITCH)
		ST_CTF_PUT(&lane->stream, ST_CTF_JUMP, st_ctf_now(&st_process.trace), {0}, {0},
			   {stack});
	else
		st_calls_land(lane, sp, site, kind == ST_JUMP_CATCH);
	st_thread_give_back(lane);
}

/* These take the call apart, so that the fast path can keep it in registers. */
__attribute__((noinline)) static void enter_slowly(uintptr_t function, uintptr_t call_site,
						   uintptr_t hook_site, uintptr_t sp, uintptr_t fp)
{
	st_hooks_enter(&(StHookCall){function, call_site, hook_site, sp, fp}, 0, NULL);
}

__attribute__((noinline)) static void leave_slowly(uintptr_t function, uintptr_t call_site,
						   uintptr_t hook_site, uintptr_t sp, uintptr_t fp)
{
	st_hooks_leave(&(StHookCall){function, call_site, hook_site, sp, fp}, 0, ST_END_SEEN, NULL);
}

ST_EXPORT void __cyg_profile_func_enter(void *function, void *call_site)
{
	StHookCall call = ST_HOOK_CALL(function, call_site);
	uintptr_t address = st_frame_by_rule(&call);
	if (ST_UNLIKELY(!address || !st_try_enter(&call, address, NULL)))
		enter_slowly(call.function, call.call_site, call.hook_site, call.sp, call.fp);
}

ST_EXPORT void __cyg_profile_func_exit(void *function, void *call_site)
{
	StHookCall call = ST_HOOK_CALL(function, call_site);
	/* A hook that was tail-called has taken the place of the function's frame. */
	uintptr_t address = call.hook_site == call.call_site ? call.sp : 0;
	if (ST_UNLIKELY(!st_try_leave(&call, address, ST_END_SEEN, NULL)))
		leave_slowly(call.function, call.call_site, call.hook_site, call.sp, call.fp);
}
