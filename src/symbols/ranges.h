/*
 * Binary search in a GArray of address ranges. Each element must begin with `uint64_t start, end`,
 * where the end is not part of the range, and the array must be sorted with st_ranges_compare().
 */
#pragma once

#include <glib.h>
#include <stdint.h>

static inline int st_ranges_compare(const void *a, const void *b)
{
	return (*(const uint64_t *)a > *(const uint64_t *)b) -
	       (*(const uint64_t *)a < *(const uint64_t *)b);
}

static inline uint64_t *st_ranges_at(GArray *ranges, size_t index)
{
	return (uint64_t *)(ranges->data + index * g_array_get_element_size(ranges));
}

/* How many ranges start at or below `address`. */
static inline size_t st_ranges_count_up_to(GArray *ranges, uint64_t address)
{
	size_t low = 0, high = ranges->len;
	while (low < high) {
		size_t middle = (low + high) / 2;
		if (st_ranges_at(ranges, middle)[0] <= address)
			low = middle + 1;
		else
			high = middle;
	}
	return low;
}

static inline void *st_ranges_find(GArray *ranges, uint64_t address)
{
	size_t count = st_ranges_count_up_to(ranges, address);
	uint64_t *range = count ? st_ranges_at(ranges, count - 1) : NULL;
	return range && address < range[1] ? range : NULL;
}

static inline uint64_t st_ranges_end(uint64_t start, uint64_t size)
{
	return size > UINT64_MAX - start ? UINT64_MAX : start + size;
}
