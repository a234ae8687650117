/* Looks at the packets of a new LTTng trace, without decoding their events. */
#pragma once

#include "base/error.h"

/*
 * Counts the streams of `channel`, anywhere below `directory`, whose last packet ends before
 * `stop_ns` on CLOCK_MONOTONIC. Stopping a session ends a packet in each stream that still flows.
 */
size_t st_lttng_count_cut_streams(const char *directory, const char *channel, int64_t stop_ns);
