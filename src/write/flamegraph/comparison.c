#include "write/flamegraph/comparison.h"

#include "base/slots.h"
#include "write/flamegraph/formats.h"

/* A frame of the baseline. Its place in `earlier` is its node in `tree`. */
typedef struct {
	StOutlineFrame frame;
	bool is_in_both;
	int64_t gone; /* The weight of the gone stacks that go through it, not yet scaled. */
} Earlier;

struct StComparison {
	const StOutline *now;
	StScale scale;
	StTree tree;	 /* The baseline's stacks. A label is the number of a name. */
	GArray *earlier; /* Of Earlier. */
	GArray *pairs;	 /* For each frame of `now` in turn, its node in `tree`, or ST_NO_NODE. */
};

/* The state of the walks that build a comparison. */
typedef struct {
	StComparison *comparison;
	GHashTable *numbers; /* Of names. */
	StSlots by_label;    /* The same numbers, for the labels of the outline being walked. */
	GArray *path;	     /* The node at each depth, from the root on. */
} Pairing;

static Earlier *earlier_at(const StComparison *comparison, uint32_t node)
{
	return &g_array_index(comparison->earlier, Earlier, node);
}

/* Names are compared as folded stacks spell them, since either run may have been read from such. */
static uint32_t number_name(Pairing *pairing, const StOutlineFrame *frame)
{
	uint32_t *number = st_slots_get(&pairing->by_label, frame->label);
	if (!*number) {
		char *name = g_strstrip(st_folded_name(frame->name));
		*number = GPOINTER_TO_UINT(g_hash_table_lookup(pairing->numbers, name));
		if (!*number)
			*number = g_hash_table_size(pairing->numbers) + 1;
		g_hash_table_insert(pairing->numbers, name, GUINT_TO_POINTER(*number));
	}
	return *number;
}

/* Returns the node of the frame's caller, which the frame's own must then follow in `path`. */
static uint32_t return_to_caller(Pairing *pairing, const StOutlineFrame *frame)
{
	g_array_set_size(pairing->path, frame->depth + 1);
	return g_array_index(pairing->path, uint32_t, frame->depth);
}

static void add_earlier(void *data, const StOutlineFrame *frame)
{
	Pairing *pairing = data;
	StComparison *comparison = pairing->comparison;
	uint32_t node = st_tree_child(&comparison->tree, return_to_caller(pairing, frame),
				      number_name(pairing, frame));
	g_array_append_val(pairing->path, node);
	if (node == comparison->earlier->len) {
		Earlier earlier = {*frame};
		g_array_append_val(comparison->earlier, earlier);
		return;
	}
	/* Two names fold to the same text. */
	StOutlineFrame *twin = &earlier_at(comparison, node)->frame;
	twin->total = st_sum(twin->total, frame->total);
	twin->self = st_sum(twin->self, frame->self);
}

static void pair_frame(void *data, const StOutlineFrame *frame)
{
	Pairing *pairing = data;
	StComparison *comparison = pairing->comparison;
	uint32_t node = return_to_caller(pairing, frame);
	if (node != ST_NO_NODE)
		node = *st_tree_slot(&comparison->tree, node, number_name(pairing, frame));
	if (node != ST_NO_NODE)
		earlier_at(comparison, node)->is_in_both = true;
	g_array_append_val(pairing->path, node);
	g_array_append_val(comparison->pairs, node);
}

static void walk_for_pairing(Pairing *pairing, const StOutline *outline, StOutlineVisit *visit)
{
	st_slots_init(&pairing->by_label, sizeof(uint32_t), NULL);
	st_outline_walk(outline, visit, pairing);
	st_slots_clear(&pairing->by_label);
}

/* A node comes after its parent, so going backwards adds up whole subtrees. */
static void weigh_gone_stacks(StComparison *comparison)
{
	for (uint32_t node = comparison->earlier->len; node-- > 1;) {
		Earlier *earlier = earlier_at(comparison, node);
		if (!earlier->is_in_both)
			earlier->gone = earlier->frame.total;
		Earlier *caller = earlier_at(comparison, comparison->tree.nodes[node].parent);
		caller->gone = st_sum(caller->gone, earlier->gone);
	}
}

