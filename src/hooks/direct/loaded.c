#include "hooks/direct/loaded.h"

#include <fcntl.h>
#include <string.h>
#include <sys/auxv.h>
#include <sys/param.h>

#include "hooks/ctf/system.h"

typedef struct dl_phdr_info Object;

static bool holds(const Object *object, uintptr_t address)
{
	for (int i = 0; i < object->dlpi_phnum; i++) {
		const ElfW(Phdr) *segment = &object->dlpi_phdr[i];
		if (segment->p_type == PT_LOAD &&
		    address - object->dlpi_addr - segment->p_vaddr < segment->p_memsz)
			return true;
	}
	return false;
}

/* `data` is an Object whose `dlpi_addr` is the address to find. */
static int visit(Object *object, size_t size, void *data)
{
	(void)size;
	Object *found = data;
	if (!holds(object, found->dlpi_addr))
		return 0;
	*found = *object;
	return 1;
}

bool st_loaded_find_object(uintptr_t address, Object *object)
{
#if __GLIBC_PREREQ(2, 35) && !defined(ST_STATIC)
	/* dl_iterate_phdr() takes a lock, which may stay taken for ever in a forked child. */
	struct dl_find_object found;
	if (_dl_find_object((void *)address, &found))
		return false;
	const ElfW(Ehdr) *header = found.dlfo_map_start;
	*object = (Object){found.dlfo_link_map->l_addr, found.dlfo_link_map->l_name,
			   (void *)getauxval(AT_PHDR), getauxval(AT_PHNUM)};
	if (!*object->dlpi_name && holds(object, address))
		return true;
	if (*object->dlpi_name && !memcmp(header->e_ident, ELFMAG, SELFMAG)) {
		object->dlpi_phdr = (const void *)((const char *)header + header->e_phoff);
		object->dlpi_phnum = header->e_phnum;
		return true;
	}
#endif
	object->dlpi_addr = address;
	return dl_iterate_phdr(visit, object);
}

static void read_build_id(const uint8_t *at, const ElfW(Phdr) * segment, StLoaded *loaded)
{
	size_t align = MAX(segment->p_align, 4);
	for (const uint8_t *end = at + segment->p_memsz; at + sizeof(ElfW(Nhdr)) <= end;) {
		const ElfW(Nhdr) *note = (const void *)at;
		const uint8_t *id = at + roundup(sizeof *note + note->n_namesz, align);
		at = id + roundup(note->n_descsz, align);
		if (at > end || note->n_type != NT_GNU_BUILD_ID || note->n_namesz != sizeof "GNU" ||
		    memcmp(note + 1, "GNU", sizeof "GNU") != 0 ||
		    note->n_descsz >= sizeof loaded->build_id / 2)
			continue;
		for (size_t i = 0; i < note->n_descsz; i++) {
			loaded->build_id[2 * i] = "0123456789abcdef"[id[i] / 16];
			loaded->build_id[2 * i + 1] = "0123456789abcdef"[id[i] % 16];
		}
	}
}

bool st_loaded_find(uintptr_t address, StLoaded *loaded)
{
	Object object;
	if (!st_loaded_find_object(address, &object))
		return false;
	*loaded = (StLoaded){UINTPTR_MAX, 0, object.dlpi_addr};
	for (int i = 0; i < object.dlpi_phnum; i++) {
		const ElfW(Phdr) *segment = &object.dlpi_phdr[i];
		uintptr_t start = object.dlpi_addr + segment->p_vaddr;
		if (segment->p_type == PT_NOTE && holds(&object, start))
			read_build_id((const uint8_t *)start, segment, loaded);
		if (segment->p_type != PT_LOAD)
			continue;
		loaded->start = MIN(loaded->start, start);
		loaded->end = MAX(loaded->end, start + segment->p_memsz);
	}
	for (const char *letter = object.dlpi_name; *letter; letter++)
		loaded->name_hash = loaded->name_hash * 1000003 + (uint8_t)*letter;
	return true;
}

/* If this line of /proc/self/maps is of `address`, leaves only its path in it. */
static bool take_path(char *line, uintptr_t address)
{
	uintptr_t ends[2] = {0};
	const char *at = line;
	for (int i = 0; i < 2 && *at; i++, at++)
		for (; *at > '-'; at++)
			ends[i] = 16 * ends[i] + (*at <= '9' ? *at - '0' : *at - 'a' + 10);
	const char *path = strchr(line, '/');
	if (!path || address < ends[0] || address >= ends[1])
		return false;
	static const char deleted[] = " (deleted)";
	size_t length = strlen(path);
	if (length >= sizeof deleted && !strcmp(path + length - strlen(deleted), deleted))
		length -= strlen(deleted);
	memmove(line, path, length);
	line[length] = '\0';
	return true;
}

static bool ask_kernel(uintptr_t address, char *line, size_t bytes)
{
	ST_DESCRIPTOR maps = st_system_open(AT_FDCWD, "/proc/self/maps", O_RDONLY);
	char piece[512];
	size_t length = 0;
	for (long count; (count = syscall(SYS_read, maps, piece, sizeof piece)) > 0;) {
		for (long i = 0; i < count; i++) {
			if (piece[i] != '\n') {
				line[length] = piece[i];
				length += length + 1 < bytes;
				continue;
			}
			line[length] = '\0';
			length = 0;
			if (take_path(line, address))
				return true;
		}
	}
	return false;
}

/* The loader's name may be relative to a folder that the program has left since. */
void st_loaded_find_path(const StLoaded *loaded, char *path, size_t bytes)
{
	Object object;
	const char *name = st_loaded_find_object(loaded->start, &object) ? object.dlpi_name : "";
	if (*name != '/' && ask_kernel(loaded->start, path, bytes))
		return;
	if (!*name && getauxval(AT_EXECFN))
		name = (const char *)getauxval(AT_EXECFN);
	st_system_absolute_path(name, path, bytes);
}
