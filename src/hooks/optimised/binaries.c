#include "hooks/optimised/binaries.h"

#include <sys/mman.h>

#include "hooks/direct/functions.h"
#include "hooks/direct/loaded.h"
#include "hooks/direct/switch.h"
#include "hooks/optimised/xray.h"

/* How many idle calls take as long as to turn the switch off and on: for a binary, and a sled. */
#define PATIENCE_EACH_BINARY 2000
#define PATIENCE_EACH_SLED 3

/* A binary whose sleds follow the switch. */
typedef struct Switched {
	struct Switched *next;
	size_t size_bytes;
	struct dl_phdr_info binary;
	StLoaded loaded;
	StSleds sleds;
	StSledSwitches switches;
	bool has_failed;
	StSledSwitch rows[];
} Switched;

/* Under the process's lock. */
static Switched *switched;

/* Not inlined: a hook that turns the switch may have little stack. */
__attribute__((noinline)) static void note_failure(const StLoaded *loaded, const char *problem)
{
	char path[PATH_MAX], reason[512];
	st_loaded_find_path(loaded, path, sizeof path);
	StFixedText line = ST_LINE(reason);
	st_line_add(&line, "the XRay sleds of ");
	st_line_add(&line, basename(path));
	st_line_add(&line, " were not patched: ");
	st_line_add(&line, problem);
	ST_FACT(ST_CTF_INCOMPLETE, {.text = reason});
}

static uint32_t find_patience(const Switched *each)
{
	return PATIENCE_EACH_BINARY + PATIENCE_EACH_SLED * each->switches.count;
}

/* A library that was closed and opened again may be at its old place, with fresh sleds. */
static void forget_closed(void)
{
	for (Switched **link = &switched, *each; (each = *link);) {
		StLoaded now;
		if (st_loaded_find(each->loaded.start, &now) &&
		    !memcmp(&now, &each->loaded, sizeof now) && st_xray_is_patched(&each->sleds)) {
			link = &each->next;
			continue;
		}
		*link = each->next;
		st_switch.patience -= find_patience(each);
		st_system_unmap(each, each->size_bytes);
	}
}

static void turn_one(Switched *each, bool is_on)
{
	const char *problem = st_xray_turn(&each->binary, &each->switches, is_on);
	if (problem && is_on && !each->has_failed && st_process_start()) {
		each->has_failed = true;
		note_failure(&each->loaded, problem);
	}
}

static void turn_all(bool is_on)
{
	forget_closed();
	for (Switched *each = switched; each; each = each->next)
		turn_one(each, is_on);
}

/* Without memory for the list, the sleds just stay on. */
static const char *patch_switched(const struct dl_phdr_info *binary, const StLoaded *loaded,
				  const StSleds *sleds, const StAnswer *answer)
{
	forget_closed();
	size_t size_bytes = sizeof(Switched) + sleds->count * sizeof(StSledSwitch);
	Switched *new = st_system_map(-1, 0, size_bytes, PROT_READ | PROT_WRITE);
	if (!new)
		return st_xray_patch(binary, sleds, answer, NULL);
	*new = (Switched){switched, size_bytes, *binary, *loaded, *sleds, {new->rows}};
	const char *problem = st_xray_patch(binary, sleds, answer, &new->switches);
	switched = new;
	st_switch.patience += find_patience(new);
	if (st_switch.holders & ST_SWITCH_OFF)
		turn_one(new, false);
	return problem;
}

void st_binaries_patch(uintptr_t address)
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
	bool has_run_hooks = st_process.trace.state;
	if (!sleds.count || !st_process_start())
		return;

	const StAnswer *answer = st_functions_find_answer(address);
	if (st_answer_has_glob(answer, ST_ROLE_PATCHED)) {
		if (!st_has_role(answer->unlisted.roles, ST_ROLE_PATCHED))
			ST_FACT(ST_CTF_FILTERED,
				{.text = "XRay: only the functions that --functions or --patch "
					 "names, and not all that they call"});
	} else if (st_process.settings.needs_root && !has_run_hooks) {
		/* Later, a selected call of another kind of build may be open, and not hold it. */
		st_switch.turn = turn_all;
	}
	const char *problem = st_switch.turn ? patch_switched(&binary, &loaded, &sleds, answer)
					     : st_xray_patch(&binary, &sleds, answer, NULL);
	if (problem)
		note_failure(&loaded, problem);
}
