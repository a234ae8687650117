/*
 * What an entry point calls, whichever compiler option made it: first st_try_*(), and if that
 * declines, st_hooks_*().
 *
 * The fast path serves a known function on the thread's own stack, while nothing odd happens. It
 * uses only general registers, calls nothing but st_values_copy_string(), and when it declines it
 * has changed nothing.
 *
 * `address` is the CFA of the function's machine frame. A StHookCall with no `hook_site` is of a
 * function that is never inlined, and its `sp` is the same at the entry and the exit. `values` is
 * NULL where the compiler hides them.
 */
#pragma once

#include "hooks/direct/threads.h"

#define ST_ALWAYS_INLINE static inline __attribute__((always_inline))
#define ST_UNLIKELY(condition) __builtin_expect(!!(condition), 0)

/* Both keep errno. An `address` of 0 is found by the unwinder. */
void st_hooks_enter(const StHookCall *call, uintptr_t address, const StValues *values);
void st_hooks_leave(const StHookCall *call, uintptr_t address, StEnd end, const StValues *values);

ST_ALWAYS_INLINE uint64_t st_fast_now(void)
{
	return st_ctf_counter() - st_process.trace.first_tick;
}

/* Returns where the fields of an event go, or NULL if there is no room. */
ST_ALWAYS_INLINE uint8_t *st_fast_begin(StLane *lane, StCtfEvent id, const StPlan *plan,
					uint64_t time, size_t bytes)
{
	if (ST_UNLIKELY(!st_ctf_fits(&lane->stream, time, bytes + (plan ? plan->max_bytes : 0))))
		return NULL;
	return plan ? st_ctf_begin_wide(&lane->stream, plan->event_id, time)
		    : st_ctf_begin_short(&lane->stream, id, time);
}

ST_ALWAYS_INLINE bool st_fast_push(StLane *lane, const StHookCall *call, uintptr_t address,
				   const StValues *values)
{
	StCalls *calls = &st_thread.calls;
	StHookFrame *top = calls->top;
	uintptr_t site = call->call_site;
	if (address >= top->address) {
		if (ST_UNLIKELY(address > top->address || !st_calls_is_inlined(top, call)))
			return false;
		site = call->hook_site;
	}
	unsigned verdict = st_function_find(call->function);
	if (ST_UNLIKELY(!verdict || verdict & ST_IS_TRIGGER || top == calls->limit ||
			(call->function | site) >> 48))
		return false;
	StHookFrame *frame = st_calls_prepare(top, call, address, verdict);
	if (!(frame->flags & ST_FRAME_KEPT)) {
		if (!st_calls_pass_switch(lane, frame))
			return false;
		st_calls_move(calls, frame);
		return true;
	}

	if (verdict & ST_HAS_VALUES && !(frame->row = st_function_find_row(call->function)))
		return false;
	const StPlan *plan = st_calls_find_plan(frame, ST_PLAN_ARGUMENTS, values);
	uint64_t time = st_fast_now();
	uint8_t *end = st_fast_begin(lane, ST_CTF_ENTRY, plan, time, ST_ENTRY_BYTES);
	if (!end || !st_calls_pass_switch(lane, frame))
		return false;
	end = st_ctf_add(st_ctf_add(end, call->function, 6), site, 6);
	if (plan)
		end = st_values_copy(plan, values, lane, end);
	if (st_process.min_ticks)
		st_calls_note_entry(lane, frame, end, time);
	st_calls_publish(lane, calls, frame, end, time);
	return true;
}

ST_ALWAYS_INLINE bool st_fast_pop(StLane *lane, StEnd how, const StValues *values)
{
	StCalls *calls = &st_thread.calls;
	StHookFrame *top = calls->top;
	if (ST_UNLIKELY(top->flags & (ST_IS_TRIGGER | ST_FRAME_UNLISTED)))
		return false;
	if (!(top->flags & ST_FRAME_KEPT)) {
		st_calls_move(calls, top - 1);
		return true;
	}

	uint64_t time = st_fast_now();
	if (st_process.min_ticks)
		return st_calls_take_back(lane, calls, time);
	const StPlan *plan = st_calls_find_plan(top, ST_PLAN_RESULT, how ? NULL : values);
	uint8_t *end = st_fast_begin(lane, how ? ST_CTF_ODD_EXIT : ST_CTF_EXIT, plan, time, 1);
	if (!end)
		return false;
	if (plan)
		end = st_values_copy(plan, values, lane, end);
	st_calls_publish(lane, calls, top - 1, how ? st_ctf_add(end, how, 1) : end, time);
	return true;
}

/* Returns the thread's lane, made busy, or NULL. */
ST_ALWAYS_INLINE StLane *st_fast_take_lane(uintptr_t sp)
{
	StLane *lane = st_thread.fast;
	if (ST_UNLIKELY(lane->guard != ST_LANE_IDLE))
		return NULL;
	lane->guard = sp;
	ST_FENCE();
	return lane;
}

ST_ALWAYS_INLINE bool st_fast_give_back(StLane *lane, bool is_done)
{
	ST_FENCE();
	lane->guard = ST_LANE_IDLE;
	return is_done;
}

ST_ALWAYS_INLINE bool st_try_enter(const StHookCall *call, uintptr_t address,
				   const StValues *values)
{
	StLane *lane = st_fast_take_lane(call->sp);
	return lane && st_fast_give_back(lane, st_fast_push(lane, call, address, values));
}

/* With an `address` of 0, the call is known by `call->sp`. Its function may be 0, for any. */
ST_ALWAYS_INLINE bool st_try_leave(const StHookCall *call, uintptr_t address, StEnd how,
				   const StValues *values)
{
	StLane *lane = st_fast_take_lane(call->sp);
	if (!lane)
		return false;
	const StHookFrame *top = st_thread.calls.top;
	bool ends_top = (!call->function || top->function == call->function) &&
			(address ? top->address == address : top->sp == call->sp);
	bool has_ended = __builtin_expect(ends_top, 1) && st_fast_pop(lane, how, values);
	if (has_ended && ST_UNLIKELY(top->flags & ST_FRAME_HOLDS_SWITCH))
		st_switch_release();
	return st_fast_give_back(lane, has_ended);
}
