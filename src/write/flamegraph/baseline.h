/*
 * A flame graph's baseline: the stacks of an earlier run, and how to weigh them against this one's.
 *
 * Where both runs tell how much time a unit of weight stands for, or count the same thing, amounts
 * are compared. Otherwise only each stack's share of its run can be.
 */
#pragma once

#include "write/flamegraph/comparison.h"
#include "write/profiles.h"

typedef struct StFlameBaseline StFlameBaseline;

/* Reads what `baseline` names. `context` outlives the result. */
StFlameBaseline *st_flame_baseline_read(const StWriterContext *context, GError **error);
void st_flame_baseline_free(StFlameBaseline *baseline);

/* The baseline owns all of this. */
typedef struct {
	const StComparison *comparison;
	const char *basis; /* For the legend: what is compared with what. */
	char **caveats;	   /* What the baseline lacks; the list ends with NULL. */
} StFlameDifference;

/* Call it once. `outline` is of `shown`, one of this run's `profiles`, and has `shape`. */
StFlameDifference st_flame_baseline_compare(StFlameBaseline *baseline, const StProfiles *profiles,
					    const StProfile *shown, const StOutline *outline,
					    StOutlineShape shape);
