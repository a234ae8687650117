/* Copies the binaries that a recording names into it, so that it keeps its names. */
#pragma once

#include "base/error.h"
#include "base/notes.h"

bool st_keep_binaries(const char *trace, StNotes *notes, GError **error);
