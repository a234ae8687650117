/* LTTng asks for a thread's name once. These make it ask again after the thread renames itself. */
#include <pthread.h>
#include <stdarg.h>
#include <sys/prctl.h>

#include "hooks/guard/guard.h"

void lttng_ust_context_procname_reset(void);

ST_GUARD_NEXT(pthread_setname_np)
ST_GUARD_NEXT(prctl)

/* NOLINTBEGIN(readability-inconsistent-declaration-parameter-name) */
ST_GUARD_EXPORT int pthread_setname_np(pthread_t thread, const char *name)
{
	int result = next_pthread_setname_np()(thread, name);
	if (!result && pthread_equal(thread, pthread_self()))
		lttng_ust_context_procname_reset();
	return result;
}

ST_GUARD_EXPORT int prctl(int option, ...)
{
	unsigned long words[4];
	va_list arguments;
	va_start(arguments, option);
	for (int i = 0; i < 4; i++)
		words[i] = va_arg(arguments, unsigned long);
	va_end(arguments);
	int result = next_prctl()(option, words[0], words[1], words[2], words[3]);
	if (!result && option == PR_SET_NAME)
		lttng_ust_context_procname_reset();
	return result;
}
/* NOLINTEND(readability-inconsistent-declaration-parameter-name) */
