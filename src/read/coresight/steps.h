/*
 * The branches of one trace unit that wait for their times. A timestamp follows what it dates, so
 * the steps since the previous one are spread between the two by their instruction counts.
 */
#pragma once

#include "model/record.h"

typedef struct {
	StBranchKind branch;
	const char *loss; /* If set, this is a gap and no branch. */
	uint64_t from, to, return_address;
	int64_t pid, tid;
	uint64_t instructions; /* Executed by the unit up to here. */
	uint64_t sequence;     /* Orders the steps of all units where times are equal. */
	int64_t time;	       /* Until it is dated, that of the previous timestamp. */
} StFlowStep;

typedef struct {
	StFlowStep *all;
	size_t head, dated, count, capacity; /* [head, dated) have their times. */
	uint64_t instructions;

	bool has_stamp;
	int64_t stamp_time;
	uint64_t stamp_instructions;
	bool restarted;	      /* Tracing was off at some time since that timestamp, ... */
	size_t restart_index; /* ... last before this step. */
} StSteps;

void st_steps_clear(StSteps *steps);

/* The caller fills in all but `instructions` and `time`. */
StFlowStep *st_steps_add(StSteps *steps);
void st_steps_note_restart(StSteps *steps);
void st_steps_stamp(StSteps *steps, int64_t time);

static inline const StFlowStep *st_steps_peek(const StSteps *steps)
{
	return steps->head < steps->count ? &steps->all[steps->head] : NULL;
}

static inline bool st_steps_head_is_dated(const StSteps *steps)
{
	return steps->head < steps->dated;
}

static inline void st_steps_pop(StSteps *steps)
{
	g_assert(steps->head < steps->count);
	steps->head++;
}
