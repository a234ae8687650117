/*
 * A flow follows the execution of one trace unit and turns it into branches. OpenCSD reports runs
 * of instructions, but not where the branch at the end of a run went. So the flow holds that branch
 * as `pending` until the next run shows its target. The branches, and the gaps where execution
 * could not be followed, are added to `steps`.
 */
#pragma once

#include "read/coresight/host.h"
#include "read/coresight/steps.h"

/* A run of instructions of which only the last can be a branch. */
typedef struct {
	uint64_t start, end;
	uint32_t instructions, last_bytes;
	bool branches; /* The last instruction is a branch that was taken. */
	bool is_conditional, is_a64;
	StBranchKind branch;
} StRange;

/* What the flows that are decoded together share. */
typedef struct {
	StUnitHost *host;
	GPtrArray *flows;
	uint64_t steps_added;
	const char *doubt; /* The `doubt` with which a new flow starts. */
} StFlowGroup;

#define ST_FLOW_RETURNS 32
#define ST_LOSS_MISSING_CODE "code is missing"
#define ST_LOSS_MISMATCH "the code does not match the trace"

typedef struct {
	StFlowGroup *group;
	StUnit unit;
	StSteps steps;
	struct {
		bool any;
		uint64_t instructions;
		int64_t time;
	} put; /* The decoder's note of the last step that it put as a record. */

	enum { ST_FLOW_OFF, ST_FLOW_ON, ST_FLOW_BLIND } state; /* Blind: in code that is missing. */
	uint64_t next;					       /* The end of the latest range. */
	uint32_t last_bytes; /* The size of its last instruction. */
	struct {
		bool exists, is_conditional, is_a64;
		StBranchKind branch;
		uint64_t from, return_address;
	} pending;

	StUnitThread thread;   /* Of the latest range. */
	StUnitThread upcoming; /* Of the next. */
	int64_t context;

	/* Why trace was lost, or NULL. The next thread gets a gap, unless it just had one. */
	const char *doubt;
	bool was_cut;

	/* The return addresses of the innermost calls and exceptions, as a ring. */
	uint64_t returns[ST_FLOW_RETURNS];
	unsigned top, n_returns;
} StFlow;

/* Adds a flow to the group, which frees it. */
StFlow *st_flow_new(StFlowGroup *group, const StUnit *unit);
void st_flow_free(StFlow *flow);

/* The code at `address` in the thread that is about to run; NULL if it is missing. */
const uint8_t *st_flow_borrow_code(const StFlow *flow, uint64_t address, size_t *size);

void st_flow_range(StFlow *flow, const StRange *range);
void st_flow_missing(StFlow *flow, uint64_t address);
/* `return_address` is 0 when the trace does not give it. */
void st_flow_exception(StFlow *flow, bool is_system_call, uint64_t return_address);
/* The latest branch was a return from an exception. */
void st_flow_exception_return(StFlow *flow);
void st_flow_context(StFlow *flow, int64_t context);
/* Tracing was off, by a filter or by software, since the latest range. */
void st_flow_pause(StFlow *flow);
/* The same, and what comes next is another piece of trace. */
void st_flow_end(StFlow *flow);
/* `reason` must be a constant. */
void st_flow_lose(StFlow *flow, const char *reason);
