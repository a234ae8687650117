/* The pages that show the rows of a rollup: the trees, the table, and callers with callees. */
#include "write/browse/page.h"

/* A tree starts with the rows open that have this share, down to this depth. */
#define OPEN_SHARE 0.05
#define OPEN_DEPTH 64
/* Unfolding a whole tree stops after this long, and the rest stays folded. */
#define UNFOLD_US 40000

typedef struct {
	StRollupView *view;
	StRollupDirection direction;
	const char *title; /* If there is one, the root is a row too. */
} Section;

typedef struct {
	StPage page;
	Section sections[2];
	size_t n_sections;
	StRollupOrder order;
} Figures;

/* A row's id is its address, plus the number of its section. */
static StRollupRow *row_of(StRowId id)
{
	return (StRollupRow *)(uintptr_t)(id & ~(StRowId)1);
}

static StRowId id_of(const StRollupRow *row, size_t section)
{
	return (uintptr_t)row + section;
}

static StRollupRow *root_of(const Figures *figures, size_t section)
{
	return st_rollup_borrow_root(figures->sections[section].view);
}

static void list(Figures *figures, size_t section, StRollupRow *row)
{
	st_rollup_list(figures->sections[section].view, row, figures->order);
}

/* A search goes into folded rows, but not up an inverted tree, which would be huge. */
static bool goes_into(Figures *figures, size_t section, StRollupRow *row, bool is_search)
{
	bool is_downward = figures->sections[section].direction == ST_ROLLUP_CALLEES;
	if (!row->is_open && is_search && is_downward && row->has_children)
		list(figures, section, row);
	return row->n_children && (row->is_open || (is_search && is_downward));
}

static StRowId last_under(Figures *figures, size_t section, StRollupRow *row, bool is_search)
{
	while (goes_into(figures, section, row, is_search))
		row = row->children[row->n_children - 1];
	return id_of(row, section);
}

static StRowId next_of(Figures *figures, StRowId id, bool is_search)
{
	if (id == ST_NO_ROW)
		return id_of(root_of(figures, 0), 0);
	size_t section = id & 1;
	StRollupRow *row = row_of(id);
	if (goes_into(figures, section, row, is_search))
		return id_of(row->children[0], section);
	for (; row->parent; row = row->parent)
		if (row->place + 1 < row->parent->n_children)
			return id_of(row->parent->children[row->place + 1], section);
	return ++section < figures->n_sections ? id_of(root_of(figures, section), section)
					       : ST_NO_ROW;
}

static StRowId previous_of(Figures *figures, StRowId id, bool is_search)
{
	size_t section = id == ST_NO_ROW ? figures->n_sections : id & 1;
	StRollupRow *row = id == ST_NO_ROW ? NULL : row_of(id);
	if (row && row->place)
		return last_under(figures, section, row->parent->children[row->place - 1],
				  is_search);
	if (row && row->parent)
		return id_of(row->parent, section);
	return section-- ? last_under(figures, section, root_of(figures, section), is_search)
			 : ST_NO_ROW;
}

static bool is_hidden_root(const Figures *figures, StRowId id)
{
	return id != ST_NO_ROW && !row_of(id)->parent && !figures->sections[id & 1].title;
}

static StRowId move(Figures *figures, StRowId id, bool is_forward, bool is_search)
{
	do
		id = is_forward ? next_of(figures, id, is_search)
				: previous_of(figures, id, is_search);
	while (is_hidden_root(figures, id));
	return id;
}

static StRowId step(StPage *page, StRowId id, bool is_forward)
{
	return move((Figures *)page, id, is_forward, false);
}

static bool search(StPage *page, StRowId *id, bool is_forward, StQuery *query)
{
	*id = move((Figures *)page, *id, is_forward, true);
	StRollupRow *row = *id == ST_NO_ROW ? NULL : row_of(*id);
	const StRollupName *name = row ? row->name : NULL;
	if (!name ||
	    !(name->function ? st_query_matches_function(query, name->function, page->trace->names)
			     : st_query_matches(query, name->text)))
		return false;
	while ((row = row->parent))
		row->is_open = true;
	return true;
}

static StRowId parent(StPage *page, StRowId id, bool is_outermost)
{
	StRowId found = ST_NO_ROW;
	for (StRollupRow *row = row_of(id)->parent;
	     row && !is_hidden_root((Figures *)page, id_of(row, id & 1)); row = row->parent) {
		found = id_of(row, id & 1);
		if (!is_outermost)
			break;
	}
	return found;
}

