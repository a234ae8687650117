#include "write/outline.h"

#include <string.h>

typedef struct {
	StLabel meaning;
	char *name;
	uint32_t in_profile;
} Label;

struct StOutline {
	StTree tree; /* Its labels index `labels`, which is in order. */
	GArray *labels;
	int64_t *totals;
	uint32_t *first_child, *next_sibling;
	bool is_cut;
};

static void label_clear(Label *label)
{
	g_free(label->name);
}

static char *label_name(const StLabel *meaning, uint32_t label)
{
	if (meaning->function)
		return g_strdup(meaning->function->name);
	if (meaning->track)
		return st_track_title(meaning->track);
	return g_strdup(label == ST_LABEL_INCOMPLETE ? "[incomplete stack]" : "[deeper]");
}

static int compare_labels(const void *left, const void *right)
{
	const Label *a = left, *b = right;
	int order = strcmp(a->name, b->name);
	if (order)
		return order;
	if (a->meaning.function && b->meaning.function)
		return st_function_compare(a->meaning.function, b->meaning.function);
	return !a->meaning.function - !b->meaning.function;
}

/* Returns the outline's label for each of the profile's. */
static uint32_t *rank_labels(StOutline *outline, const StProfile *profile, StOutlineShape shape)
{
	for (uint32_t i = 0; i < profile->labels->len; i++) {
		const StLabel *meaning = &g_array_index(profile->labels, StLabel, i);
		if (i < ST_FIXED_LABELS || meaning->function || meaning->track) {
			Label label = {*meaning, label_name(meaning, i), i};
			g_array_append_val(outline->labels, label);
			st_namer_introduce(shape.names, meaning->function);
		}
	}
	g_array_sort(outline->labels, compare_labels);

	uint32_t *ranks = g_new0(uint32_t, profile->labels->len);
	const Label *labels = (Label *)outline->labels->data;
	for (uint32_t i = 0, rank = 0; i < outline->labels->len; i++) {
		if (!shape.merges_names || strcmp(labels[i].name, labels[rank].name) != 0)
			rank = i;
		ranks[labels[i].in_profile] = rank;
	}
	return ranks;
}

static void copy_upright(StOutline *outline, const StTree *from, const uint32_t *ranks,
			 uint64_t max_levels)
{
	g_autofree uint32_t *places = g_new0(uint32_t, from->count);
	g_autofree uint32_t *levels = g_new0(uint32_t, from->count);
	for (uint32_t i = 1; i < from->count; i++) {
		const StNode *node = &from->nodes[i];
		uint32_t above = levels[node->parent];
		levels[i] = above + 1;
		places[i] = places[node->parent];
		if (above <= max_levels)
			places[i] = st_tree_child(
				&outline->tree, places[i],
				ranks[above < max_levels ? node->label : ST_LABEL_DEEPER]);
		outline->is_cut |= above >= max_levels;
		st_tree_weigh(&outline->tree, places[i], node->weight, node->is_marked);
		st_tree_count(&outline->tree, places[i], st_tree_count_of(from, i));
	}
}

static void copy_inverted(StOutline *outline, const StProfile *profile, const uint32_t *ranks,
			  uint64_t max_levels)
{
	const StNode *nodes = profile->tree.nodes;
	StTree *tree = &outline->tree;
	/* The node of each one's track, or the root. */
	g_autofree uint32_t *bases = g_new0(uint32_t, profile->tree.count);
	for (uint32_t i = 1; i < profile->tree.count; i++) {
		uint32_t base = bases[i] =
			profile->per_thread && !nodes[i].parent ? i : bases[nodes[i].parent];
		if (!nodes[i].weight)
			continue;

		uint32_t at = base ? st_tree_child(tree, 0, ranks[nodes[base].label]) : 0;
		uint32_t from = i;
		for (uint64_t level = base > 0; from != base && level < max_levels; level++) {
			at = st_tree_child(tree, at, ranks[nodes[from].label]);
			st_tree_weigh(tree, at, 0, nodes[from].is_marked);
			from = nodes[from].parent;
		}
		if (from != base) {
			at = st_tree_child(tree, at, ranks[ST_LABEL_DEEPER]);
			outline->is_cut = true;
		}
		st_tree_weigh(tree, at, nodes[i].weight, false);
	}
}

