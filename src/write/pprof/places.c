#include "write/pprof/places.h"

#include "base/arena.h"

#define CACHE_BITS 14

struct StPlaces {
	uint32_t first_index;
	GHashTable *by_frame;
	StArena memory;
	const StPprofPlace *cache[1 << CACHE_BITS]; /* It spares most calls the table. */
};

static unsigned hash_frame(const void *data)
{
	const StFrame *frame = data;
	return (frame->function->index * 0x10001 + frame->line) * 0x9e3779b1;
}

/* The symbols keep one copy of each file's name. */
static int are_equal(const void *left, const void *right)
{
	const StFrame *a = left, *b = right;
	return a->function == b->function && a->line == b->line && a->file == b->file &&
	       a->inlined == b->inlined;
}

StPlaces *st_places_new(uint32_t first_index)
{
	StPlaces *places = g_new0(StPlaces, 1);
	places->first_index = first_index;
	places->by_frame = g_hash_table_new(hash_frame, are_equal);
	return places;
}

void st_places_free(StPlaces *places)
{
	g_hash_table_unref(places->by_frame);
	st_arena_clear(&places->memory);
	g_free(places);
}

static const StPprofPlace *find_or_add(StPlaces *places, const StFrame *frame)
{
	StPprofPlace *place = g_hash_table_lookup(places->by_frame, frame);
	if (!place) {
		place = st_arena_take(&places->memory, sizeof(StPprofPlace));
		*place = (StPprofPlace){*frame->function, *frame};
		place->stand_in.index = places->first_index + g_hash_table_size(places->by_frame);
		g_hash_table_insert(places->by_frame, &place->frame, place);
	}
	return place;
}

const StPprofPlace *st_places_intern(StPlaces *places, StFrame frame)
{
	if (!frame.line)
		frame.file = NULL;
	const StPprofPlace **cached = &places->cache[hash_frame(&frame) >> (32 - CACHE_BITS)];
	if (G_UNLIKELY(!*cached || !are_equal(&(*cached)->frame, &frame)))
		*cached = find_or_add(places, &frame);
	return *cached;
}

StFrame st_places_frame_of(const StPlaces *places, const StFunction *function)
{
	if (function->index < places->first_index)
		return (StFrame){function};
	return ((const StPprofPlace *)function)->frame;
}
