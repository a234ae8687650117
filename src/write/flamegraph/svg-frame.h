/* One frame of the SVG: its place, tooltip, colour and label. svg.c decides which are drawn. */
#pragma once

#include "write/flamegraph/formats.h"

enum { ST_SVG_ROW_PX = 18 };
/* Percentages of the width below which a frame, and its name, wait for a zoom. */
#define ST_SVG_LEAST_FRAME 0.02
#define ST_SVG_LEAST_NAME 1.5

typedef struct {
	StOutput *output;
	const StSvgStyle *style;
	int64_t total;	     /* This run's weight. */
	int64_t width;	     /* The weight that fills the picture: with a comparison's gone part. */
	GHashTable *numbers; /* Of the functions whose long full name has been written. */
} StSvg;

/* Row 0 is that of "all". `change` is NULL unless runs are compared. */
void st_svg_write_frame(const StSvg *svg, const StOutlineFrame *frame, const StChange *change,
			int row);
/* The key to a comparison's colours, on one line at `y`. */
void st_svg_write_legend(const StSvg *svg, unsigned y);

void st_svg_write_text(const StSvg *svg, const char *text);
/* With its unit: "1.500 ms", "12 samples". */
void st_svg_write_weight(const StSvg *svg, int64_t weight);
