#include "write/rollup.h"

#include <stdlib.h>

#include "base/arena.h"
#include "base/text.h"
#include "write/names.h"
#include "write/outline.h"

const char *const st_rollup_order_names[ST_ROLLUP_ORDERS] = {"total", "self", "calls", "name"};

/* One distinct stack. A node's descendants follow it directly, and end before node `end`. */
typedef struct {
	uint32_t parent, end;
	uint32_t name;
	bool has_untimed;
	int64_t count, total, self;
} Node;

struct StRollup {
	Node *nodes; /* The first is the root. */
	uint32_t n_nodes;
	GArray *names; /* Of StRollupName, in order and with holes. */
};

/*
 * A row's members are the nodes that it adds up. No node is in two rows that still lack their
 * children, so the lists can be threaded through one array.
 */
typedef struct {
	uint32_t next;
	/* Going up: the caller that the member has reached, and the weight that it brings. */
	uint32_t at;
	int64_t weight;
} Member;

/* The work on one name, while the children of a row are being found. */
typedef struct {
	StRollupRow *row;
	uint32_t covered_end; /* In a flat view: earlier nodes are already in the row's total. */
	bool is_start;	      /* The view's first level of functions may hold it. */
} Group;

struct StRollupView {
	const StRollup *rollup;
	StRollupDirection direction;
	Member *members; /* By node. */
	Group *groups;	 /* By name. */
	GPtrArray *found;
	StArena rows;
	StRollupRow root;
};

static StRollupName *name_at(const StRollup *rollup, uint32_t index)
{
	return &g_array_index(rollup->names, StRollupName, index);
}

typedef struct {
	StRollup *rollup;
	StNamer *names;
	uint32_t depth; /* Of the last node; the root has 0. */
} Builder;

static void add_node(void *data, const StOutlineFrame *frame)
{
	Builder *builder = data;
	StRollup *rollup = builder->rollup;
	uint32_t parent = rollup->n_nodes - 1;
	for (; builder->depth > frame->depth; builder->depth--)
		parent = rollup->nodes[parent].parent;
	builder->depth++;
	rollup->nodes[rollup->n_nodes++] =
		(Node){parent,	     0,		 frame->label, frame->has_untimed, frame->count,
		       frame->total, frame->self};

	if (frame->label >= rollup->names->len)
		g_array_set_size(rollup->names, frame->label + 1);
	StRollupName *name = name_at(rollup, frame->label);
	if (!name->text)
		*name = (StRollupName){frame->function, frame->depth ? NULL : frame->track,
				       st_text_printable(frame->function
								 ? st_function_name(frame->function,
										    builder->names)
								 : frame->name)};
}

static void tell_twins_apart(StRollup *rollup)
{
	g_autoptr(GHashTable) firsts = g_hash_table_new(g_str_hash, g_str_equal);
	g_autoptr(GHashTable) twins = g_hash_table_new(NULL, NULL);
	for (uint32_t i = 0; i < rollup->names->len; i++) {
		StRollupName *name = name_at(rollup, i);
		StRollupName *first =
			name->function ? g_hash_table_lookup(firsts, name->text) : NULL;
		if (first) {
			g_hash_table_add(twins, first);
			g_hash_table_add(twins, name);
		} else if (name->function) {
			g_hash_table_insert(firsts, name->text, name);
		}
	}

	GHashTableIter iterator;
	g_hash_table_iter_init(&iterator, twins);
	for (StRollupName *name; g_hash_table_iter_next(&iterator, (void **)&name, NULL);) {
		GString *text = g_string_new(name->text);
		st_names_append_place(text, name->function);
		g_free(name->text);
		name->text = g_string_free(text, FALSE);
	}
}

static void name_clear(StRollupName *name)
{
	g_free(name->text);
}

StRollup *st_rollup_new(const StProfile *profile, StNamer *names)
{
	g_assert(profile->tree.counts);
	g_autoptr(StOutline) outline = st_outline_new(profile, (StOutlineShape){.names = names});
	StRollup *rollup = g_new(StRollup, 1);
	*rollup = (StRollup){g_new(Node, profile->tree.count), 1,
			     g_array_new(FALSE, TRUE, sizeof(StRollupName))};
	g_array_set_clear_func(rollup->names, (GDestroyNotify)name_clear);
	rollup->nodes[0] = (Node){.end = 1, .total = st_outline_total(outline)};
	st_outline_walk(outline, add_node, &(Builder){rollup, names});

	for (uint32_t i = rollup->n_nodes; i-- > 1;) {
		Node *node = &rollup->nodes[i], *parent = &rollup->nodes[node->parent];
		node->end = MAX(node->end, i + 1);
		parent->end = MAX(parent->end, node->end);
	}
	tell_twins_apart(rollup);
	return rollup;
}

