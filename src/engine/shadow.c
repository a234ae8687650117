#include "engine/shadow.h"

#include "engine/still-open.h"

static bool agrees(const StThread *thread, const StRecord *record)
{
	size_t n_left = record->n_frames;
	for (uint32_t i = 0; i < thread->depth; i++) {
		const StOpenCall *call = &thread->calls[i];
		if (call->is_from_companion)
			continue;
		if (n_left <= call->n_ended_early ||
		    call->address != record->frames[n_left - 1].address)
			return false;
		n_left -= 1 + call->n_ended_early;
	}
	return !n_left;
}

void st_shadow_restate(StThread *thread, const StRecord *record)
{
	if (agrees(thread, record))
		return;
	/* After a skip, these ends lie before `begin`, where no output shows them. */
	bool follows_skip = record->count;
	if (!follows_skip && (thread->depth || (thread->has_events && !thread->is_rooted)))
		st_stack_gap(thread, record->time_ns, "records were lost", 0);
	st_stack_advance(thread, record->time_ns);
	st_stack_unwind(thread, 0, ST_SEEN);
	thread->engine->tally.has_input = true;
	for (size_t i = record->n_frames; i-- > 0;) {
		StEvent event = {.function = st_world_function(thread, &record->frames[i]),
				 .begin = follows_skip ? ST_SEEN : ST_INFERRED};
		StOpenCall *call = st_stack_enter(thread, &event);
		if (!call)
			return;
		call->address = record->frames[i].address;
	}
}

void st_shadow_jump(StThread *thread, const StRecord *record)
{
	uint32_t above = thread->depth;
	for (uint64_t n_left = record->count; above; above--) {
		if (n_left <= thread->calls[above - 1].n_ended_early)
			break;
		n_left -= 1 + thread->calls[above - 1].n_ended_early;
	}
	if (!above)
		return;
	uint32_t n_open = st_still_open_in_host(thread, above - 1, record->hook_site);
	st_stack_advance(thread, record->time_ns);
	while (thread->depth > n_open) {
		thread->calls[n_open - 1].n_ended_early += 1 + st_stack_top(thread)->n_ended_early;
		st_stack_leave(thread, &(StEvent){.end = ST_UNWOUND});
	}
}
