/*
 * perf reports a loss only when it is over, and by then the states of threads during it have been
 * put. So a file with scheduling events is first searched for its losses.
 */
#pragma once

#include "read/sched.h"

/* Tells `sched` of each loss that has a CPU. Returns false if `path` has none, or is a pipe. */
bool st_script_losses_find(const char *path, StSched *sched);
