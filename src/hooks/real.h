/* For the wrappers of other libraries' functions: how to export one, and find what it wraps. */
#pragma once

#include <dlfcn.h>

#define ST_EXPORT __attribute__((visibility("default")))

/*
 * Defines real_NAME(), which gives the function that our NAME hides. dlsym() is not safe in a
 * signal handler, so it is called at load time, or at first use if another library's constructor
 * comes earlier. A static program has no dlsym(): there, only glibc's `inner` name leads to it.
 */
#ifdef ST_STATIC
#define ST_REAL_OR_INNER(name, inner) \
	extern __typeof__(name) st_inner_##name __asm__(#inner); \
	static __typeof__(name) *real_##name(void) \
	{ \
		return st_inner_##name; \
	}
#else
#define ST_REAL_OR_INNER(name, inner) ST_REAL(name)
#define ST_REAL(name) ST_REAL_FOUND_BY(name, dlsym)
#define ST_REAL_FOUND_BY(name, find) \
	static __typeof__(name) *real_##name(void) \
	{ \
		static __typeof__(name) *_Atomic real; \
		if (__builtin_expect(!real, 0)) \
			real = find(RTLD_NEXT, #name); \
		return real; \
	} \
	__attribute__((constructor)) static void find_##name(void) \
	{ \
		if (!real_##name()) \
			dlerror(); \
	}
#endif
