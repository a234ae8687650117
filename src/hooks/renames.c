#include "hooks/renames.h"

#include <pthread.h>
#include <stdarg.h>
#include <stdbool.h>
#include <sys/prctl.h>
#include <time.h>
#include <unistd.h>

#include "hooks/real.h"

ST_REAL_OR_INNER(pthread_setname_np, __pthread_setname_np)
ST_REAL_OR_INNER(prctl, __prctl)

/* NOLINTBEGIN(readability-inconsistent-declaration-parameter-name) */
ST_EXPORT int pthread_setname_np(pthread_t thread, const char *name)
{
	/* The kernel makes the id of a thread's clock from the thread's own. */
	clockid_t clock;
	bool has_id = !pthread_getcpuclockid(thread, &clock);
	int error = real_pthread_setname_np()(thread, name);
	/* The C library knows a child of clone() by the id of its parent. */
	if (!error && has_id)
		st_hooks_renamed(pthread_equal(thread, pthread_self()) ? gettid() : ~clock >> 3,
				 name);
	return error;
}

ST_EXPORT int prctl(int option, ...)
{
	unsigned long words[4];
	va_list more;
	va_start(more, option);
	for (int i = 0; i < 4; i++)
		words[i] = va_arg(more, unsigned long);
	va_end(more);
	int result = real_prctl()(option, words[0], words[1], words[2], words[3]);
	if (!result && option == PR_SET_NAME)
		st_hooks_renamed(gettid(), (const char *)words[0]);
	return result;
}
/* NOLINTEND(readability-inconsistent-declaration-parameter-name) */
