#include "hooks/optimised/load.h"

#include <cpuid.h>
#include <sys/auxv.h>

#include "hooks/optimised/binaries.h"
#include "hooks/real.h"

StLoad st_load;

/* The program comes first: its libraries' constructors may call it, and start threads that do. */
__attribute__((constructor)) static void get_ready(void)
{
	if (st_load.is_ready || !environ || !st_process_know())
		return;
	unsigned unused, features;
	__cpuid(1, unused, unused, features, unused);
	st_load = (StLoad){.is_ready = true, .has_xsave = features & bit_OSXSAVE};
	st_binaries_patch(getauxval(AT_ENTRY));
}

/*
 * The start-up code of every binary calls this hook of gprof's, if it exists, before the binary's
 * constructors. So it sees each dlopen(), which a wrapper could not do without changing the search.
 */
ST_EXPORT __attribute__((weak)) void __gmon_start__(void)
{
	get_ready();
	if (st_load.is_ready && st_process_know())
		st_binaries_patch((uintptr_t)__builtin_return_address(0));
}
