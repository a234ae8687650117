#include "hooks/direct/functions.h"

#include <sys/mman.h>

#include "hooks/direct/loaded.h"
#include "hooks/direct/values.h"

#define TABLE_BYTES (2 * ST_FUNCTION_ROWS * sizeof(uint64_t))

typedef struct Binary {
	struct Binary *next;
	StLoaded loaded;
	const StAnswer *answer;
	char path[PATH_MAX];
} Binary;

_Atomic uint64_t *st_function_slots;

/* All under the process's lock. */
static Binary *binaries;
static unsigned n_unloading;

static void announce(const Binary *binary, int32_t pid)
{
	const StLoaded *loaded = &binary->loaded;
	ST_FACT(ST_CTF_MAP, {pid}, {loaded->start}, {loaded->end - loaded->start}, {UINT64_MAX},
		{.text = binary->path}, {.text = loaded->build_id});
}

bool st_functions_announce_all(int32_t pid)
{
	if (!st_function_slots)
		st_function_slots = st_system_map(-1, 0, TABLE_BYTES, PROT_READ | PROT_WRITE);
	for (const Binary *binary = binaries; binary; binary = binary->next)
		announce(binary, pid);
	return st_function_slots;
}

/* Forgets the binaries that lay where this one is. */
static void displace(const StLoaded *loaded)
{
	for (Binary **link = &binaries; *link;) {
		Binary *old = *link;
		if (old->loaded.start < loaded->end && loaded->start < old->loaded.end) {
			*link = old->next;
			st_system_unmap(old, sizeof *old);
		} else {
			link = &old->next;
		}
	}
}

static void ask(Binary *binary)
{
	if (!(binary->answer = st_ask(&st_process.trace, binary->path))) {
		ST_FACT(ST_CTF_INCOMPLETE,
			{.text = "the selection by name was not applied to some binaries"});
	} else if (st_answer_has_glob(binary->answer, ST_ROLE_ARGUMENTS) &&
		   !st_process.has_values) {
		st_values_prepare();
		st_process.has_values = true;
	}
}

static const Binary *find_binary(uintptr_t function)
{
	StLoaded loaded;
	if (!st_loaded_find(function, &loaded))
		return NULL;
	for (const Binary *binary = binaries; binary; binary = binary->next)
		if (!memcmp(&binary->loaded, &loaded, sizeof loaded))
			return binary;

	Binary *binary = st_system_map(-1, 0, sizeof *binary, PROT_READ | PROT_WRITE);
	if (!binary)
		return NULL;
	displace(&loaded);
	binary->loaded = loaded;
	st_loaded_find_path(&loaded, binary->path, sizeof binary->path);
	if (st_process.settings.asks)
		ask(binary);
	announce(binary, st_process.pid);
	/* A child of vfork() or clone() shares this memory. */
	if (getpid() != st_process.pid)
		announce(binary, getpid());
	binary->next = binaries;
	__atomic_store_n(&binaries, binary, __ATOMIC_RELEASE);
	return binary;
}

const StAnswer *st_functions_find_answer(uintptr_t address)
{
	const Binary *binary = find_binary(address);
	return binary ? binary->answer : NULL;
}

const StAnswerRow *st_function_learn_row(uintptr_t function)
{
	ST_LOCKED;
	const Binary *binary = find_binary(function);
	const StAnswerRow *row =
		binary ? st_answer_find(binary->answer, function - binary->loaded.bias)
		       : st_answer_find(NULL, 0);
	if (n_unloading)
		return row;
	_Atomic uint64_t *slot = st_function_slot(function);
	for (int i = 1; i < ST_FUNCTION_PROBES && *slot && *slot >> 8 != function; i++)
		slot++;
	if (row->roles & ST_HAS_VALUES) {
		*slot = 0;
		slot[ST_FUNCTION_ROWS] = (uintptr_t)row;
	}
	*slot = (uint64_t)function << 8 | ST_FUNCTION_KNOWN | row->roles;
	return row;
}

unsigned st_function_learn(uintptr_t function)
{
	return ST_FUNCTION_KNOWN | st_function_learn_row(function)->roles;
}

void st_functions_begin_unload(void)
{
	ST_LOCKED;
	if (!n_unloading++ && st_function_slots)
		st_system_wipe(st_function_slots, TABLE_BYTES);
}

void st_functions_end_unload(void)
{
	ST_LOCKED;
	n_unloading--;
}
