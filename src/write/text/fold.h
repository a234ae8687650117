/*
 * Folds consecutive calls of the same shape into one. Its exits then have the number of calls in
 * `count`, and their total time from `start_ns` to `time_ns`. Times are those of the first call.
 */
#pragma once

#include "select/stage.h"

/* Its `finish` may be called at any time, to put what it holds. */
StStage *st_fold_new(StConsumer *next);
