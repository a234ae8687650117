#include "write/report/model.h"

#include "write/report/baseline.h"
#include "write/tree.h"

const StFigureInfo st_figures[ST_FIGURES] = {
	[ST_FIGURE_CALLS] = {"calls", "calls", "Calls"},
	[ST_FIGURE_TOTAL] = {"total", "total", "Total", true},
	[ST_FIGURE_SELF] = {"self", "self", "Self", true},
	[ST_FIGURE_MIN] = {"min", "min", "Min", true},
	[ST_FIGURE_MAX] = {"max", "max", "Max", true},
	[ST_FIGURE_MEAN] = {"mean", "mean", "Mean", true},
	[ST_FIGURE_P50] = {"p50", "p50", "p50", true},
	[ST_FIGURE_P99] = {"p99", "p99", "p99", true},
	[ST_FIGURE_UNTIMED] = {"untimed_calls", "untimed-calls", "Untimed"},
	[ST_FIGURE_SAMPLES] = {"samples", "samples", "Samples"},
	[ST_FIGURE_SELF_SAMPLES] = {"self_samples", "self-samples", "Self samples"},
	[ST_FIGURE_SAMPLED_TOTAL] = {"sampled_total", "sampled-total", "Est. total", true},
	[ST_FIGURE_SAMPLED_SELF] = {"sampled_self", "sampled-self", "Est. self", true},
	[ST_FIGURE_RUNNING] = {"running", "running", "Running", true},
	[ST_FIGURE_BLOCKED] = {"blocked", "blocked", "Blocked", true},
	[ST_FIGURE_PREEMPTED] = {"preempted", "preempted", "Pre-empted", true},
	[ST_FIGURE_SELF_RUNNING] = {"self_running", "self-running", "Self running", true},
	[ST_FIGURE_SELF_BLOCKED] = {"self_blocked", "self-blocked", "Self blocked", true},
	[ST_FIGURE_SELF_PREEMPTED] = {"self_preempted", "self-preempted", "Self pre-empted", true},
};

StFigure st_figure_by_param(const char *param)
{
	StFigure figure = 0;
	while (figure < ST_FIGURES && !g_str_equal(st_figures[figure].param, param))
		figure++;
	return figure;
}

static void row_clear(StRow *row)
{
	st_histogram_clear(&row->durations);
	g_clear_pointer(&row->callers, g_ptr_array_unref);
	g_clear_pointer(&row->callees, g_ptr_array_unref);
}

void st_section_init(StSection *section, const StTrack *track)
{
	*section = (StSection){track};
	st_slots_init(&section->rows, sizeof(StRow), (GDestroyNotify)row_clear);
}

void st_section_clear(StSection *section)
{
	st_slots_clear(&section->rows);
	g_clear_pointer(&section->shown, g_ptr_array_unref);
}

GPtrArray *st_section_list(const StSection *section)
{
	GPtrArray *rows = g_ptr_array_new();
	for (size_t i = 0; i < st_slots_count(&section->rows); i++)
		if (st_slots_peek(&section->rows, i))
			g_ptr_array_add(rows, st_slots_peek(&section->rows, i));
	return rows;
}

typedef struct {
	StFigure figure;	 /* ST_FIGURES is the name. */
	const StBaseline *since; /* If set, the order is by growth since then. */
	StNamer *names;
} Order;

/* Where there are only samples, they stand in for time. */
static int64_t sort_key(const StRow *row, Order order)
{
	StFigure figure = order.figure;
	if (figure == ST_FIGURE_SELF && row->figures[figure] == ST_UNKNOWN)
		figure = ST_FIGURE_SELF_SAMPLES;
	int64_t before = order.since ? st_baseline_figure(order.since, row, figure) : 0;
	return row->figures[figure] - MAX(before, 0);
}

static int compare_rows(const void *left, const void *right, void *data)
{
	const StRow *a = *(StRow *const *)left, *b = *(StRow *const *)right;
	const Order *order = data;
	const Order keys[] = {*order, {ST_FIGURE_TOTAL}, {ST_FIGURE_SAMPLES}};
	for (size_t i = 0; order->figure != ST_FIGURES && i < G_N_ELEMENTS(keys); i++)
		if (sort_key(a, keys[i]) != sort_key(b, keys[i]))
			return sort_key(a, keys[i]) < sort_key(b, keys[i]) ? 1 : -1;
	if (!a->function || !b->function)
		return !a->function - !b->function;
	int by_name = strcmp(st_function_name(a->function, order->names),
			     st_function_name(b->function, order->names));
	return by_name ? by_name : st_function_compare(a->function, b->function);
}

void st_section_arrange(StSection *section, const StArrangement *arrangement)
{
	g_autoptr(GPtrArray) rows = st_section_list(section);
	section->n_rows = rows->len;
	section->shown = g_ptr_array_new();
	for (size_t i = 0; i < rows->len; i++) {
		StRow *row = rows->pdata[i];
		const int64_t *figures = row->figures;
		st_namer_introduce(arrangement->names, row->function);
		section->calls = st_sum(section->calls, MAX(figures[ST_FIGURE_CALLS], 0));
		section->untimed = st_sum(section->untimed, MAX(figures[ST_FIGURE_UNTIMED], 0));
		section->samples =
			st_sum(section->samples, MAX(figures[ST_FIGURE_SELF_SAMPLES], 0));
		if (!arrangement->has_focus || row->callers)
			g_ptr_array_add(section->shown, row);
		if (row->callers) {
			Order by_total = {ST_FIGURE_TOTAL};
			g_ptr_array_sort_with_data(row->callers, compare_rows, &by_total);
			g_ptr_array_sort_with_data(row->callees, compare_rows, &by_total);
		}
	}

	Order order = {st_figure_by_param(arrangement->sort)};
	if (g_str_equal(arrangement->sort, "change"))
		order = (Order){ST_FIGURE_SELF, arrangement->baseline};
	order.names = arrangement->names;
	g_ptr_array_sort_with_data(section->shown, compare_rows, &order);
	if (arrangement->top && arrangement->top < section->shown->len)
		g_ptr_array_set_size(section->shown, (int)arrangement->top);
}

char *st_format_figure(char text[ST_PUT_MAX_BYTES + 1], int64_t value, bool is_ns)
{
	if (value == ST_UNKNOWN)
		*ST_PUT_LITERAL(text, "-") = '\0';
	else
		*(is_ns ? st_put_duration : st_put_i64)(text, value) = '\0';
	return g_strchug(text);
}

char *st_format_change(int64_t before, int64_t after)
{
	if (before == ST_UNKNOWN || after == ST_UNKNOWN)
		return g_strdup("-");
	if (before == after)
		return g_strdup("=");
	if (!before)
		return g_strdup("from 0");
	char number[G_ASCII_DTOSTR_BUF_SIZE];
	g_ascii_formatd(number, sizeof(number), "%+.1f", 100.0 * (after - before) / before);
	return g_strconcat(number, "%", NULL);
}
