/*
 * Accounts for a stretch of one thread's time: what it ran, and what it waited for. A long wait is
 * followed into the thread that ended it, whose time over that wait gets an account of its own.
 */
#pragma once

#include "write/state-clock.h"
#include "write/store/store.h"

typedef struct StAccount StAccount;

/* One long wait; or else all the other time that one function spent in one state. */
typedef struct {
	StState state;
	int64_t duration_ns;
	GPtrArray *stack; /* Of StFunction, outermost first: where most of that time was spent. */
	bool is_long_wait;
	StEvent wait; /* The ST_EVENT_STATE that ended a long wait. */
	void *wait_memory;
	StAccount *waker; /* NULL if it is unknown, or too far down a chain. */
} StAccountItem;

struct StAccount {
	const StTrack *track;
	int64_t start_ns, end_ns;
	StStateTimes times; /* With that in an unknown state. */
	GPtrArray *items;   /* Of StAccountItem, longest first. */
	int64_t rest_ns;    /* In items that were too short to list. */
};

/* Both are for seeks, and have all their events. */
typedef struct {
	StStore *calls;
	StStore *states; /* Apart, so that the state at any moment is quickly found. */
} StAccountStores;

/* For the call that `leave` ended. Its own stacks begin with that call, at event `entry_number`. */
StAccount *st_account_new(const StAccountStores *stores, const StEvent *leave,
			  uint64_t entry_number);
void st_account_free(StAccount *account);
