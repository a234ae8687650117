/* For the wrappers of the C library's functions: how to export one, and find what it wraps. */
#pragma once

#include <dlfcn.h>

#define ST_EXPORT __attribute__((visibility("default")))

/*
 * The C library's function `name`. In a static program only glibc's `inner` name leads to it.
 * Otherwise this calls dlsym(), which is not safe in a signal handler: keep the result.
 */
#ifdef ST_STATIC
#define ST_REAL(name, inner) \
	({ \
		extern void inner(void); \
		(void *)(inner); \
	})
#else
#define ST_REAL(name, inner) dlsym(RTLD_NEXT, #name)
#endif
