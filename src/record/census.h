/* What a new recording holds, learnt by reading it back. */
#pragma once

#include "record/recorder.h"

/* Adds to `contents`. A directory with no trace in it is ST_ERROR_UNSUPPORTED. */
bool st_census_take(const char *trace, StContents *contents, GError **error);
