#include "hooks/optimised/load.h"

#include <cpuid.h>
#include <sys/auxv.h>

#include "hooks/direct/functions.h"
#include "hooks/direct/loaded.h"
#include "hooks/optimised/xray.h"
#include "hooks/real.h"

StLoad st_load;

static void note_failure(const char *path, const char *problem)
{
	char reason[512];
	StFixedText line = ST_LINE(reason);
	st_line_add(&line, "the XRay sleds of ");
	st_line_add(&line, basename(path));
	st_line_add(&line, " were not patched: ");
	st_line_add(&line, problem);
	ST_FACT(ST_CTF_INCOMPLETE, {.text = reason});
}

static void patch_binary(uintptr_t address)
{
	ST_LOCKED;
	struct dl_phdr_info binary;
	StLoaded loaded;
	if (!st_loaded_find_object(address, &binary) || !st_loaded_find(address, &loaded))
		return;
	static bool has_seen_program;
	if (!*binary.dlpi_name && has_seen_program)
		return;
	has_seen_program = true;

	char path[PATH_MAX];
	st_loaded_find_path(&loaded, path, sizeof path);
	StSleds sleds = st_xray_find(&binary, path);
	if (!sleds.count || !st_process_start())
		return;

	const StAnswer *answer = st_functions_find_answer(address);
	if (st_answer_patches_few(answer))
		ST_FACT(ST_CTF_FILTERED, {.text = "XRay: only the functions that --functions or "
						  "--patch names, and not all that they call"});
	const char *problem = st_xray_patch(&binary, &sleds, answer);
	if (problem)
		note_failure(path, problem);
}

/* The program comes first: its libraries' constructors may call it, and start threads that do. */
__attribute__((constructor)) static void get_ready(void)
{
	if (st_load.is_ready || !environ || !st_process_know())
		return;
	unsigned unused, features;
	__cpuid(1, unused, unused, features, unused);
	st_load = (StLoad){.is_ready = true, .has_xsave = features & bit_OSXSAVE};
	patch_binary(getauxval(AT_ENTRY));
}

/*
 * The start-up code of every binary calls this hook of gprof's, if it exists, before the binary's
 * constructors. So it sees each dlopen(), which a wrapper could not do without changing the search.
 */
ST_EXPORT __attribute__((weak)) void __gmon_start__(void)
{
	get_ready();
	if (st_load.is_ready && st_process_know())
		patch_binary((uintptr_t)__builtin_return_address(0));
}
