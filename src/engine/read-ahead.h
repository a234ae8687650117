/*
 * Answers from a second pass over the input, which runs ahead of the first only as far as a
 * question needs. Of that pass, only what happens to each process's binaries is kept.
 */
#pragma once

#include "engine/world.h"

/* Maps now the binary at `address`, if the process announces it later. `queries` may be NULL. */
bool st_read_ahead_map(StThread *thread, uint64_t address, StInputQueries *queries);
/* Whether the same program lists its binaries anew after `start_ns`, and by `end_ns`. */
bool st_read_ahead_dump(StThread *thread, int64_t start_ns, int64_t end_ns,
			StInputQueries *queries);
