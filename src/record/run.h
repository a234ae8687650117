/* Makes one recording: chooses the recorders, runs the program under them, and sums it up. */
#pragma once

#include "base/params.h"

/*
 * `params` are of st_recorders_list_tables(). `argv` ends with NULL, and is empty when attaching.
 * Sets `status`, in wait()'s form, to how the command is to end.
 */
bool st_run_recording(const StParams *params, char **argv, int *status, GError **error);
