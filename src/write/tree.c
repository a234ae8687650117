#include "write/tree.h"

#include <string.h>

static size_t capacity(const StTree *tree)
{
	return ((size_t)tree->mask + 1) / 4 * 3;
}

static void resize(StTree *tree, size_t n_slots)
{
	tree->mask = n_slots - 1;
	g_free(tree->slots);
	tree->nodes = g_renew(StNode, tree->nodes, capacity(tree));
	if (tree->counts)
		tree->counts = g_renew(int64_t, tree->counts, capacity(tree));
	tree->slots = memset(g_new(uint32_t, n_slots), 0xff, n_slots * sizeof(uint32_t));
	for (uint32_t i = 0; i < tree->count; i++)
		if (i != tree->root)
			*st_tree_slot(tree, tree->nodes[i].parent, tree->nodes[i].label) = i;
}

static uint32_t append(StTree *tree, uint32_t parent, uint32_t label)
{
	if (tree->count == capacity(tree))
		resize(tree, 2 * ((size_t)tree->mask + 1));
	tree->nodes[tree->count] = (StNode){parent, label};
	if (tree->counts)
		tree->counts[tree->count] = 0;
	return tree->count++;
}

void st_tree_init(StTree *tree, bool has_counts)
{
	*tree = (StTree){.counts = has_counts ? g_new(int64_t, 1) : NULL};
	resize(tree, 8);
	tree->root = append(tree, ST_NO_NODE, 0);
}

void st_tree_clear(StTree *tree)
{
	g_free(tree->nodes);
	g_free(tree->slots);
	g_free(tree->counts);
	*tree = (StTree){0};
}

uint32_t st_tree_child(StTree *tree, uint32_t parent, uint32_t label)
{
	uint32_t child = *st_tree_slot(tree, parent, label);
	if (child == ST_NO_NODE) {
		child = append(tree, parent, label);
		*st_tree_slot(tree, parent, label) = child;
	}
	return child;
}

uint32_t st_tree_enclose(StTree *tree, uint32_t label)
{
	uint32_t old_root = tree->root;
	tree->root = append(tree, ST_NO_NODE, 0);
	tree->nodes[old_root].parent = tree->root;
	tree->nodes[old_root].label = label;
	*st_tree_slot(tree, tree->root, label) = old_root;
	return old_root;
}

static void graft_node(StTree *tree, const StTree *branch, uint32_t from, uint32_t *places)
{
	const StNode *node = &branch->nodes[from];
	places[from] = st_tree_child(tree, places[node->parent], node->label);
	st_tree_weigh(tree, places[from], node->weight, node->is_marked);
	st_tree_count(tree, places[from], st_tree_count_of(branch, from));
}

void st_tree_graft(StTree *tree, uint32_t at, const StTree *branch)
{
	g_autofree uint32_t *places = g_new0(uint32_t, branch->count);
	places[branch->root] = at;
	/* Parents go first. Former roots come before theirs, which are roots too. */
	for (uint32_t i = branch->root; i-- > 0;)
		if (branch->nodes[i].parent > i)
			graft_node(tree, branch, i, places);
	for (uint32_t i = 0; i < branch->count; i++)
		if (branch->nodes[i].parent < i)
			graft_node(tree, branch, i, places);
}
