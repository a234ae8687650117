/*
 * With its return stack on, an ETMv4 or ETE leaves out the target of a return that it predicted,
 * and OpenCSD takes that from a stack of its own. Calls and returns in missing code put the two out
 * of step, and OpenCSD then follows a path that never ran. This tells when.
 */
#pragma once

#include <stdbool.h>
#include <stdint.h>

/* Starts as zeros. */
typedef struct {
	bool has_address;   /* An address packet came since the latest range. */
	bool in_exception;  /* The next address belongs to an exception packet. */
	bool needs_address; /* The latest range ended in an indirect branch. */
	bool is_stale;	    /* OpenCSD's stack is wrong below its top `sound` entries. */
	uint32_t sound;
	bool is_astray; /* OpenCSD is following a path that never ran. */
} StImplied;

static inline void st_implied_header(StImplied *implied, uint8_t header)
{
	enum { TRACE_ON = 0x04, EXCEPTION = 0x06, MARKER = 0x88, FIRST = 0x82, LAST = 0x9e };
	bool is_address = header >= FIRST && header <= LAST && header != MARKER;
	implied->has_address |= is_address && !implied->in_exception;
	implied->in_exception = header == EXCEPTION;
	implied->is_stale &= header != TRACE_ON;
}

/* Whether the place that OpenCSD reports next, of a range or of missing code, is a true one. */
static inline bool st_implied_arrive(StImplied *implied)
{
	bool was_popped = implied->needs_address && !implied->has_address;
	if (implied->has_address)
		implied->is_astray = false;
	else if (was_popped && implied->sound)
		implied->sound--;
	else if (was_popped && implied->is_stale)
		implied->is_astray = true;
	implied->has_address = implied->needs_address = false;
	return !implied->is_astray;
}

static inline void st_implied_branch(StImplied *implied, bool is_call, bool is_indirect)
{
	implied->sound += is_call;
	implied->needs_address = is_indirect;
}

static inline void st_implied_miss(StImplied *implied)
{
	implied->is_stale = true;
	implied->sound = 0;
}