/* Opens the rows under `top` that have at least the total `least`, and closes the others. */
static void unfold(Figures *figures, size_t section, StRollupRow *top, int64_t least,
		   uint32_t max_depth)
{
	int64_t deadline_us = g_get_monotonic_time() + UNFOLD_US;
	g_autoptr(GPtrArray) queue = g_ptr_array_new();
	g_ptr_array_add(queue, top);
	for (size_t i = 0; i < queue->len; i++) {
		StRollupRow *row = queue->pdata[i];
		/* A small tree is unfolded whole, however busy the machine is. */
		bool is_late = i > 32 && g_get_monotonic_time() > deadline_us;
		bool is_wanted = row->total >= least && row->depth < max_depth;
		row->is_open = row == top || (is_wanted && (row->is_open || !is_late));
		if (!row->is_open)
			continue;
		list(figures, section, row);
		for (size_t k = 0; k < row->n_children; k++)
			if (row->children[k]->has_children)
				g_ptr_array_add(queue, row->children[k]);
	}
}

/* Rows that were folded away may still be in an earlier order. */
static void sort_visible(Figures *figures, size_t section, StRollupRow *top)
{
	g_autoptr(GPtrArray) queue = g_ptr_array_new();
	g_ptr_array_add(queue, top);
	for (size_t i = 0; i < queue->len; i++) {
		StRollupRow *row = queue->pdata[i];
		list(figures, section, row);
		for (size_t k = 0; k < row->n_children; k++)
			if (row->children[k]->is_open)
				g_ptr_array_add(queue, row->children[k]);
	}
}

static void fold_row(Figures *figures, size_t section, StRollupRow *row, StFold fold, bool is_deep)
{
	if (is_deep)
		unfold(figures, section, row, 0, fold == ST_FOLD_OPEN ? UINT32_MAX : 0);
	else if (fold == ST_FOLD_OPEN)
		sort_visible(figures, section, row);
	row->is_open = fold == ST_FOLD_OPEN || !row->parent;
}

static void fold(StPage *page, StRowId id, StFold fold, bool is_deep)
{
	Figures *figures = (Figures *)page;
	if (id != ST_NO_ROW)
		fold_row(figures, id & 1, row_of(id), fold, is_deep);
	for (size_t i = 0; id == ST_NO_ROW && i < figures->n_sections; i++)
		fold_row(figures, i, root_of(figures, i), fold, true);
}

static bool has_slowest(const Figures *figures)
{
	return figures->sections[0].direction == ST_ROLLUP_FLAT &&
	       !st_weight_is_sampled(figures->page.trace->weight);
}

/* In the plain inverted tree, the total is self time. */
static bool has_self(const Figures *figures)
{
	return figures->n_sections > 1 || figures->sections[0].direction != ST_ROLLUP_CALLERS;
}

static void put_columns(const Figures *figures, GString *out, const char *const cells[static 5])
{
	g_string_append_printf(out, "%7s %11s", cells[0], cells[1]);
	if (has_self(figures))
		g_string_append_printf(out, " %11s", cells[2]);
	if (!st_weight_is_sampled(figures->page.trace->weight))
		g_string_append_printf(out, " %9s", cells[3]);
	if (has_slowest(figures))
		g_string_append_printf(out, " %11s", cells[4]);
}

/* A star marks the column that the rows are sorted by. */
static void write_heading(Figures *figures)
{
	const char *titles[] = {has_self(figures) ? "*Total" : "*Self", "*Self", "*Calls",
				"*Function"};
	for (StRollupOrder order = 0; order < ST_ROLLUP_ORDERS; order++)
		titles[order] += order != figures->order;
	GString *heading = g_string_truncate(figures->page.heading, 0);
	put_columns(figures, heading,
		    (const char *[]){"Share", titles[ST_BY_TOTAL], titles[ST_BY_SELF],
				     titles[ST_BY_CALLS], "Slowest"});
	g_string_append_printf(heading, "   %s%s", titles[ST_BY_NAME],
			       has_self(figures) ? "" : ", and its callers");
}

