/*
 * trace-cmd's binary file, trace.dat. libtracecmd reads it in a child process, which prints its
 * events as `trace-cmd report` would, with exact times and all flags. The reader of text does the
 * rest. The library trusts its input, so this also keeps a damaged file from crashing or hanging
 * us.
 */
#pragma once

#include <sys/types.h>

#include "base/input.h"

/* The last line of a file that was read to its end. */
#define ST_FTRACE_DAT_END "# end of trace.dat"

/* Whether `head`, a file's first bytes, is that of a trace.dat. */
bool st_ftrace_dat_begins(const char *head, size_t head_bytes);

/* Returns the text of the regular file `path`, and sets `child`. */
StInput *st_ftrace_dat_open(const char *path, pid_t *child, GError **error);
/* Ends the child, if it still runs. */
void st_ftrace_dat_close(pid_t child);
