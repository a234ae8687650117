/*
 * stacktrace:calls, one event for a run of entries and exits that have only an address. A message
 * costs Babeltrace more than a call costs everything else together.
 *
 * Its fields are `pid`, `cpu` and three arrays with an element for each step: `offsets_ns`, from
 * the event's time; `addresses`, of the function entered, or 0 for an exit from the innermost
 * call; and `tids`, whose last element holds for all further steps.
 *
 * stacktrace:branches does the same for branches. `addresses` are their targets, and it has two
 * more arrays: `froms`, and `kinds`, each a StBranchKind plus 16 times the distance from the branch
 * to its return address.
 */
#pragma once

#include "engine/engine.h"
#include "glue.h"

#define ST_RUN_EVENT "stacktrace:calls"
#define ST_BRANCH_RUN_EVENT "stacktrace:branches"
#define ST_RUN_KIND_RADIX 16
#define ST_RUN_STEPS 128
/* So that utils.trimmer, which sees only the event's time, is never far off. */
#define ST_RUN_LONGEST_NS 100000

typedef struct {
	uint64_t cycles;
	int64_t pid, cpu;
	bool has_branches;
	size_t count, n_tids;
	uint64_t offsets_ns[ST_RUN_STEPS], addresses[ST_RUN_STEPS], tids[ST_RUN_STEPS];
	uint64_t froms[ST_RUN_STEPS], kinds[ST_RUN_STEPS];
} StCallRun;

static inline bool st_call_run_takes_branch(const StRecord *record)
{
	return !record->location.name && !record->target.name && !record->stack_id &&
	       !record->pid_namespace && !record->track_id &&
	       (!record->return_address ||
		record->return_address - record->location.address - 1 < UINT8_MAX);
}

/* `record` has nothing but its track and addresses. Returns false if it is not part of this run. */
static inline bool st_call_run_add(StCallRun *run, uint64_t cycles, const StRecord *record)
{
	size_t count = run->count;
	bool is_branch = record->kind == ST_RECORD_BRANCH;
	if (!count) {
		if (record->kind == ST_RECORD_EXIT)
			return false;
		run->has_branches = is_branch;
		run->cycles = cycles;
		run->pid = record->pid;
		run->cpu = record->cpu;
	} else if (count == ST_RUN_STEPS || cycles - run->cycles > ST_RUN_LONGEST_NS ||
		   record->pid != run->pid || record->cpu != run->cpu ||
		   is_branch != run->has_branches) {
		return false;
	}
	if (!count || run->tids[count - 1] != (uint64_t)record->tid)
		run->n_tids = count + 1;
	run->offsets_ns[count] = cycles - run->cycles;
	run->addresses[count] = is_branch ? record->target.address : record->location.address;
	if (is_branch) {
		uint64_t from = run->froms[count] = record->location.address;
		uint64_t size = record->return_address ? record->return_address - from : 0;
		run->kinds[count] = record->branch + ST_RUN_KIND_RADIX * size;
	}
	run->tids[count] = record->tid;
	run->count++;
	return true;
}

bt_event_class *st_call_run_new_class(bt_self_component *self, bt_stream_class *stream_class,
				      bool has_branches);
void st_call_run_encode(const StCallRun *run, bt_event *event);

/* The runs that were received. Their steps wait, to be merged by time with all other events. */
typedef struct StCallRuns StCallRuns;

StCallRuns *st_call_runs_new(void);
void st_call_runs_free(StCallRuns *runs);

/* An event that lacks one of the arrays has no steps. */
void st_call_runs_add(StCallRuns *runs, StFeed *feed, const bt_event *event, int64_t time_ns);
/* Gives the engine every step up to `time_ns`. Returns whether any are left. */
bool st_call_runs_release(StCallRuns *runs, int64_t time_ns);
