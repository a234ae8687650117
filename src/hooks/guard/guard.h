/*
 * The guard is preloaded before LTTng's libraries. LTTng-UST brings threads, descriptors and
 * wrappers into the program; the guard's own wrappers keep those from changing what it does.
 */
#pragma once

#include <dlfcn.h>

#define ST_GUARD_EXPORT __attribute__((visibility("default")))

/*
 * Defines next_NAME(), which gives the function that our NAME hides. It is looked up at load time,
 * as dlsym() is not safe in a signal handler, or at first use if that comes earlier.
 */
#define ST_GUARD_NEXT(name) \
	static __typeof__(name) *next_##name(void) \
	{ \
		static __typeof__(name) *_Atomic next; \
		if (__builtin_expect(!next, 0)) \
			next = dlsym(RTLD_NEXT, #name); \
		return next; \
	} \
	__attribute__((constructor)) static void find_##name(void) \
	{ \
		if (!next_##name()) \
			dlerror(); \
	}