static void sort(StPage *page)
{
	Figures *figures = (Figures *)page;
	do
		figures->order = (figures->order + 1) % ST_ROLLUP_ORDERS;
	while ((figures->order == ST_BY_SELF && !has_self(figures)) ||
	       (figures->order == ST_BY_CALLS && st_weight_is_sampled(page->trace->weight)));
	write_heading(figures);
	for (size_t i = 0; i < figures->n_sections; i++)
		sort_visible(figures, i, root_of(figures, i));
	page->selected = ST_NO_ROW;
}

static void describe(StPage *page, StRowId id, StPageLine *line)
{
	const Figures *figures = (Figures *)page;
	const StBrowsed *trace = page->trace;
	const StRollupRow *row = row_of(id);
	if (!row->name) {
		g_string_append(line->figures, figures->sections[id & 1].title);
		line->figures_style = ST_STYLE_BOLD;
		return;
	}

	char share[ST_CELL_BYTES], total[ST_CELL_BYTES], self[ST_CELL_BYTES] = "";
	char calls[ST_CELL_BYTES], slowest[ST_CELL_BYTES] = "";
	int64_t whole = root_of(figures, id & 1)->total;
	StTimeUnit unit = trace->run->time_unit;
	st_figure_weight(total, row->total, row->has_untimed, trace->weight, unit);
	if (figures->sections[id & 1].direction != ST_ROLLUP_CALLERS)
		st_figure_weight(self, row->self, row->has_untimed, trace->weight, unit);
	if (has_slowest(figures)) {
		StSlowest call = st_browsed_find_slowest(trace, row->name->function);
		if (call.track)
			st_browsed_duration(trace, slowest, call.duration_ns, call.is_timed);
	}
	put_columns(figures, line->figures,
		    (const char *[]){st_figure_share(share, row->total, whole), total, self,
				     st_figure_count(calls, row->count), slowest});

	/* The colours and their limits are those of `perf report`. */
	if (row->total >= whole / 200)
		line->figures_style = row->total >= whole / 20 ? ST_STYLE_HOT : ST_STYLE_WARM;
	g_string_append(line->text, row->name->text);
	line->function = row->name->function;
	line->depth = row->depth - 1;
	if (row->has_children)
		line->fold = row->is_open ? ST_FOLD_OPEN : ST_FOLD_CLOSED;
}

static StPage *follow(StPage *page, StRowId id)
{
	const StRollupName *name = row_of(id)->name;
	return name && name->function ? st_page_new_neighbours(page->trace, name->function) : NULL;
}

static void figures_free(StPage *page)
{
	Figures *figures = (Figures *)page;
	for (size_t i = 0; i < figures->n_sections; i++)
		st_rollup_view_free(figures->sections[i].view);
	g_free(figures);
}

static Figures *figures_new(StBrowsed *trace)
{
	static const StPageClass class = {figures_free, step, describe, search,
					  parent,	fold, follow,	sort};
	Figures *figures = g_new0(Figures, 1);
	figures->page =
		(StPage){&class, trace, g_string_new(NULL),
			 "Enter fold  m slowest  g callers  / search  s sort  t thread  a source",
			 .selected = ST_NO_ROW};
	return figures;
}

static void add_section(Figures *figures, StRollupShape shape, const char *title)
{
	shape.track = figures->page.trace->filter;
	size_t section = figures->n_sections++;
	figures->sections[section] = (Section){
		st_rollup_view_new(figures->page.trace->rollup, shape), shape.direction, title};
	write_heading(figures);

	StRollupRow *root = root_of(figures, section);
	if (shape.function)
		unfold(figures, section, root, 0, 2);
	else
		unfold(figures, section, root, (int64_t)((double)root->total * OPEN_SHARE),
		       shape.direction == ST_ROLLUP_CALLEES ? OPEN_DEPTH : 0);
}

StPage *st_page_new_figures(StBrowsed *trace, StRollupDirection direction)
{
	Figures *figures = figures_new(trace);
	add_section(figures, (StRollupShape){direction}, NULL);
	return &figures->page;
}

StPage *st_page_new_neighbours(StBrowsed *trace, const StFunction *function)
{
	Figures *figures = figures_new(trace);
	add_section(figures, (StRollupShape){ST_ROLLUP_CALLERS, .function = function}, "Callers");
	add_section(figures, (StRollupShape){ST_ROLLUP_CALLEES, .function = function}, "Callees");
	figures->page.selected = next_of(figures, id_of(root_of(figures, 0), 0), false);
	figures->page.selected_y = 1;
	return &figures->page;
}
