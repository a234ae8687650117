/* A thread that, while a conversion runs, takes the signals that end it and moves its progress bar.
 */
#pragma once

#include "cli/plugins.h"
#include "cli/progress.h"

typedef struct StMonitor StMonitor;

/* The bar follows the files at `paths`; with NULL there is none. */
StMonitor *st_monitor_start(const GPtrArray *paths);
/* The sink will take the terminal over. From then on there is no bar, and a signal acts at once. */
void st_monitor_expect_browsing(StMonitor *monitor);
/* Set by the first signal. A second one, or a graph that does not stop, ends the command. */
const bt_interrupter *st_monitor_borrow_interrupter(const StMonitor *monitor);
bool st_monitor_is_interrupted(const StMonitor *monitor);
/* Frees the monitor, and returns the signal that came or 0. */
int st_monitor_stop(StMonitor *monitor);