static uint32_t *no_nodes(size_t count)
{
	return memset(g_new(uint32_t, count), 0xff, count * sizeof(uint32_t));
}

/* Sorts by putting nodes on a list for each label, then moving them to their parents' lists. */
static void link_children(StOutline *outline)
{
	const StTree *tree = &outline->tree;
	outline->totals = g_new0(int64_t, tree->count);
	outline->first_child = no_nodes(tree->count);
	uint32_t *next = outline->next_sibling = no_nodes(tree->count);
	g_autofree uint32_t *with_label = no_nodes(outline->labels->len);

	for (uint32_t i = tree->count; i-- > 1;) {
		const StNode *node = &tree->nodes[i];
		int64_t total = outline->totals[i] = st_sum(outline->totals[i], node->weight);
		outline->totals[node->parent] = st_sum(outline->totals[node->parent], total);
		if (total || tree->counts) {
			next[i] = with_label[node->label];
			with_label[node->label] = i;
		}
	}
	for (uint32_t label = outline->labels->len; label-- > 0;)
		for (uint32_t i; (i = with_label[label]) != ST_NO_NODE;) {
			uint32_t *siblings = &outline->first_child[tree->nodes[i].parent];
			with_label[label] = next[i];
			next[i] = *siblings;
			*siblings = i;
		}
}

StOutline *st_outline_new(const StProfile *profile, StOutlineShape shape)
{
	StOutline *outline = g_new0(StOutline, 1);
	st_tree_init(&outline->tree, profile->tree.counts);
	outline->labels = g_array_new(FALSE, FALSE, sizeof(Label));
	g_array_set_clear_func(outline->labels, (GDestroyNotify)label_clear);

	g_autofree uint32_t *ranks = rank_labels(outline, profile, shape);
	uint64_t max_levels = shape.max_levels ? shape.max_levels : UINT64_MAX;
	if (shape.inverted)
		copy_inverted(outline, profile, ranks, max_levels);
	else
		copy_upright(outline, &profile->tree, ranks, max_levels);
	link_children(outline);
	return outline;
}

void st_outline_free(StOutline *outline)
{
	st_tree_clear(&outline->tree);
	g_array_unref(outline->labels);
	g_free(outline->totals);
	g_free(outline->first_child);
	g_free(outline->next_sibling);
	g_free(outline);
}

int64_t st_outline_total(const StOutline *outline)
{
	return outline->totals[0];
}

bool st_outline_is_cut(const StOutline *outline)
{
	return outline->is_cut;
}

void st_outline_walk(const StOutline *outline, StOutlineVisit *visit, void *data)
{
	const StNode *nodes = outline->tree.nodes;
	const Label *labels = (Label *)outline->labels->data;
	StOutlineFrame frame = {0};
	for (uint32_t at = outline->first_child[0]; at != ST_NO_NODE;) {
		const StNode *node = &nodes[at];
		const Label *label = &labels[node->label];
		frame.name = label->name;
		frame.function = label->meaning.function;
		frame.parent =
			node->parent ? labels[nodes[node->parent].label].meaning.function : NULL;
		frame.track = frame.depth ? frame.track : label->meaning.track;
		frame.label = node->label;
		frame.has_untimed = node->is_marked;
		frame.self = node->weight;
		frame.count = st_tree_count_of(&outline->tree, at);
		frame.total = outline->totals[at];
		visit(data, &frame);

		if (outline->first_child[at] != ST_NO_NODE) {
			at = outline->first_child[at];
			frame.depth++;
			continue;
		}
		/* A frame's own weight lies after its children. */
		frame.offset = st_sum(frame.offset, node->weight);
		for (; frame.depth && outline->next_sibling[at] == ST_NO_NODE; frame.depth--) {
			at = nodes[at].parent;
			frame.offset = st_sum(frame.offset, nodes[at].weight);
		}
		at = outline->next_sibling[at];
	}
}
