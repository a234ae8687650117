/* The browser itself: it keeps the open pages, and does what each key asks for. */
#pragma once

#include "write/browse/trace.h"

/* Returns when the user quits, with the terminal `fd` restored. */
bool st_browser_run(StBrowsed *trace, int fd, GError **error);
