/*
 * Adds a finished profile up into the rows of a call tree: from the outermost calls down, from the
 * innermost up, or as a flat table; for all threads or for one; from any function.
 *
 * A row stands for a set of the profile's stacks, and its children are worked out only when they
 * are asked for. So a view is quick to make, and even an inverted one stays small.
 */
#pragma once

#include "write/names.h"
#include "write/profile.h"

typedef struct StRollup StRollup;

/* `profile` has counts, and is not needed afterwards. */
StRollup *st_rollup_new(const StProfile *profile, StNamer *names);
void st_rollup_free(StRollup *rollup);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(StRollup, st_rollup_free)

/* What a row stands for. With neither a function nor a track, it is "[incomplete stack]". */
typedef struct {
	const StFunction *function;
	const StTrack *track;
	/* Printable. Where functions share a full name, their places follow it. */
	char *text;
} StRollupName;

typedef struct StRollupRow StRollupRow;
struct StRollupRow {
	const StRollupName *name; /* NULL for the root, whose total is that of all stacks. */
	StRollupRow *parent;
	StRollupRow **children; /* Set by st_rollup_list(). */
	uint32_t n_children;
	uint32_t place;	       /* Among its parent's children. */
	uint32_t depth;	       /* The root has 0. */
	uint32_t first_member; /* Private. */
	bool has_children;
	bool has_untimed; /* It holds a call whose ends were not both seen. */
	bool is_open;	  /* For the caller's own use. */
	/* The last two are weights. In a profile of samples, `count` means nothing. */
	int64_t count, total, self;
};

typedef enum {
	ST_ROLLUP_CALLEES, /* Under a function are those that it calls. */
	/*
	 * Under a function are its callers. Each has the part of the first function's figures that
	 * came through it. With no focus, `total` is the first function's self weight.
	 */
	ST_ROLLUP_CALLERS,
	ST_ROLLUP_FLAT, /* One row for each function, as in a report. */
} StRollupDirection;

typedef struct {
	StRollupDirection direction;
	/* These two need a profile for each thread. */
	bool per_thread;      /* The root's children are threads. */
	const StTrack *track; /* Only this thread; or NULL. */
	/* The functions to start from, by globs or by identity. With neither, there is no focus. */
	const char *const *focus;
	const StFunction *function;
} StRollupShape;

typedef struct StRollupView StRollupView;

StRollupView *st_rollup_view_new(const StRollup *rollup, StRollupShape shape);
void st_rollup_view_free(StRollupView *view);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(StRollupView, st_rollup_view_free)

StRollupRow *st_rollup_borrow_root(StRollupView *view);

typedef enum { ST_BY_TOTAL, ST_BY_SELF, ST_BY_CALLS, ST_BY_NAME } StRollupOrder;
#define ST_ROLLUP_ORDERS (ST_BY_NAME + 1)
extern const char *const st_rollup_order_names[ST_ROLLUP_ORDERS];

/* Finds the row's children, unless that was done before, and sorts them. */
void st_rollup_list(StRollupView *view, StRollupRow *row, StRollupOrder order);
