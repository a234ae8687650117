#include "symbols/space.h"

#include "symbols/binary.h"
#include "symbols/ranges.h"

typedef struct {
	uint64_t start, end;
	uint64_t origin; /* Where `offset` lies; stays when a later mapping cuts this one. */
	uint64_t offset;
	StBinary *binary;
	const StSite *named; /* For a range that st_space_define() named: its two sites. */
} Range;

struct StSpace {
	StSymbols *symbols;
	StCachedSite *cache;
	StSpace *shared;
	GArray *mappings;
	GArray *definitions;
	uint32_t version;
};

static void change(StSpace *space)
{
	space->version = st_symbols_next_version(space->symbols);
}

uint64_t st_space_version(const StSpace *space)
{
	return space->version | (space->shared ? (uint64_t)space->shared->version << 32 : 0);
}

StSpace *st_space_new(StSymbols *symbols, StSpace *shared)
{
	StSpace *space = g_new0(StSpace, 1);
	space->symbols = symbols;
	space->cache = st_symbols_borrow_cache(symbols);
	space->shared = shared;
	space->mappings = g_array_new(FALSE, FALSE, sizeof(Range));
	space->definitions = g_array_new(FALSE, FALSE, sizeof(Range));
	change(space);
	return space;
}

void st_space_free(StSpace *space)
{
	g_array_unref(space->mappings);
	g_array_unref(space->definitions);
	g_free(space);
}

/* Clears [start, end), and returns the index for a range there. */
static size_t cut_out(GArray *ranges, uint64_t start, uint64_t end)
{
	g_assert(start < end);
	size_t first = st_ranges_count_up_to(ranges, start);
	size_t after = st_ranges_count_up_to(ranges, end - 1);
	Range *all = (Range *)ranges->data;
	Range tail = after ? all[after - 1] : (Range){0};
	if (first && all[first - 1].start == start)
		first--;
	else if (first)
		all[first - 1].end = MIN(all[first - 1].end, start);
	if (after > first)
		g_array_remove_range(ranges, first, after - first);
	if (tail.end > end) {
		tail.start = end;
		g_array_insert_val(ranges, first, tail);
	}
	return first;
}

static void insert(GArray *ranges, Range range)
{
	if (range.start < range.end) {
		size_t index = cut_out(ranges, range.start, range.end);
		g_array_insert_val(ranges, index, range);
	}
}

void st_space_map(StSpace *space, const StMap *map, int64_t time_ns)
{
	StBinary *binary = st_symbols_binary(space->symbols, map, time_ns);
	uint64_t size = map->size;
	if (!size && st_symbols_image(space->symbols, binary))
		size = st_image_span(binary->image);

	Range range = {map->address, st_ranges_end(map->address, size),
		       map->address, map->offset,
		       binary,	     NULL};
	if (range.start == range.end)
		return;
	insert(space->mappings, range);
	cut_out(space->definitions, range.start, range.end);
	change(space);
}

void st_space_unmap(StSpace *space, uint64_t address, uint64_t size)
{
	const Range *mapping = st_ranges_find(space->mappings, address);
	uint64_t end = !size && mapping ? mapping->end : st_ranges_end(address, size);
	if (end == address)
		return;
	cut_out(space->mappings, address, end);
	cut_out(space->definitions, address, end);
	change(space);
}

/* Nearby addresses get nearby slots, which keeps the hot part of the cache small. */
static StCachedSite *cache_slot(StSpace *space, uint64_t address)
{
	uint64_t region = (address & ~UINT64_C(0xfffe0)) + ((uint64_t)space->version << 48);
	uint64_t first = region * 0x9e3779b97f4a7c15 >> (64 - ST_SITE_CACHE_BITS);
	return &space->cache[(first + address / 32) % (1 << ST_SITE_CACHE_BITS)];
}

/* Instrumented functions are longer than 32 bytes, so each block of 32 needs only one slot. */
static StCachedSite *function_slot(StSpace *space, uint64_t address)
{
	return cache_slot(space, address & ~UINT64_C(31));
}

