/*
 * Records of a tracer that keeps a stack of its own, as the direct hooks do. Its exits name no
 * function, so our stack must stay in step with its. Private to src/engine.
 *
 * The tracer has no debug information, and so cannot tell which inlined calls an exception has
 * ended. We end those at the jump, and then pass over the exits that it writes for them later.
 */
#pragma once

#include "engine/stack.h"

/* ST_RECORD_OPEN_CALLS. */
void st_shadow_restate(StThread *thread, const StRecord *record);
/* An ST_RECORD_JUMP with a `count`. */
void st_shadow_jump(StThread *thread, const StRecord *record);

/* Whether an exit with no function is of a call that we have ended already. */
static inline bool st_shadow_absorbs_exit(StThread *thread)
{
	StOpenCall *top = st_stack_top(thread);
	if (G_LIKELY(!top || !top->n_ended_early))
		return false;
	top->n_ended_early--;
	return true;
}