void st_rollup_free(StRollup *rollup)
{
	g_free(rollup->nodes);
	g_array_unref(rollup->names);
	g_free(rollup);
}

/* Whether the node is a frame of a stack, and neither the root nor a thread. */
static bool is_frame(const StRollup *rollup, uint32_t node)
{
	return node && !name_at(rollup, rollup->nodes[node].name)->track;
}

/* Adds `member` to the child for `name`. */
static StRollupRow *join(StRollupView *view, uint32_t name, uint32_t member)
{
	Group *group = &view->groups[name];
	if (!group->row) {
		group->row = st_arena_take(&view->rows, sizeof(StRollupRow));
		*group->row =
			(StRollupRow){name_at(view->rollup, name), .first_member = ST_NO_NODE};
		g_ptr_array_add(view->found, group->row);
	}
	StRollupRow *row = group->row;
	view->members[member].next = row->first_member;
	row->first_member = member;

	const Node *node = &view->rollup->nodes[member];
	row->count = st_sum(row->count, node->count);
	row->self = st_sum(row->self, node->self);
	row->has_untimed |= node->has_untimed;
	return row;
}

static void join_callee(StRollupView *view, uint32_t member)
{
	const Node *node = &view->rollup->nodes[member];
	StRollupRow *row = join(view, node->name, member);
	row->total = st_sum(row->total, node->total);
	row->has_children |= node->end > member + 1;
}

static void join_caller(StRollupView *view, uint32_t member, uint32_t at)
{
	const Node *caller = &view->rollup->nodes[at];
	StRollupRow *row = join(view, caller->name, member);
	view->members[member].at = at;
	row->total = st_sum(row->total, view->members[member].weight);
	row->has_children |= is_frame(view->rollup, caller->parent);
}

static void join_flat(StRollupView *view, uint32_t member)
{
	const Node *node = &view->rollup->nodes[member];
	StRollupRow *row = join(view, node->name, member);
	Group *group = &view->groups[node->name];
	if (member >= group->covered_end) {
		row->total = st_sum(row->total, node->total);
		group->covered_end = node->end;
	}
}

/* Makes the rows that were found the children of `parent`. */
static void adopt(StRollupView *view, StRollupRow *parent, GPtrArray *rows)
{
	for (size_t i = 0; i < rows->len; i++) {
		StRollupRow *row = rows->pdata[i];
		row->parent = parent;
		row->depth = parent->depth + 1;
		view->groups[row->name - name_at(view->rollup, 0)].row = NULL;
	}
	parent->children = st_arena_copy(&view->rows, rows->pdata, rows->len * sizeof(void *));
	parent->n_children = rows->len;
	parent->has_children = rows->len > 0;
	g_ptr_array_set_size(rows, 0);
}

static bool is_start(const StRollupView *view, uint32_t node)
{
	return view->groups[view->rollup->nodes[node].name].is_start;
}

/* Each stack's weight goes to its innermost function in focus, so that recursion counts once. */
static void start_callers(StRollupView *view, uint32_t top)
{
	const Node *nodes = view->rollup->nodes;
	Member *members = view->members;
	members[top] = (Member){.at = top};
	for (uint32_t i = top + 1; i < nodes[top].end; i++) {
		members[i] = (Member){.at = is_start(view, i) ? i : members[nodes[i].parent].at};
		Member *owner = &members[members[i].at];
		owner->weight = st_sum(owner->weight, nodes[i].self);
	}
	for (uint32_t i = top + 1; i < nodes[top].end; i++)
		if (is_start(view, i) && (members[i].weight || nodes[i].count))
			join_caller(view, i, i);
}

/* Finds the first level of functions, among the descendants of node `top`. */
static void start(StRollupView *view, StRollupRow *row, uint32_t top)
{
	const Node *nodes = view->rollup->nodes;
	switch (view->direction) {
	case ST_ROLLUP_CALLEES:
		for (uint32_t i = top + 1; i < nodes[top].end;) {
			bool joins = is_start(view, i);
			if (joins)
				join_callee(view, i);
			i = joins ? nodes[i].end : i + 1;
		}
		break;
	case ST_ROLLUP_CALLERS:
		start_callers(view, top);
		break;
	case ST_ROLLUP_FLAT:
		for (uint32_t i = top + 1; i < nodes[top].end; i++)
			if (is_start(view, i))
				join_flat(view, i);
		break;
	}
	row->total = nodes[top].total;
	adopt(view, row, view->found);
}

