/* Arm's system counter, which CoreSight and SPE timestamps count. Raw traces omit its rate. */
#pragma once

#include "base/text.h"
#include "read/reader.h"

#define ST_COUNTER_HELP "The rate of the trace's timestamps, in Hz. Without it, time is a count."
#define ST_COUNTER_PARAM \
	{ \
		"timestamp-frequency", ST_PARAM_COUNT, .help = ST_COUNTER_HELP \
	}

static inline int64_t st_counter_ns(uint64_t ticks, uint64_t hertz)
{
	uint64_t seconds = MIN(ticks / hertz, (uint64_t)ST_TIME_LIMIT_NS / ST_SECOND_NS - 1);
	return seconds * ST_SECOND_NS + (uint64_t)((double)(ticks % hertz) * 1e9 / hertz);
}
