/* What follows a recording: telling the user what it holds, and keeping its binaries. */
#pragma once

#include "record/recorder.h"

/* The leader is first. The directory has its final name. */
bool st_sum_up(StActiveRecorder *recorders, size_t n_recorders, GError **error);
