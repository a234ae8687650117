#include "write/report/focus.h"

#include "write/outline.h"

static const struct {
	StWeight weight;
	StFigure figure;
} measures[] = {
	{ST_WEIGHT_CALLS, ST_FIGURE_CALLS},
	{ST_WEIGHT_TIME, ST_FIGURE_TOTAL},
	{ST_WEIGHT_SAMPLES, ST_FIGURE_SAMPLES},
};
enum { N_MEASURES = G_N_ELEMENTS(measures) };

/* An item of `list`: the callers or the callees of one row. */
typedef struct {
	StRow row;
	const GPtrArray *list;
	int64_t counted_until[ST_FIGURES]; /* An offset in the outline: recursion counts once. */
} Link;

struct StFocus {
	const char *const *globs;
	StProfile profiles[N_MEASURES];
	GHashTable *links;
	StStats *stats;
	StFigure figure; /* That of the outline being walked. */
};

static guint link_hash(const void *key)
{
	const Link *link = key;
	return g_direct_hash(link->list) * 31 + g_direct_hash(link->row.function);
}

static gboolean link_equal(const void *left, const void *right)
{
	const Link *a = left, *b = right;
	return a->list == b->list && a->row.function == b->row.function;
}

StFocus *st_focus_new(const char *const *globs, bool per_thread)
{
	StFocus *focus = g_new0(StFocus, 1);
	focus->globs = globs;
	focus->links = g_hash_table_new_full(link_hash, link_equal, g_free, NULL);
	for (size_t i = 0; i < N_MEASURES; i++)
		st_profile_init(&focus->profiles[i], measures[i].weight, per_thread, false);
	return focus;
}

void st_focus_free(StFocus *focus)
{
	for (size_t i = 0; i < N_MEASURES; i++)
		st_profile_clear(&focus->profiles[i]);
	g_hash_table_unref(focus->links);
	g_free(focus);
}

void st_focus_put(StFocus *focus, const StEvent *event)
{
	for (size_t i = 0; i < N_MEASURES; i++)
		st_profile_put(&focus->profiles[i], event);
}

static Link *find_link(StFocus *focus, GPtrArray *list, const StFunction *function)
{
	Link key = {.row.function = function, .list = list};
	Link *link = g_hash_table_lookup(focus->links, &key);
	if (!link) {
		link = g_memdup2(&key, sizeof(key));
		for (StFigure figure = 0; figure < ST_FIGURES; figure++)
			link->row.figures[figure] = ST_UNKNOWN;
		g_hash_table_add(focus->links, link);
		g_ptr_array_add(list, &link->row);
	}
	return link;
}

static void count_link(StFocus *focus, Link *link, const StOutlineFrame *frame)
{
	StFigure figure = focus->figure;
	int64_t *figures = link->row.figures;
	if (figure == ST_FIGURE_CALLS) {
		figures[figure] = MAX(figures[figure], 0) + frame->self;
		figures[ST_FIGURE_TOTAL] = 0;
	} else if (frame->offset >= link->counted_until[figure]) {
		figures[figure] = st_sum(MAX(figures[figure], 0), frame->total);
		link->counted_until[figure] = st_sum(frame->offset, frame->total);
	}
	link->row.is_approximate |= frame->has_untimed;
}

/* NULL unless the function is in focus. */
static StRow *focused_row(const StFocus *focus, StSection *section, const StFunction *function)
{
	if (!function ||
	    !((StRow *)st_slots_peek(&focus->stats->all.rows, function->index))->callers)
		return NULL;
	StRow *row = st_slots_peek(&section->rows, function->index);
	if (!row->callers) {
		row->callers = g_ptr_array_new();
		row->callees = g_ptr_array_new();
	}
	return row;
}

static void count_in_section(StFocus *focus, StSection *section, const StOutlineFrame *frame)
{
	const StRow *callee = focused_row(focus, section, frame->function);
	const StRow *caller = focused_row(focus, section, frame->parent);
	if (callee)
		count_link(focus, find_link(focus, callee->callers, frame->parent), frame);
	if (caller)
		count_link(focus, find_link(focus, caller->callees, frame->function), frame);
}

static void count_frame(void *data, const StOutlineFrame *frame)
{
	StFocus *focus = data;
	count_in_section(focus, &focus->stats->all, frame);
	if (frame->track)
		count_in_section(focus, st_stats_borrow_section(focus->stats, frame->track), frame);
}

void st_focus_finish(StFocus *focus, StStats *stats)
{
	focus->stats = stats;
	g_autoptr(GPtrArray) rows = st_section_list(&stats->all);
	for (size_t i = 0; i < rows->len; i++) {
		StRow *row = rows->pdata[i];
		if (st_function_matches(row->function, focus->globs)) {
			row->callers = g_ptr_array_new();
			row->callees = g_ptr_array_new();
		}
	}
	for (size_t i = 0; i < N_MEASURES; i++) {
		st_profile_finish(&focus->profiles[i]);
		g_autoptr(StOutline) outline =
			st_outline_new(&focus->profiles[i], (StOutlineShape){0});
		focus->figure = measures[i].figure;
		st_outline_walk(outline, count_frame, focus);
	}
}
