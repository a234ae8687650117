/* A profile: every distinct stack of a run with its weight, gathered in one pass. */
#pragma once

#include "base/slots.h"
#include "model/event.h"
#include "write/tree.h"

/* Two of these weigh samples, and the others calls. A profile ignores the other kind. */
typedef enum {
	ST_WEIGHT_TIME,
	ST_WEIGHT_CALLS,
	ST_WEIGHT_SAMPLES,
	ST_WEIGHT_SAMPLED_TIME,
	ST_WEIGHT_RUNNING,
	ST_WEIGHT_WAITING, /* Blocked or pre-empted. */
} StWeight;

/* What a node of the tree stands for. With neither, it is one of the two labels below. */
typedef struct {
	const StFunction *function;
	const StTrack *track;
} StLabel;

enum { ST_LABEL_INCOMPLETE, ST_LABEL_DEEPER, ST_FIXED_LABELS };

/* An entry, with its function, or an exit. */
typedef struct {
	struct StProfileTrack *track;
	const StFunction *function;
	int64_t weight;
	bool is_untimed;
} StProfileStep;

typedef struct {
	StWeight weight;
	bool per_thread; /* Each stack then starts with its track. */
	StTree tree;	 /* Marked nodes hold a call that was not timed. */
	GArray *labels;	 /* Of StLabel, with holes. */
	StSlots tracks;
	/* Steps are taken in runs: in a large tree, their cache misses then overlap. */
	StProfileStep steps[128];
	size_t n_steps;
} StProfile;

/* With `has_counts`, the tree also counts the calls or samples of each stack. */
void st_profile_init(StProfile *profile, StWeight weight, bool per_thread, bool has_counts);
void st_profile_clear(StProfile *profile);
void st_profile_put(StProfile *profile, const StEvent *event);
/* An index above those of all the functions that it has been given. */
uint32_t st_profile_find_free_index(StProfile *profile);
/* After the last event: completes `tree`. */
void st_profile_finish(StProfile *profile);
