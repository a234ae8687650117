/* Copies the binaries that a recording names into it, so that it keeps its names. */
#pragma once

#include "base/error.h"
#include "base/notes.h"

/* In a recording: the root directory, as `target-prefix` takes it, of the copied binaries. */

/* `binaries` is a set of paths. */
bool st_keep_binaries(const char *trace, GHashTable *binaries, StNotes *notes, GError **error);
