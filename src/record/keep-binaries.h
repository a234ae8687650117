/* Copies the binaries that a recording names into it, so that it keeps its names. */
#pragma once

#include "base/error.h"
#include "base/notes.h"

/* `started` is 0, or the pid of a program to which the tracer attached before its exec(). */
bool st_keep_binaries(const char *trace, int64_t started, StNotes *notes, GError **error);
