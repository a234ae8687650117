/* One track's open calls as the frames of a backtrace: each with the line that it has reached. */
#pragma once

#include "model/event.h"

/* Starts as zeros. */
typedef struct {
	StFrame *frames; /* Outermost first. Those beyond `depth` were just cut, if `n_cut`. */
	uint32_t depth, n_cut, capacity;
} StTrail;

static inline void st_trail_clear(StTrail *trail)
{
	g_free(trail->frames);
}

/* The innermost call is where `event`, an entry or a mark, came from; NULL forgets that. */
static inline void st_trail_place(StTrail *trail, const StEvent *event)
{
	if (trail->depth) {
		trail->frames[trail->depth - 1].file = event ? event->file : NULL;
		trail->frames[trail->depth - 1].line = event ? event->line : 0;
	}
}

static inline void st_trail_push(StTrail *trail, const StEvent *entry)
{
	st_trail_place(trail, entry);
	if (G_UNLIKELY(trail->depth == trail->capacity)) {
		trail->capacity = MAX(1, 2 * trail->capacity);
		trail->frames = g_renew(StFrame, trail->frames, trail->capacity);
	}
	trail->frames[trail->depth++] = (StFrame){entry->function};
	trail->n_cut = 0;
}

static inline void st_trail_pop(StTrail *trail, StHow end)
{
	trail->depth--;
	trail->n_cut = end == ST_CUT ? trail->n_cut + 1 : 0;
	if (end != ST_CUT)
		st_trail_place(trail, NULL);
}
