/* LTTng asks for a thread's name once. This makes it ask again after the thread renames itself. */
#include <unistd.h>

#include "hooks/renames.h"

void lttng_ust_context_procname_reset(void);

void st_hooks_renamed(int32_t tid, const char *name)
{
	(void)name;
	if (tid == gettid())
		lttng_ust_context_procname_reset();
}
