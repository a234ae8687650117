/*
 * Keeps an output from replacing something that the run reads. Paths are compared after symbolic
 * links have been resolved.
 */
#pragma once

#include "base/error.h"

/*
 * Fails if writing `output` would replace `input`, a directory that holds it, or a file inside it.
 * Either may be NULL or "-".
 */
bool st_overlap_check(const char *output, const char *input, GError **error);
/* Shows st_overlap_check_open_files() an input whose files are not kept open. Close the result. */
int st_overlap_hold(const char *input);
/* Checks `output` against each file that this process reads: a sink is not told its inputs. */
bool st_overlap_check_open_files(const char *output, GError **error);
