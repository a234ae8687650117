/*
 * The parameter `merge-names`: functions of one binary that share a short name become one function
 * of that name. This is the last stage, so the engine and selection still tell them apart.
 */
#include "base/slots.h"
#include "select/stage.h"

typedef struct {
	StStage stage;
	GHashTable *merged;  /* A set of StFunction, which it owns. */
	StSlots by_original; /* For each function of the engine, a pointer into that set. */
	GArray *frames;
} Merge;

static guint hash_function(const void *function)
{
	return g_str_hash(((const StFunction *)function)->short_name);
}

static gboolean are_merged(const void *left, const void *right)
{
	const StFunction *a = left, *b = right;
	return g_str_equal(a->short_name, b->short_name) && g_str_equal(a->binary, b->binary) &&
	       g_str_equal(a->category, b->category);
}

/* The merged function keeps the address and source place of the first that was seen. */
static const StFunction *find_merged(Merge *merge, const StFunction *function)
{
	StFunction **merged = st_slots_get(&merge->by_original, function->index);
	if (!*merged)
		*merged = g_hash_table_lookup(merge->merged, function);
	if (!*merged) {
		*merged = g_memdup2(function, sizeof(*function));
		(*merged)->index = g_hash_table_size(merge->merged);
		(*merged)->name = function->short_name;
		(*merged)->mangled = "";
		g_hash_table_add(merge->merged, *merged);
	}
	return *merged;
}

static void put(StConsumer *consumer, const StEvent *event)
{
	Merge *merge = (Merge *)consumer;
	StEvent renamed = *event;
	if (event->function)
		renamed.function = find_merged(merge, event->function);
	if (event->n_frames) {
		StFrame *frames = (StFrame *)g_array_set_size(merge->frames, event->n_frames)->data;
		for (size_t i = 0; i < event->n_frames; i++) {
			frames[i] = event->frames[i];
			frames[i].function = find_merged(merge, frames[i].function);
		}
		renamed.frames = frames;
	}
	st_event_put(merge->stage.next, &renamed);
}

static void merge_free(StStage *stage)
{
	Merge *merge = (Merge *)stage;
	g_hash_table_unref(merge->merged);
	st_slots_clear(&merge->by_original);
	g_array_unref(merge->frames);
	g_free(merge);
}

StStage *st_merge_names_new(StConsumer *next)
{
	Merge *merge = g_new(Merge, 1);
	*merge = (Merge){
		.stage = {{put}, next, .free = merge_free},
		.merged = g_hash_table_new_full(hash_function, are_merged, g_free, NULL),
		.frames = g_array_new(FALSE, FALSE, sizeof(StFrame)),
	};
	st_slots_init(&merge->by_original, sizeof(StFunction *), NULL);
	return &merge->stage;
}
