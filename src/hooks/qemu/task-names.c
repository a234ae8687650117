#include "hooks/qemu/task-names.h"

#include "hooks/qemu/session.h"

#define FIRST_NAME "swapper"
/* The name lies before the saved stack pointer, and no further than this. */
#define SEARCH_BYTES 8192

static uint64_t host_less_virtual;  /* In the kernel's image. */
static uint64_t name_less_physical; /* From a task's stack pointer to its name in the host. */
static bool has_searched;

void st_task_names_note_kernel(uint64_t address, const uint8_t *host)
{
	if (host && !host_less_virtual)
		host_less_virtual = (uintptr_t)host - address;
}

static void search_first_task(uint64_t address, uint64_t physical)
{
	char bytes[SEARCH_BYTES];
	uint64_t start = address + host_less_virtual - sizeof bytes;
	has_searched = true;
	if (!st_session_read_memory(start, bytes, sizeof bytes))
		return;
	for (size_t at = sizeof bytes - sizeof FIRST_NAME; at > 0 && !name_less_physical; at--)
		if (!memcmp(bytes + at, FIRST_NAME, strlen(FIRST_NAME)))
			name_less_physical = start + at - physical;
}

uint64_t st_task_names_locate(uint32_t access, uint64_t address)
{
	uint64_t physical = qemu_plugin_hwaddr_phys_addr(qemu_plugin_get_hwaddr(access, address));
	if (!has_searched)
		search_first_task(address, physical);
	return name_less_physical ? physical + name_less_physical : 0;
}

bool st_task_names_read(uint64_t host_address, char name[ST_TASK_NAME_BYTES])
{
	if (!host_address || !st_session_read_memory(host_address, name, ST_TASK_NAME_BYTES))
		return false;
	size_t length = 0;
	while (length < ST_TASK_NAME_BYTES && g_ascii_isprint(name[length]))
		length++;
	return length && length < ST_TASK_NAME_BYTES && !name[length];
}
