/* The options that leave calls out while recording, in words for a `stacktrace:filtered` event. */
#pragma once

#include "base/params.h"

/* "--functions parse --min-duration 50us", or NULL if none was given. Free it. */
char *st_filter_describe(const StParams *params);
/* As an option takes it, in the largest unit that keeps it whole: "10ms". */
void st_filter_append_duration(GString *text, int64_t duration_ns);
