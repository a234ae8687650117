#include "hooks/qemu/maps.h"

#include <inttypes.h>
#include <stdio.h>

#include "hooks/qemu/image.h"
#include "hooks/qemu/session.h"
#include "symbols/ranges.h"

typedef struct {
	uint64_t start, end, offset;
	const StGuestImage *image; /* NULL for generated code. */
	bool is_stale;
} Mapping;

static GArray *mappings;
static GHashTable *images; /* By inode and path. NULL stands for a file that is not ELF. */

static const StGuestImage *find_image(uint64_t inode, const char *path)
{
	g_autofree char *key = g_strdup_printf("%" PRIu64 " %s", inode, path);
	if (!g_hash_table_contains(images, key))
		g_hash_table_insert(images, g_strdup(key), st_guest_image_open_elf(path, NULL));
	return g_hash_table_lookup(images, key);
}

/* Returns the path of the mapping that holds a host address, or NULL. */
static char *read_mapping(uint64_t host_address, Mapping *mapping)
{
	g_autofree char *text = NULL;
	if (!g_file_get_contents("/proc/self/maps", &text, NULL, NULL))
		return NULL;
	for (char *rest = text, *line; (line = strsep(&rest, "\n"));) {
		char *at;
		mapping->start = g_ascii_strtoull(line, &at, 16);
		mapping->end = *at ? g_ascii_strtoull(at + 1, &at, 16) : 0;
		if (host_address < mapping->start || host_address >= mapping->end)
			continue;
		mapping->offset = g_ascii_strtoull(at + strlen(" r--p "), &at, 16);
		uint64_t inode = g_ascii_strtoull(strchr(at + 1, ' '), &at, 10);
		const char *path = at + strspn(at, " ");
		mapping->image = st_image_is_anonymous(path) ? NULL : find_image(inode, path);
		return g_strdup(path);
	}
	return NULL;
}

/* Returns whether any mapping was there. */
static bool remove_overlapping(const Mapping *mapping)
{
	size_t before = mappings->len;
	for (size_t i = mappings->len; i-- > 0;) {
		const Mapping *old = &g_array_index(mappings, Mapping, i);
		if (old->start < mapping->end && mapping->start < old->end)
			g_array_remove_index(mappings, i);
	}
	return mappings->len < before;
}

void st_maps_find(uint64_t address, uint64_t guest_base, uint64_t time)
{
	if (!mappings) {
		mappings = g_array_new(FALSE, FALSE, sizeof(Mapping));
		images = g_hash_table_new(g_str_hash, g_str_equal);
	}
	const Mapping *known = st_ranges_find(mappings, address);
	Mapping mapping = {0};
	g_autofree char *path = NULL;
	if ((known && !known->is_stale) || !(path = read_mapping(address + guest_base, &mapping)))
		return;
	mapping.start -= MIN(guest_base, mapping.start);
	mapping.end -= guest_base;
	bool replaces = remove_overlapping(&mapping);
	size_t index = st_ranges_count_up_to(mappings, mapping.start);
	g_array_insert_val(mappings, index, mapping);

	/* Each thread counts its own instructions, and the next to run this code may be behind. */
	if (st_session.counts_instructions && !replaces)
		time = 0;
	uint64_t size = mapping.end - mapping.start;
	if (!st_image_is_anonymous(path))
		st_session_put_map(time, mapping.start, size, mapping.offset, path,
				   mapping.image ? mapping.image->build_id : NULL);
	else if (replaces)
		st_session_put_unmap(time, mapping.start, size);
}

StGuestPlace st_maps_describe(uint64_t address)
{
	const Mapping *mapping = st_ranges_find(mappings, address);
	if (!mapping || !mapping->image || mapping->is_stale ||
	    !st_image_address_of_offset(mapping->image->elf,
					address - mapping->start + mapping->offset, &address))
		return st_guest_image_describe(NULL, 0);
	return st_guest_image_describe(mapping->image, address);
}

void st_maps_forget(uint64_t address, uint64_t size)
{
	for (size_t i = 0; mappings && i < mappings->len; i++) {
		Mapping *mapping = &g_array_index(mappings, Mapping, i);
		mapping->is_stale |=
			mapping->start < st_ranges_end(address, size) && address < mapping->end;
	}
}
