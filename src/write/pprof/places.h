/*
 * A profile tells stacks apart by their functions, and pprof by their source lines too. So each
 * distinct frame is given a stand-in function, and the profile is gathered from those.
 */
#pragma once

#include "model/event.h"

typedef struct {
	StFunction stand_in; /* A copy of the real one, with an index of its own. */
	StFrame frame;
} StPprofPlace;

typedef struct StPlaces StPlaces;

StPlaces *st_places_new(void);
void st_places_free(StPlaces *places);

/* There is one for each distinct frame. With no line, the file does not count. */
const StPprofPlace *st_places_intern(StPlaces *places, StFrame frame);

static inline const StPprofPlace *st_place_of(const StFunction *stand_in)
{
	return (const StPprofPlace *)stand_in;
}
