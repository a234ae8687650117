/*
 * Hooks for -finstrument-functions that print "OFFSET FRAME" for each entry, and "0 FRAME" for each
 * exit: the function's place in the program, and its frame's address. The frames show which calls a
 * longjmp() has left.
 */
#include <stdio.h>

#define CALLERS_FRAME (*(const size_t *)__builtin_frame_address(0))

extern const char __executable_start[];

__attribute__((no_instrument_function)) void __cyg_profile_func_enter(void *function, void *site)
{
	(void)site;
	printf("%tx %zx\n", (const char *)function - __executable_start, CALLERS_FRAME);
}

__attribute__((no_instrument_function)) void __cyg_profile_func_exit(void *function, void *site)
{
	(void)function;
	(void)site;
	printf("0 %zx\n", CALLERS_FRAME);
}
