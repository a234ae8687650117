/*
 * A profile tells stacks apart by their functions, and pprof by their source lines too. So each
 * distinct frame is given a stand-in function, and the profile is gathered from those.
 *
 * Many traces have no lines at all. So a function stands for itself until the first frame with a
 * line comes, and the stand-ins' indexes start after those of such functions.
 */
#pragma once

#include "base/arena.h"
#include "model/event.h"

#define ST_PLACES_CACHE_BITS 14

typedef struct {
	StFunction stand_in; /* A copy of the real one, with an index of its own. */
	StFrame frame;
} StPprofPlace;

/* Its members are private. */
typedef struct {
	uint32_t first_index; /* Of the stand-ins. It grows until there is one. */
	uint32_t count;
	GHashTable *by_frame;
	StArena memory;
	const StPprofPlace *cache[1 << ST_PLACES_CACHE_BITS]; /* It spares most calls the table. */
} StPlaces;

StPlaces *st_places_new(void);
void st_places_free(StPlaces *places);

/* There is one for each distinct frame. With no line, the file does not count. */
const StPprofPlace *st_places_intern(StPlaces *places, StFrame frame);

static inline const StFunction *st_places_stand_in(StPlaces *places, StFrame frame)
{
	bool is_bare = !frame.line && !frame.inlined;
	if (is_bare && !places->count)
		places->first_index = MAX(places->first_index, frame.function->index + 1);
	else if (!is_bare || frame.function->index >= places->first_index)
		return &st_places_intern(places, frame)->stand_in;
	return frame.function;
}

/* What a result of st_places_stand_in() stands for. */
static inline StFrame st_places_frame_of(const StPlaces *places, const StFunction *stand_in)
{
	if (stand_in->index < places->first_index)
		return (StFrame){stand_in};
	return ((const StPprofPlace *)stand_in)->frame;
}
