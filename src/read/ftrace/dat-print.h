/* Prints a trace.dat as text, with libtracecmd. It is meant for a process of its own: see dat.h. */
#pragma once

#include <stdbool.h>
#include <stdio.h>

/* Returns whether the whole file was read. It frees nothing, and SIGPROF ends it if it is stuck. */
bool st_ftrace_dat_print(int fd, FILE *out);
