/*
 * Records the end of each thread, for which LTTng has no event. One that is cancelled, or calls
 * pthread_exit(), leaves calls without their exits, and those would look like calls that hang.
 */
#define LTTNG_UST_TRACEPOINT_CREATE_PROBES
#define LTTNG_UST_TRACEPOINT_DEFINE
#include "hooks/guard/provider.h"

#include <unistd.h>

#include "hooks/guard/threads.h"
#include "hooks/thread-ends.h"

void st_hooks_thread_ends(void)
{
	lttng_ust_tracepoint(bt2_stacktrace_guard, thread_exit);
	if (gettid() == getpid())
		st_guard_exit_after_others();
}
