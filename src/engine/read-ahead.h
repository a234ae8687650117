/* What a second pass over the input says will happen to a process. */
#pragma once

#include "engine/world.h"

/* Maps now the binary at `address`, if the process announces it later. */
bool st_read_ahead_map(StThread *thread, uint64_t address, StOracle *oracle);
/* Whether the process announces its binaries again after `start_ns`, and by `end_ns`. */
bool st_read_ahead_redump(StThread *thread, int64_t start_ns, int64_t end_ns, StOracle *oracle);
