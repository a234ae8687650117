/*
 * The data for the page's chart of activity. The trace's time is divided into a fixed number of
 * columns, and each of the busiest tracks gets a row; the other tracks share the last row. A cell
 * counts calls and marks, and tells whether the track was in a call or in a gap.
 */
#pragma once

#include "base/output.h"
#include "write/viewer/cutter.h"

typedef struct StOverview StOverview;

/* The cutter has all its events. */
StOverview *st_overview_new(const StCutter *cutter);
void st_overview_free(StOverview *overview);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(StOverview, st_overview_free)

void st_overview_put(StOverview *overview, const StEvent *event);
/* The rows, as a JSON array. */
void st_overview_write(const StOverview *overview, StOutput *output);
