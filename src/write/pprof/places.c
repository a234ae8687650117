#include "write/pprof/places.h"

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

StPlaces *st_places_new(void)
{
	StPlaces *places = g_new0(StPlaces, 1);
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
		place->stand_in.index = places->first_index + places->count++;
		/* A function's bare frame then sorts first, whether or not it stands for itself. */
		place->stand_in.line += frame->line + frame->inlined;
		g_hash_table_insert(places->by_frame, &place->frame, place);
	}
	return place;
}

const StPprofPlace *st_places_intern(StPlaces *places, StFrame frame)
{
	if (!frame.line)
		frame.file = NULL;
	const StPprofPlace **cached =
		&places->cache[hash_frame(&frame) >> (32 - ST_PLACES_CACHE_BITS)];
	if (G_UNLIKELY(!*cached || !are_equal(&(*cached)->frame, &frame)))
		*cached = find_or_add(places, &frame);
	return *cached;
}
