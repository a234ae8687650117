/* The two forms of a flame graph. */
#pragma once

#include "base/output.h"
#include "write/outline.h"

void st_folded_write(StOutput *output, const StOutline *outline);

typedef struct {
	const char *title;
	const char *unit;    /* Of the weights, in the plural; NULL is nanoseconds. */
	const char *caveats; /* Shown under the title: "; 2 gaps; ...", or "". */
	bool inverted;
	uint64_t max_frames; /* 0 is no limit. */
} StSvgStyle;

void st_svg_write(StOutput *output, const StOutline *outline, const StSvgStyle *style);
