/*
 * Compares two runs' outlines, stack by stack, for a differential flame graph.
 *
 * Frames are paired by the names on their way from the root, so both outlines must merge names.
 * A walk gives this run's frames, each with what it weighed before. Then it gives the "gone part",
 * which lies to their right: the stacks that only the baseline has, with their callers.
 *
 *   baseline: main;parse 30, main;cache 20      this run: main;parse 60
 *   frames:   main 60 (was 50), parse 60 (was 30)
 *   gone:     main 20, cache 20
 */
#pragma once

#include "write/outline.h"

/* A weight that changes by less than this share counts as the same. */
#define ST_LEAST_CHANGE 0.05

typedef struct {
	double scale;	  /* The baseline's weights are multiplied by this. */
	bool is_by_share; /* The scale only makes the totals equal; it says nothing of amounts. */
	bool is_sampled;  /* Both weights count samples, so small changes may be chance. */
} StScale;

typedef enum {
	ST_CHANGE_IN_BOTH,
	ST_CHANGE_NEW,
	ST_CHANGE_GONE,
	ST_CHANGE_CALLER_OF_GONE, /* It is in both runs, and is repeated in the gone part. */
} StChangeKind;

typedef struct {
	StChangeKind kind;
	double before, self_before; /* Scaled. */
	bool may_be_chance;
} StChange;

static inline bool st_change_is_in_gone_part(const StChange *change)
{
	return change->kind == ST_CHANGE_GONE || change->kind == ST_CHANGE_CALLER_OF_GONE;
}

typedef struct StComparison StComparison;

/* Both outlines outlive the comparison. */
StComparison *st_comparison_new(const StOutline *now, const StOutline *before, StScale scale);
void st_comparison_free(StComparison *comparison);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(StComparison, st_comparison_free)

StScale st_comparison_scale(const StComparison *comparison);
/* The change of the whole run. */
StChange st_comparison_whole(const StComparison *comparison);
/* The gone part's width, scaled. */
int64_t st_comparison_gone(const StComparison *comparison);

/* In the gone part, a frame's weights are the scaled ones of the gone stacks on it. */
typedef void StChangeVisit(void *data, const StOutlineFrame *frame, const StChange *change);
void st_comparison_walk(const StComparison *comparison, StChangeVisit *visit, void *data);