void st_space_define(StSpace *space, const StLocation *symbol, uint64_t size)
{
	Range range = {symbol->address,
		       st_ranges_end(symbol->address, MAX(size, 1)),
		       symbol->address,
		       0,
		       NULL,
		       st_symbols_named_sites(space->symbols, symbol)};
	size_t before = st_ranges_count_up_to(space->definitions, range.end - 1);
	if (before && g_array_index(space->definitions, Range, before - 1).end > range.start)
		change(space);
	cache_slot(space, range.start)->version = function_slot(space, range.start)->version = 0;
	insert(space->definitions, range);
}

void st_space_empty(StSpace *space)
{
	g_array_set_size(space->mappings, 0);
	g_array_set_size(space->definitions, 0);
	change(space);
}

void st_space_copy(StSpace *space, const StSpace *parent)
{
	if (space == parent)
		return;
	st_space_empty(space);
	g_array_append_vals(space->mappings, parent->mappings->data, parent->mappings->len);
	g_array_append_vals(space->definitions, parent->definitions->data,
			    parent->definitions->len);
}

/* Returns false when the image has no such offset. */
static bool translate(StSpace *space, const Range *mapping, uint64_t address, uint64_t *own)
{
	StImage *image = st_symbols_image(space->symbols, mapping->binary);
	*own = address - mapping->origin;
	if (mapping->offset == ST_MAP_WHOLE) {
		*own += image ? st_image_base(image) : 0;
		return true;
	}
	if (mapping->offset == ST_MAP_CODE) {
		*own += image ? st_image_code_base(image) : 0;
		return true;
	}
	*own += mapping->offset;
	return !image || st_image_address_of_offset(image, *own, own);
}

static const StSite *look_up(StSpace *space, uint64_t address)
{
	for (StSpace *owner = space; owner; owner = owner->shared) {
		const Range *range = st_ranges_find(owner->definitions, address);
		if (range)
			return &range->named[address != range->origin];
		uint64_t own;
		range = st_ranges_find(owner->mappings, address);
		if (range && translate(space, range, address, &own))
			return st_symbols_site(space->symbols, range->binary, own, address);
	}
	return st_symbols_site(space->symbols, NULL, address, address);
}

G_GNUC_NO_INLINE static void fill_slot(StSpace *space, uint64_t address, StCachedSite *slot)
{
	const StSite *site = look_up(space, address);
	*slot = (StCachedSite){st_space_version(space), address, site,
			       site->named && !site->is_guessed ? site->function : NULL};
}

static inline const StCachedSite *refresh(StSpace *space, uint64_t address, StCachedSite *slot)
{
	if (G_UNLIKELY(slot->address != address || slot->version != st_space_version(space)))
		fill_slot(space, address, slot);
	return slot;
}

const StSite *st_space_resolve(StSpace *space, uint64_t address)
{
	return refresh(space, address, cache_slot(space, address))->site;
}

const StFunction *st_space_named_function(StSpace *space, uint64_t address)
{
	return refresh(space, address, function_slot(space, address))->named_function;
}

bool st_space_locate(StSpace *space, uint64_t address, StPlacement *placement)
{
	const Range *range = st_ranges_find(space->mappings, address);
	if (!range)
		return space->shared && st_space_locate(space->shared, address, placement);

	const StBinary *binary = range->binary;
	bool inside = translate(space, range, address, &placement->address);
	placement->map = (StMap){range->origin, range->end - range->origin, range->offset,
				 binary->path, *binary->build_id ? binary->build_id : NULL};
	placement->image = inside ? binary->image : NULL;
	placement->why = inside ? binary->why : "the file has no code at that offset";
	return true;
}

const uint8_t *st_space_borrow_code(StSpace *space, uint64_t address, size_t *size)
{
	StPlacement placement;
	*size = 0;
	if (!st_space_locate(space, address, &placement) || !placement.image)
		return NULL;
	const uint8_t *code = st_image_borrow_code(placement.image, placement.address, size);
	*size = MIN(*size, placement.map.size - (address - placement.map.address));
	return code;
}
