#include "symbols/dwp.h"

/* Returns the unit's row, counted from 1, or 0. */
static uint32_t find_row(StBytes ids, StBytes rows, uint32_t n_slots, uint64_t id)
{
	uint64_t mask = n_slots - 1, step = (id >> 32 & mask) | 1;
	for (uint64_t tries = 0, slot = id & mask; tries < n_slots; tries++) {
		StBytes slot_id = ids, slot_row = rows;
		st_bytes_take(&slot_id, 8 * slot);
		st_bytes_take(&slot_row, 4 * slot);
		uint32_t row = st_bytes_u32(&slot_row);
		if (!row || st_bytes_u64(&slot_id) == id)
			return row;
		slot = (slot + step) & mask;
	}
	return 0;
}

bool st_dwp_find(StBytes index, uint64_t id, StDwpSlice slices[ST_DWP_PARTS])
{
	/* In the GNU format, number 8 is that of the macros. */
	static const uint32_t numbers[ST_DWP_PARTS] = {1, 3, 6, 8};
	bool is_gnu = st_bytes_u32(&index) == 2;
	uint32_t n_columns = st_bytes_u32(&index);
	uint32_t n_units = st_bytes_u32(&index);
	uint32_t n_slots = st_bytes_u32(&index);
	StBytes ids = st_bytes_slice(&index, UINT64_C(8) * n_slots);
	StBytes rows = st_bytes_slice(&index, UINT64_C(4) * n_slots);
	uint64_t row_bytes = UINT64_C(4) * n_columns;
	StBytes columns = st_bytes_slice(&index, row_bytes);
	if (index.overrun || !n_columns || n_units > index.left / row_bytes / 2)
		return false;
	uint32_t row = find_row(ids, rows, n_slots, id);
	if (!row || row > n_units)
		return false;

	StBytes offsets = index, sizes = index;
	st_bytes_take(&offsets, (row - 1) * row_bytes);
	st_bytes_take(&sizes, ((uint64_t)n_units + row - 1) * row_bytes);
	memset(slices, 0, ST_DWP_PARTS * sizeof(*slices));
	while (columns.left) {
		uint32_t number = st_bytes_u32(&columns);
		StDwpSlice slice = {.offset = st_bytes_u32(&offsets)};
		slice.size = st_bytes_u32(&sizes);
		for (StDwpPart part = 0; part < ST_DWP_PARTS; part++)
			if (number == numbers[part] && !(is_gnu && part == ST_DWP_RNGLISTS))
				slices[part] = slice;
	}
	return true;
}
