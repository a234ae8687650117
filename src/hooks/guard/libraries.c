/*
 * Tells LTTng about the libraries that the program opens, in place of LTTng's dl helper.
 *
 * dlopen() looks at its return address to learn whose RUNPATH and $ORIGIN apply, so a wrapper that
 * goes on after the call breaks them. Where they could matter, ours ends in a tail call instead.
 * The new library is then announced by the first of its functions that calls the entry hook. That
 * also names its constructors, which run before dlopen() returns.
 */
#include <errno.h>
#include <link.h>
#include <stdatomic.h>
#include <stdbool.h>
#include <string.h>

#include "hooks/real.h"

#define MAX_RANGES 4096

/* LTTng records the libraries that came and went since the last call. */
void lttng_ust_dl_update(void *caller);
ST_EXPORT void __cyg_profile_func_enter(void *function, void *call_site);

ST_REAL(dlopen)
ST_REAL(dlmopen)
ST_REAL(dlclose)
ST_REAL(__cyg_profile_func_enter)

/* The code that LTTng knows. It is read with no lock: a torn range costs one needless look. */
static struct {
	_Atomic uintptr_t start, size;
} ranges[MAX_RANGES];
static atomic_size_t n_ranges; /* 0 until the program first opens a library. */
static atomic_ullong n_announced_loads;
static _Thread_local size_t last_range;
static _Thread_local bool is_announcing;

static int add_ranges(struct dl_phdr_info *object, size_t size __attribute__((unused)), void *data)
{
	size_t *count = data;
	for (size_t i = 0; i < object->dlpi_phnum && *count < MAX_RANGES; i++) {
		const ElfW(Phdr) *segment = &object->dlpi_phdr[i];
		if (segment->p_type != PT_LOAD || !(segment->p_flags & PF_X))
			continue;
		ranges[*count].start = object->dlpi_addr + segment->p_vaddr;
		ranges[(*count)++].size = segment->p_memsz;
	}
	n_announced_loads = object->dlpi_adds;
	return 0;
}

static void list_ranges(void)
{
	size_t count = 0;
	dl_iterate_phdr(add_ranges, &count);
	n_ranges = count;
}

/* LTTng calls malloc() here, and the program's own may be instrumented. */
static void announce(void *caller)
{
	if (is_announcing)
		return;
	int saved_errno = errno;
	is_announcing = true;
	list_ranges();
	lttng_ust_dl_update(caller);
	is_announcing = false;
	errno = saved_errno;
}

static int has_new_loads(struct dl_phdr_info *object, size_t size __attribute__((unused)),
			 void *data __attribute__((unused)))
{
	return object->dlpi_adds == n_announced_loads ? -1 : 1;
}

static bool holds(size_t range, void *function)
{
	return (uintptr_t)function - ranges[range].start < ranges[range].size;
}

__attribute__((noinline)) static void look_up(void *function)
{
	for (size_t i = 0; i < n_ranges; i++) {
		if (holds(i, function)) {
			last_range = i;
			return;
		}
	}
	if (dl_iterate_phdr(has_new_loads, NULL) > 0)
		announce(function);
}

void __cyg_profile_func_enter(void *function, void *call_site)
{
	if (n_ranges && (last_range >= n_ranges || !holds(last_range, function)))
		look_up(function);
	real___cyg_profile_func_enter()(function, call_site);
}

/* An RPATH also applies to the libraries that the opened one needs; a RUNPATH only to a bare name.
 */
static int has_own_search(struct dl_phdr_info *object, size_t size __attribute__((unused)),
			  void *name)
{
	for (size_t i = 0; i < object->dlpi_phnum; i++) {
		const ElfW(Phdr) *segment = &object->dlpi_phdr[i];
		if (segment->p_type != PT_DYNAMIC)
			continue;
		for (const ElfW(Dyn) *entry = (void *)(object->dlpi_addr + segment->p_vaddr);
		     entry->d_tag != DT_NULL; entry++)
			if (entry->d_tag == DT_RPATH ||
			    (entry->d_tag == DT_RUNPATH && !strchr(name, '/')) ||
			    (entry->d_tag == DT_FLAGS_1 && entry->d_un.d_val & DF_1_NODEFLIB))
				return true;
	}
	return false;
}

/* Readies the entry hook for a new library. Returns whether it matters who asks for `name`. */
__attribute__((noinline)) static bool prepare_to_open(const char *name)
{
	if (!n_ranges)
		list_ranges();
	return !name || strchr(name, '$') || dl_iterate_phdr(has_own_search, (void *)name);
}

/* NOLINTBEGIN(readability-inconsistent-declaration-parameter-name) */
ST_EXPORT void *dlopen(const char *name, int flags)
{
	if (prepare_to_open(name))
		return real_dlopen()(name, flags);
	void *library = real_dlopen()(name, flags);
	if (library && dl_iterate_phdr(has_new_loads, NULL) > 0)
		announce(__builtin_return_address(0));
	return library;
}

ST_EXPORT void *dlmopen(Lmid_t space, const char *name, int flags)
{
	prepare_to_open(name);
	return real_dlmopen()(space, name, flags);
}

ST_EXPORT int dlclose(void *library)
{
	int result = real_dlclose()(library);
	if (!result)
		announce(__builtin_return_address(0));
	return result;
}
/* NOLINTEND(readability-inconsistent-declaration-parameter-name) */
