#include "read/coresight/steps.h"

void st_steps_clear(StSteps *steps)
{
	g_free(steps->all);
}

static void make_room(StSteps *steps)
{
	size_t gone = steps->head;
	if (gone <= steps->capacity / 2) {
		steps->capacity = MAX(2 * steps->capacity, 64);
		steps->all = g_renew(StFlowStep, steps->all, steps->capacity);
		return;
	}
	memmove(steps->all, steps->all + gone, (steps->count - gone) * sizeof(StFlowStep));
	steps->head = 0;
	steps->count -= gone;
	steps->dated -= MIN(steps->dated, gone);
	steps->restart_index -= MIN(steps->restart_index, gone);
}

StFlowStep *st_steps_add(StSteps *steps)
{
	if (G_UNLIKELY(steps->count == steps->capacity))
		make_room(steps);
	StFlowStep *step = &steps->all[steps->count++];
	step->instructions = steps->instructions;
	step->time = steps->stamp_time;
	return step;
}

void st_steps_note_restart(StSteps *steps)
{
	steps->restarted = true;
	steps->restart_index = steps->count;
}

void st_steps_stamp(StSteps *steps, int64_t time)
{
	time = CLAMP(time, 0, ST_TIME_LIMIT_NS);
	int64_t start = steps->has_stamp ? MIN(steps->stamp_time, time) : time;
	uint64_t executed = steps->instructions - steps->stamp_instructions;
	double pace = (double)(time - start) / MAX(executed, 1);
	/* The time that tracing was off must not be charged to the code around it. */
	if (steps->restarted)
		pace = MIN(pace, 1);

	for (size_t i = MAX(steps->head, steps->dated); i < steps->count; i++) {
		StFlowStep *step = &steps->all[i];
		if (steps->restarted && i >= steps->restart_index)
			step->time =
				time - (int64_t)(pace * (steps->instructions - step->instructions));
		else
			step->time =
				start +
				(int64_t)(pace * (step->instructions - steps->stamp_instructions));
	}
	steps->dated = steps->count;
	steps->has_stamp = true;
	steps->stamp_time = time;
	steps->stamp_instructions = steps->instructions;
	steps->restarted = false;
}
