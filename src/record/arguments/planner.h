/*
 * Plans how the hooks record the arguments and the results of functions. Each distinct signature
 * gets a class of event of its own, which is added to the trace's metadata, so that any reader of
 * CTF shows the values with their names and types.
 */
#pragma once

#include "base/notes.h"
#include "hooks/direct/ask.h"
#include "symbols/image.h"

typedef struct StPlanner StPlanner;

StPlanner *st_planner_new(void);
void st_planner_free(StPlanner *planner);

/*
 * `answer` holds an StAnswer. This appends the plans for the function of one of its rows, and
 * points the row to them. A function without debug information gets none.
 */
void st_planner_add(StPlanner *planner, StImage *image, GString *answer, size_t row);
/* Adds the new classes to the metadata. The plans must not be used unless this succeeds. */
bool st_planner_publish(StPlanner *planner, const StCtfTrace *trace, GError **error);
/* Says which values the plans leave out, and why. */
void st_planner_advise(const StPlanner *planner, StNotes *notes);
