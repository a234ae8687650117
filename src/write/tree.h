/* A tree of labelled nodes with weights. Nothing here recurses, so it may be of any depth. */
#pragma once

#include <glib.h>
#include <stdbool.h>
#include <stdint.h>

#define ST_NO_NODE UINT32_MAX

/* Sums stop at INT64_MAX, which only a corrupt trace reaches. Neither term may be negative. */
static inline int64_t st_sum(int64_t a, int64_t b)
{
	return MIN((uint64_t)a + (uint64_t)b, (uint64_t)INT64_MAX);
}

/* `weight` times `factor`, rounded. Like a sum, it stops at INT64_MAX. */
static inline int64_t st_scale(int64_t weight, double factor)
{
	long double product = (long double)weight * factor + 0.5L;
	return product < (long double)INT64_MAX ? (int64_t)product : INT64_MAX;
}

typedef struct {
	uint32_t parent;
	uint32_t label : 31;
	uint32_t is_marked : 1;
	int64_t weight;
} StNode;

/* Nodes are known by their place in `nodes`: after their parent, unless st_tree_enclose() ran. */
typedef struct {
	StNode *nodes;
	uint32_t *slots; /* Open addressing on parent and label. */
	uint32_t count, mask, root;
	int64_t *counts; /* NULL, or a second figure for each node: its calls or samples. */
} StTree;

void st_tree_init(StTree *tree, bool has_counts);
void st_tree_clear(StTree *tree);

/* The slot of that child, or the one with ST_NO_NODE where it belongs. */
static inline uint32_t *st_tree_slot(const StTree *tree, uint32_t parent, uint32_t label)
{
	uint32_t at = ((uint64_t)parent << 24 ^ label) * UINT64_C(0x9e3779b97f4a7c15) >> 32;
	for (;; at++) {
		uint32_t *slot = &tree->slots[at & tree->mask];
		if (*slot == ST_NO_NODE ||
		    (tree->nodes[*slot].parent == parent && tree->nodes[*slot].label == label))
			return slot;
	}
}

/* Finds or adds the child, which may move `nodes`. */
uint32_t st_tree_child(StTree *tree, uint32_t parent, uint32_t label);
/* Gives the root a label and a new root above it. Returns the old root. */
uint32_t st_tree_enclose(StTree *tree, uint32_t label);
/* Adds the weights, marks and counts of `branch` to `tree`, whose node `at` stands for its root. */
void st_tree_graft(StTree *tree, uint32_t at, const StTree *branch);

static inline void st_tree_weigh(StTree *tree, uint32_t at, int64_t weight, bool is_marked)
{
	StNode *node = &tree->nodes[at];
	node->weight = st_sum(node->weight, weight);
	if (G_UNLIKELY(is_marked))
		node->is_marked = true;
}

static inline void st_tree_count(StTree *tree, uint32_t at, int64_t count)
{
	if (tree->counts)
		tree->counts[at] = st_sum(tree->counts[at], count);
}

static inline int64_t st_tree_count_of(const StTree *tree, uint32_t at)
{
	return tree->counts ? tree->counts[at] : 0;
}
