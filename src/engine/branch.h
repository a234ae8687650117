/* Calls from the branches of a hardware trace or an emulator. docs/hardware.md gives the rules. */
#pragma once

#include "model/event.h"

struct StThread;

/* What a function's name says about the branches into it and out of it. */
typedef enum {
	ST_CODE_PLAIN = 1,
	ST_CODE_STUB,	      /* A PLT entry or a veneer: it jumps on. */
	ST_CODE_THUNK,	      /* A retpoline: it jumps on by a call and a return. */
	ST_CODE_RETURN_THUNK, /* It returns for whoever jumps to it. */
	ST_CODE_SETJMP,
	ST_CODE_LONGJMP, /* Also the unwinder. */
} StCodeKind;

/* One end of a branch. */
typedef struct {
	const StSite *site; /* NULL for a place known by name. */
	const StFunction *function;
	uint64_t address;
	StCodeKind kind : 8;
	bool bounded; /* Otherwise `function` stands for this address alone. */
	bool is_start;
} StCodePlace;

typedef struct {
	StBranchKind kind;
	int64_t time_ns;
	StCodePlace from, to;
	uint64_t return_address;
	StCallKind call_kind; /* Of ST_BRANCH_OPEN. */
} StBranch;

/* A thread's state between its branches. A gap clears it. */
typedef struct {
	/* A branch that has not reached its real target yet, after `hops` calls within a function.
	 */
	StBranch held;
	bool is_held;
	uint32_t hops;

	bool has_branched; /* Since the start or a gap; ST_BRANCH_OPEN does not count. */
	bool is_paused, has_changed;
	uint64_t paused_at;
	uint64_t interrupted_at; /* Where execution goes on after a signal handler that returned. */
	int64_t changed_ns;
	int64_t search_credit;
	const StFunction *replaced; /* By the last tail call, at this depth: */
	uint32_t replaced_depth;
} StBranchState;

/* No branch instruction that compilers make is longer. */
#define ST_BRANCH_BYTES 8

/* Whether `address` can be that of the instruction after the branch at `branch_address`. */
static inline bool st_branch_follows(uint64_t address, uint64_t branch_address)
{
	return branch_address && address - branch_address - 1 < ST_BRANCH_BYTES;
}

void st_branch_put(struct StThread *thread, const StRecord *record);
/* Before anything else ends the thread's calls: applies a branch that is held, and forgets all. */
void st_branch_finish(struct StThread *thread);

/* From branch.c, which sees through stubs, to branch-stack.c, which changes the stack. */
void st_branch_apply(struct StThread *thread, const StBranch *branch);
