/* The process's binaries that have XRay's sleds: patches each, and makes it follow the switch. */
#pragma once

#include <stdint.h>

/* For the binary at `address`, before any of its code runs. Needs a known process. */
void st_binaries_patch(uintptr_t address);
