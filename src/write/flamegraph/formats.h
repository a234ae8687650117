/* The two forms in which a flame graph is written: folded stacks, and an SVG picture. */
#pragma once

#include "base/output.h"
#include "write/flamegraph/comparison.h"

/* A name as folded stacks spell it. Free it. */
char *st_folded_name(const char *name);
/*
 * With a `comparison`, each line has the baseline's weight and then this run's. Each of `caveats`,
 * which ends with NULL, becomes a stack that weighs nothing: "[Incomplete: the disk was full] 0".
 */
void st_folded_write(StOutput *output, const StOutline *outline, const StComparison *comparison,
		     StNamer *names, char *const *caveats);

typedef struct {
	const char *title;
	const char *unit;     /* Of the weights, in the plural; NULL is nanoseconds. */
	const char *remarks;  /* They follow the total, under the title: "; 2 gaps; ...", or "". */
	char *const *caveats; /* Lines of warning. The list ends with NULL. */
	StNamer *names;	      /* Of the labels. A tooltip has both forms. */
	bool inverted;
	uint64_t max_frames; /* 0 is no limit. */
	/* If set, frames are coloured by their change, and the legend ends with `basis`. */
	const StComparison *comparison;
	const char *basis;
} StSvgStyle;

void st_svg_write(StOutput *output, const StOutline *outline, const StSvgStyle *style);
