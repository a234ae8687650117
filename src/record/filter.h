/* The options that leave calls out while recording, in words for a `stacktrace:filtered` event. */
#pragma once

#include "base/params.h"

/* "--functions parse --min-duration 50us", or NULL if none was given. Free it. */
char *st_filter_describe(const StParams *params);
