/* Figures as the tree and the browser show them to people. Each function returns `cell`. */
#pragma once

#include "base/text.h"
#include "write/profile.h"

#define ST_CELL_BYTES (ST_PUT_MAX_BYTES + 2)

/* "1.500 us", or a bare count in a trace without a clock. `sign`, unless it is 0, comes first. */
char *st_figure_time(char cell[static ST_CELL_BYTES], char sign, int64_t time_ns, StTimeUnit unit);
char *st_figure_count(char cell[static ST_CELL_BYTES], int64_t count);
/* A time or a count, as `weight` has it. A time that holds an untimed call starts with "~". */
char *st_figure_weight(char cell[static ST_CELL_BYTES], int64_t value, bool has_untimed,
		       StWeight weight, StTimeUnit unit);
/* "12.50%" */
char *st_figure_share(char cell[static ST_CELL_BYTES], int64_t part, int64_t whole);

/* "ns", "calls", "samples" and so on. */
const char *st_figure_unit(StWeight weight, StTimeUnit unit);

/* What the figures are, such as "samples" or "waiting time"; NULL for plain time in nanoseconds. */
const char *st_figure_meaning(StWeight weight, StTimeUnit unit);

static inline bool st_weight_is_sampled(StWeight weight)
{
	return weight == ST_WEIGHT_SAMPLES || weight == ST_WEIGHT_SAMPLED_TIME;
}
