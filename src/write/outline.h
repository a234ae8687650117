/* A finished profile, laid out as a flame graph has it: callers first, siblings by name. */
#pragma once

#include "write/names.h"
#include "write/profile.h"

typedef struct {
	bool inverted;	     /* Stacks start at their innermost function, after the track. */
	bool merges_names;   /* Functions of one name are one. */
	uint64_t max_levels; /* What lies deeper becomes one frame. 0 is no limit. */
	StNamer *names;	     /* Every function of the profile is introduced to them. */
} StOutlineShape;

/* A frame covers `total` from `offset` on, and its children lie within that. */
typedef struct {
	const char *name;
	const StFunction *function; /* NULL for a track, "[incomplete stack]" and "[deeper]". */
	const StFunction *parent;   /* The `function` of the frame that it stands on. */
	const StTrack *track;	    /* In a profile for each thread. */
	uint32_t label;		    /* Dense from 0; it has one name and function. */
	uint32_t depth;
	bool has_untimed; /* A call whose ends were not both seen is part of it. */
	int64_t offset, self, total;
	int64_t count; /* Its own calls or samples, if the profile has counts and is upright. */
} StOutlineFrame;

typedef struct StOutline StOutline;

StOutline *st_outline_new(const StProfile *profile, StOutlineShape shape);
void st_outline_free(StOutline *outline);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(StOutline, st_outline_free)

int64_t st_outline_total(const StOutline *outline);
/* Whether `max_levels` took frames away. */
bool st_outline_is_cut(const StOutline *outline);

typedef void StOutlineVisit(void *data, const StOutlineFrame *frame);
/* Frames that weigh nothing are passed over, unless the profile has counts. */
void st_outline_walk(const StOutline *outline, StOutlineVisit *visit, void *data);