static void start_threads(StRollupView *view)
{
	const StRollup *rollup = view->rollup;
	g_autoptr(GPtrArray) threads = g_ptr_array_new();
	for (uint32_t i = 1; i < rollup->n_nodes; i = rollup->nodes[i].end) {
		StRollupRow *row = st_arena_take(&view->rows, sizeof(StRollupRow));
		*row = (StRollupRow){name_at(rollup, rollup->nodes[i].name), .depth = 1};
		start(view, row, i);
		row->total = 0;
		for (size_t k = 0; k < row->n_children; k++)
			row->total = st_sum(row->total, row->children[k]->total);
		if (row->has_children)
			g_ptr_array_add(threads, row);
	}
	view->root.total = rollup->nodes[0].total;
	adopt(view, &view->root, threads);
}

static bool is_in_focus(const StRollupName *name, const StRollupShape *shape)
{
	if (shape->function)
		return name->function == shape->function;
	if (shape->focus && *shape->focus)
		return name->function && st_function_matches(name->function, shape->focus);
	return name->function || (!name->track && shape->direction == ST_ROLLUP_CALLEES);
}

StRollupView *st_rollup_view_new(const StRollup *rollup, StRollupShape shape)
{
	StRollupView *view = g_new(StRollupView, 1);
	*view = (StRollupView){rollup, shape.direction, g_new(Member, rollup->n_nodes),
			       g_new0(Group, rollup->names->len), g_ptr_array_new()};
	for (uint32_t i = 0; i < rollup->names->len; i++)
		view->groups[i].is_start = is_in_focus(name_at(rollup, i), &shape);

	if (shape.per_thread)
		start_threads(view);
	else if (!shape.track)
		start(view, &view->root, 0);
	for (uint32_t i = 1; shape.track && i < rollup->n_nodes; i = rollup->nodes[i].end)
		if (name_at(rollup, rollup->nodes[i].name)->track == shape.track)
			start(view, &view->root, i);
	return view;
}

void st_rollup_view_free(StRollupView *view)
{
	g_free(view->members);
	g_free(view->groups);
	g_ptr_array_unref(view->found);
	st_arena_clear(&view->rows);
	g_free(view);
}

StRollupRow *st_rollup_borrow_root(StRollupView *view)
{
	return &view->root;
}

static void find_children(StRollupView *view, StRollupRow *row)
{
	const Node *nodes = view->rollup->nodes;
	for (uint32_t member = row->first_member, next; member != ST_NO_NODE; member = next) {
		next = view->members[member].next;
		if (view->direction == ST_ROLLUP_CALLEES) {
			for (uint32_t i = member + 1; i < nodes[member].end; i = nodes[i].end)
				join_callee(view, i);
		} else {
			uint32_t caller = nodes[view->members[member].at].parent;
			if (is_frame(view->rollup, caller))
				join_caller(view, member, caller);
		}
	}
	adopt(view, row, view->found);
}

static int64_t figure_of(const StRollupRow *row, StRollupOrder order)
{
	switch (order) {
	case ST_BY_TOTAL:
		return row->total;
	case ST_BY_SELF:
		return row->self;
	case ST_BY_CALLS:
		return row->count;
	case ST_BY_NAME:
		break;
	}
	return 0;
}

static int compare_rows(const void *left, const void *right, void *order)
{
	const StRollupRow *a = *(StRollupRow *const *)left, *b = *(StRollupRow *const *)right;
	int64_t a_figure = figure_of(a, *(StRollupOrder *)order);
	int64_t b_figure = figure_of(b, *(StRollupOrder *)order);
	if (a_figure != b_figure)
		return a_figure > b_figure ? -1 : 1;
	int by_text = strcmp(a->name->text, b->name->text);
	return by_text ? by_text : (a->name > b->name) - (a->name < b->name);
}

void st_rollup_list(StRollupView *view, StRollupRow *row, StRollupOrder order)
{
	if (row->has_children && !row->children)
		find_children(view, row);
	if (row->n_children > 1)
		qsort_r(row->children, row->n_children, sizeof(*row->children), compare_rows,
			&order);
	for (uint32_t i = 0; i < row->n_children; i++)
		row->children[i]->place = i;
}
