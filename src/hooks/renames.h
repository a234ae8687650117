/* renames.c wraps the calls that name a thread, for the guard and for the direct hooks. */
#pragma once

#include <stdint.h>

/* Each library defines this. Thread `tid` of this process has a new name. */
void st_hooks_renamed(int32_t tid, const char *name);