StComparison *st_comparison_new(const StOutline *now, const StOutline *before, StScale scale)
{
	StComparison *comparison = g_new(StComparison, 1);
	*comparison =
		(StComparison){now, scale, .earlier = g_array_new(FALSE, FALSE, sizeof(Earlier)),
			       .pairs = g_array_new(FALSE, FALSE, sizeof(uint32_t))};
	st_tree_init(&comparison->tree, false);
	Earlier root = {.frame.total = st_outline_total(before)};
	g_array_append_val(comparison->earlier, root);

	g_autoptr(GHashTable) numbers =
		g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
	g_autoptr(GArray) path = g_array_new(FALSE, TRUE, sizeof(uint32_t));
	Pairing pairing = {comparison, numbers, .path = path};
	walk_for_pairing(&pairing, before, add_earlier);
	walk_for_pairing(&pairing, now, pair_frame);
	weigh_gone_stacks(comparison);
	return comparison;
}

void st_comparison_free(StComparison *comparison)
{
	st_tree_clear(&comparison->tree);
	g_array_unref(comparison->earlier);
	g_array_unref(comparison->pairs);
	g_free(comparison);
}

StScale st_comparison_scale(const StComparison *comparison)
{
	return comparison->scale;
}

/*
 * A count of n samples varies by about the square root of n. Where nothing has changed, the
 * difference stays within twice the combined variation about 19 times in 20.
 */
static bool may_be_chance(StScale scale, double before, double now)
{
	double variance = now + before * scale.scale;
	bool is_change = ABS(now - before) >= ST_LEAST_CHANGE * before;
	return scale.is_sampled && is_change && (now - before) * (now - before) < 4 * variance;
}

static StChange describe(const StComparison *comparison, StChangeKind kind, uint32_t node,
			 int64_t now)
{
	StChange change = {kind};
	if (node != ST_NO_NODE) {
		const StOutlineFrame *before = &earlier_at(comparison, node)->frame;
		change.before = (double)before->total * comparison->scale.scale;
		change.self_before = (double)before->self * comparison->scale.scale;
	}
	change.may_be_chance = kind != ST_CHANGE_CALLER_OF_GONE &&
			       may_be_chance(comparison->scale, change.before, (double)now);
	return change;
}

StChange st_comparison_whole(const StComparison *comparison)
{
	return describe(comparison, ST_CHANGE_IN_BOTH, 0, st_outline_total(comparison->now));
}

static int64_t scaled(const StComparison *comparison, int64_t weight)
{
	return st_scale(weight, comparison->scale.scale);
}

int64_t st_comparison_gone(const StComparison *comparison)
{
	return scaled(comparison, earlier_at(comparison, 0)->gone);
}

typedef struct {
	const StComparison *comparison;
	StChangeVisit *visit;
	void *data;
	size_t n_frames;
} Walk;

static void visit_present(void *data, const StOutlineFrame *frame)
{
	Walk *walk = data;
	uint32_t node = g_array_index(walk->comparison->pairs, uint32_t, walk->n_frames++);
	StChangeKind kind = node == ST_NO_NODE ? ST_CHANGE_NEW : ST_CHANGE_IN_BOTH;
	StChange change = describe(walk->comparison, kind, node, frame->total);
	walk->visit(walk->data, frame, &change);
}

/* Both edges of a frame are scaled, and not its width, so that rounding keeps it on its caller. */
static void walk_gone(const StComparison *comparison, StChangeVisit *visit, void *data)
{
	/* For each node, where its next child begins. */
	g_autofree int64_t *next = g_new0(int64_t, comparison->earlier->len);
	for (uint32_t node = 1; node < comparison->earlier->len; node++) {
		const Earlier *earlier = earlier_at(comparison, node);
		int64_t *place = &next[comparison->tree.nodes[node].parent];
		int64_t left = scaled(comparison, next[node] = *place);
		*place = st_sum(*place, earlier->gone);

		StOutlineFrame frame = earlier->frame;
		frame.offset = st_sum(st_outline_total(comparison->now), left);
		frame.total = scaled(comparison, *place) - left;
		frame.self =
			earlier->is_in_both ? 0 : MIN(scaled(comparison, frame.self), frame.total);
		StChangeKind kind = earlier->is_in_both ? ST_CHANGE_CALLER_OF_GONE : ST_CHANGE_GONE;
		StChange change = describe(comparison, kind, node, 0);
		if (frame.total)
			visit(data, &frame, &change);
	}
}

void st_comparison_walk(const StComparison *comparison, StChangeVisit *visit, void *data)
{
	st_outline_walk(comparison->now, visit_present, &(Walk){comparison, visit, data});
	walk_gone(comparison, visit, data);
}
