/* Gets the hooks ready before any constructor runs, and patches each binary as it is loaded. */
#pragma once

#include "hooks/direct/process.h"

typedef struct {
	/* Until then, the loader may run code (an ifunc's resolver) that has no thread variables.
	 */
	bool is_ready;
	bool has_xsave;
} StLoad;

extern ST_HIDDEN StLoad st_load;
