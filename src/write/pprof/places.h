/*
 * A profile tells stacks apart by their functions, and pprof by their source lines too. So each
 * distinct frame is given a stand-in function, and the profile is gathered from those.
 *
 * Many traces have no lines at all. So functions stand for themselves until the first line comes,
 * and the stand-ins' indexes start after theirs.
 */
#pragma once

#include "model/event.h"

typedef struct {
	StFunction stand_in; /* A copy of the real one, with an index of its own. */
	StFrame frame;
} StPprofPlace;

typedef struct StPlaces StPlaces;

StPlaces *st_places_new(uint32_t first_index);
void st_places_free(StPlaces *places);

/* There is one for each distinct frame. With no line, the file does not count. */
const StPprofPlace *st_places_intern(StPlaces *places, StFrame frame);
/* What a stand-in stands for, or a function that stands for itself. */
StFrame st_places_frame_of(const StPlaces *places, const StFunction *function);
