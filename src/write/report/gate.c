#include "write/report/gate.h"

const StParamSpec st_budget_fields[] = {
	{"function", ST_PARAM_STRING, .help = "A glob; each function that it matches is judged.",
	 .required = true},
	{"new", ST_PARAM_BOOL, "false",
	 "Judge only the functions that the baseline lacks. A percentage is then a share of all "
	 "the "
	 "baseline's calls, time or samples."},
	{"calls", ST_PARAM_STRING, .help = "A limit on the number of calls."},
	{"total", ST_PARAM_STRING, .help = "A limit on the total time."},
	{"self", ST_PARAM_STRING, .help = "A limit on the self time."},
	{"min", ST_PARAM_STRING, .help = "A limit on the quickest call."},
	{"mean", ST_PARAM_STRING, .help = "A limit on the mean call."},
	{"p50", ST_PARAM_STRING, .help = "A limit on the median call."},
	{"p99", ST_PARAM_STRING, .help = "A limit on the 99th percentile."},
	{"max", ST_PARAM_STRING, .help = "A limit on the slowest call."},
	{"running", ST_PARAM_STRING, .help = "A limit on the total time on a CPU."},
	{"blocked", ST_PARAM_STRING, .help = "A limit on the total time spent blocked."},
	{"preempted", ST_PARAM_STRING, .help = "A limit on the total time spent pre-empted."},
	{"self-running", ST_PARAM_STRING, .help = "A limit on the self time on a CPU."},
	{"self-blocked", ST_PARAM_STRING, .help = "A limit on the self time spent blocked."},
	{"self-preempted", ST_PARAM_STRING, .help = "A limit on the self time spent pre-empted."},
	{"samples", ST_PARAM_STRING, .help = "A limit on the samples that hold the function."},
	{"self-samples", ST_PARAM_STRING, .help = "A limit on the samples that end in it."},
	{0},
};

#define PER_CENT 10000 /* Percentages are kept in millionths. */

typedef enum { COUNT, DURATION, PERCENTAGE } Unit;

typedef struct {
	const char *glob, *text;
	StFigure figure;
	int sign; /* Of a change from the baseline; 0 for an absolute limit. */
	Unit unit;
	int64_t amount;
	bool is_for_new; /* It judges only the functions that the baseline lacks. */
	int64_t whole;	 /* For those: st_baseline_whole() of the figure. */
} Budget;

struct StGate {
	GArray *budgets;
	bool allows_gaps;
	bool has_end; /* The calls that `end` cuts have not hung. */
};

static bool parse_amount(Budget *budget)
{
	const char *text = budget->text;
	budget->sign = (*text == '+') - (*text == '-');
	text += budget->sign != 0;
	if (g_str_has_suffix(text, "%")) {
		budget->unit = PERCENTAGE;
		const char *end = st_text_parse_decimal(text, PER_CENT, &budget->amount);
		return budget->sign && end && g_str_equal(end, "%");
	}
	if (st_figures[budget->figure].is_time && st_text_parse_duration(text, &budget->amount)) {
		budget->unit = DURATION;
		return true;
	}
	return g_ascii_isdigit(*text) &&
	       g_ascii_string_to_signed(text, 10, 0, INT64_MAX, &budget->amount, NULL);
}

static bool add_budgets(StGate *gate, const StParams *item, bool has_baseline, GError **error)
{
	const char *glob = st_params_string(item, "function");
	size_t before = gate->budgets->len;
	bool is_for_new = st_params_bool(item, "new");
	if (is_for_new && !has_baseline)
		return st_fail(error, ST_ERROR_PARAMETER,
			       "the budget of `%s` is for new functions; give `baseline`", glob);
	for (const StParamSpec *field = st_budget_fields; field->name; field++) {
		StFigure figure = st_figure_by_param(field->name);
		if (figure == ST_FIGURES)
			continue;
		Budget budget = {glob, st_params_string(item, field->name), figure,
				 .is_for_new = is_for_new};
		if (!budget.text)
			continue;
		if (!parse_amount(&budget))
			return st_fail(
				error, ST_ERROR_PARAMETER,
				"the budget on `%s` of `%s` must be a limit such as %s, or a "
				"change from the baseline such as \"+10%%\", not `%s`",
				field->name, glob,
				st_figures[budget.figure].is_time ? "\"50us\"" : "100",
				budget.text);
		if (budget.sign && !has_baseline)
			return st_fail(error, ST_ERROR_PARAMETER,
				       "the budget %s=\"%s\" of `%s` is relative; give `baseline`",
				       field->name, budget.text, glob);
		g_array_append_val(gate->budgets, budget);
	}
	return gate->budgets->len > before ||
	       st_fail(error, ST_ERROR_PARAMETER,
		       "the budget of `%s` has no limit; add one, as in {function=\"%s\", "
		       "calls=100}",
		       glob, glob);
}

StGate *st_gate_new(const StParams *params, GError **error)
{
	StGate *gate = g_new0(StGate, 1);
	gate->budgets = g_array_new(FALSE, FALSE, sizeof(Budget));
	gate->has_end = st_params_given(params, "end");
	gate->allows_gaps = st_params_bool(params, "allow-gaps");
	const GPtrArray *items = st_params_maps(params, "budgets");
	for (size_t i = 0; i < items->len; i++)
		if (!add_budgets(gate, items->pdata[i], st_params_given(params, "baseline"),
				 error)) {
			st_gate_free(gate);
			return NULL;
		}
	return gate;
}

void st_gate_free(StGate *gate)
{
	g_array_unref(gate->budgets);
	g_free(gate);
}

G_GNUC_PRINTF(2, 3) static void add_failure(GPtrArray *failures, const char *format, ...)
{
	va_list args;
	va_start(args, format);
	g_autofree char *text = g_strdup_vprintf(format, args);
	va_end(args);
	g_ptr_array_add(failures, st_text_printable(text));
}

static bool uses_baseline(const Budget *budget)
{
	return budget->sign || budget->is_for_new;
}

static bool is_over(const Budget *budget, const StRow *row, int64_t value,
		    const StBaseline *baseline)
{
	if (!budget->sign)
		return value > budget->amount;

	/* A new function grew from nothing, so its percentage is a share of the whole baseline. */
	int64_t before = MAX(st_baseline_figure(baseline, row, budget->figure), 0);
	if (budget->unit != PERCENTAGE)
		return value - before > budget->sign * budget->amount;
	int64_t whole = budget->is_for_new ? budget->whole : before;
	/* Each product is rounded once, so a value that is exactly at the limit passes. */
	return (long double)(value - before) * (100 * PER_CENT) >
	       (long double)whole * budget->sign * budget->amount;
}

static void describe_excess(const Budget *budget, const StRow *row, const StReport *report,
			    GPtrArray *failures)
{
	const StFigureInfo *info = &st_figures[budget->figure];
	StTimeUnit unit = report->run->time_unit;
	bool is_ns = info->is_time && unit == ST_TIME_NS;
	int64_t value = row->figures[budget->figure];
	char text[ST_PUT_MAX_BYTES + 1];
	g_autoptr(GString) found = g_string_new(st_format_figure(text, value, is_ns));
	if (info->is_time && !is_ns)
		g_string_append_printf(found, " %s", st_time_unit_names[unit]);
	if (budget->is_for_new) {
		g_string_append_printf(found, " (new; the whole baseline has %s)",
				       st_format_figure(text, budget->whole, is_ns));
	} else if (budget->sign) {
		int64_t before = st_baseline_figure(report->baseline, row, budget->figure);
		g_autofree char *change = st_format_change(before, value);
		g_string_append_printf(found, " (baseline %s, %s)",
				       st_format_figure(text, before, is_ns), change);
	}
	add_failure(failures, "%s: %s is %s, over the budget of %s", row->function->name,
		    info->param, found->str, budget->text);
}

/* Why the budget can judge no function of this report, or NULL. */
static const char *misfit(const Budget *budget, const StReport *report)
{
	bool has_clock = report->run->time_unit == ST_TIME_NS;
	if (budget->unit == DURATION && !has_clock)
		return "the trace has no clock; give the limit as a plain number";
	if (budget->unit == COUNT && budget->amount && st_figures[budget->figure].is_time &&
	    has_clock)
		return "the limit needs a unit, as in \"50us\"";
	if (budget->is_for_new && report->baseline->is_partial)
		return "the baseline was written with `top` or `focus`, so it cannot tell what is "
		       "new";
	return NULL;
}

/* Why the budget cannot judge this function, or NULL. */
static const char *why_unjudged(const Budget *budget, const StRow *row)
{
	if (row->figures[budget->figure] == ST_UNKNOWN) {
		if (st_figure_is_of_samples(budget->figure))
			return "the trace has no samples";
		if (row->figures[ST_FIGURE_CALLS] == ST_UNKNOWN)
			return "the trace has only samples";
		if (st_figure_is_of_states(budget->figure))
			return "the thread's state is not known throughout";
		return "the trace has no call with both ends seen";
	}
	if (!budget->sign || budget->is_for_new)
		return NULL;
	if (!row->baseline || row->baseline[budget->figure] == ST_UNKNOWN)
		return "the baseline has no such figure";
	return NULL;
}

/* A call that never ended has lasted at least as long as its process went on. */
static void judge_open_call(const Budget *budget, const StRow *row, const StReport *report,
			    GPtrArray *failures)
{
	StFigure figure = budget->figure;
	if (!row->open_track || !st_figures[figure].is_time || st_figure_is_of_samples(figure) ||
	    st_figure_is_of_states(figure))
		return;
	/* However long it lasts, the quickest call stays as quick. */
	if (figure == ST_FIGURE_MIN && row->figures[figure] != ST_UNKNOWN)
		return;
	int64_t last_ns = row->open_track->process->last_ns;
	int64_t open_ns = last_ns - row->open_start_ns;
	int64_t value = open_ns;
	if (figure == ST_FIGURE_SELF)
		value = row->innermost_since_ns < last_ns ? last_ns - row->innermost_since_ns : 0;
	/* Where the baseline had such a call too, its figures do not say how long that one stayed.
	 */
	bool has_limit = !budget->sign || budget->is_for_new ||
			 (row->baseline && row->baseline[figure] != ST_UNKNOWN &&
			  row->baseline[ST_FIGURE_UNTIMED] <= 0);
	if (!has_limit || !is_over(budget, row, value, report->baseline))
		return;
	char text[ST_PUT_MAX_BYTES + 1];
	add_failure(failures,
		    "%s: a call in thread %d had not ended after %s, over the budget on %s of %s; "
		    "if it has not hung, set allow-gaps=true",
		    row->function->name, row->open_track->id,
		    st_format_figure(text, open_ns, report->run->time_unit == ST_TIME_NS),
		    st_figures[figure].param, budget->text);
}

/* A budget that judges nothing fails, or else a renamed function would pass for ever. */
static void judge(const StGate *gate, const Budget *budget, const GPtrArray *rows,
		  const StReport *report, GPtrArray *failures, StNotes *notes)
{
	const char *param = st_figures[budget->figure].param;
	const char *problem = misfit(budget, report);
	if (problem) {
		add_failure(failures, "%s: the budget on %s cannot be judged: %s", budget->glob,
			    param, problem);
		return;
	}

	const StRow *skipped = NULL, *untimed = NULL; /* The first of each. */
	size_t n_matched = 0, n_judged = 0, n_skipped = 0;
	for (size_t i = 0; i < rows->len; i++) {
		const StRow *row = rows->pdata[i];
		if (!st_function_matches(row->function, (const char *[]){budget->glob, NULL}))
			continue;
		n_matched++;
		if (budget->is_for_new && row->baseline)
			continue;
		bool is_within =
			row->figures[budget->figure] == ST_UNKNOWN ||
			!is_over(budget, row, row->figures[budget->figure], report->baseline);
		if (is_within && !gate->allows_gaps && !gate->has_end && !report->run->gaps)
			judge_open_call(budget, row, report, failures);
		if (why_unjudged(budget, row)) {
			if (!n_skipped++)
				skipped = row;
			continue;
		}
		n_judged++;
		if (!is_within)
			describe_excess(budget, row, report, failures);
		else if (!untimed && st_figures[budget->figure].is_time &&
			 row->figures[ST_FIGURE_UNTIMED] > 0)
			untimed = row;
	}

	if (untimed)
		st_notes_add(notes,
			     "the budget on %s of `%s` is met only as far as the trace shows: a "
			     "call of %s was not seen from its entry to its exit",
			     param, budget->glob, untimed->function->name);
	bool lacks_states = skipped && st_figure_is_of_states(budget->figure) &&
			    skipped->figures[budget->figure] == ST_UNKNOWN &&
			    skipped->figures[ST_FIGURE_CALLS] != ST_UNKNOWN;
	if (n_judged && skipped)
		st_notes_add(notes,
			     "the budget on %s of `%s` passes over %zu function%s: %s for %s%s",
			     param, budget->glob, n_skipped, n_skipped == 1 ? "" : "s",
			     why_unjudged(budget, skipped), skipped->function->name,
			     !budget->is_for_new && budget->sign && !skipped->baseline
				     ? "; a budget with new=true judges new functions"
				     : "");
	else if (skipped)
		add_failure(failures, "%s: the budget on %s cannot be judged: %s for %s%s%s",
			    budget->glob, param, why_unjudged(budget, skipped),
			    skipped->function->name, lacks_states ? "; " : "",
			    lacks_states ? st_run_advise_on_states(report->run) : "");
	else if (!n_matched)
		add_failure(failures,
			    "%s: the budget on %s matches no function; patterns are globs on whole "
			    "names",
			    budget->glob, param);
}

static void judge_completeness(const StGate *gate, const StReport *report, GPtrArray *failures)
{
	const StRun *run = report->run;
	if (run->interrupted)
		add_failure(failures, "the run was interrupted before the end of the trace");
	if (gate->allows_gaps)
		return;
	if (run->gaps || run->lost_records)
		add_failure(failures,
			    "the trace has gaps, so its figures may be too low; record it again, "
			    "or set allow-gaps=true");
	for (char **lack = run->incomplete; lack && *lack; lack++)
		if (!g_str_has_prefix(*lack, ST_GAPS_SENTENCE) && !run->interrupted)
			add_failure(failures,
				    "the recording is incomplete (%s), so its figures may be too "
				    "low; record it again, or set allow-gaps=true",
				    *lack);

	bool is_relative = false;
	for (size_t i = 0; i < gate->budgets->len; i++)
		is_relative |= uses_baseline(&g_array_index(gate->budgets, Budget, i));
	if (is_relative && report->baseline->has_gaps)
		add_failure(failures,
			    "the baseline %s is of a trace with gaps or an incomplete one; make it "
			    "again, or set "
			    "allow-gaps=true",
			    report->baseline->path);
}

static int by_function(const void *left, const void *right)
{
	return st_function_compare((*(StRow *const *)left)->function,
				   (*(StRow *const *)right)->function);
}

GPtrArray *st_gate_judge(const StGate *gate, const StReport *report, StNotes *notes)
{
	if (!gate->budgets->len)
		return NULL;
	GPtrArray *failures = g_ptr_array_new_with_free_func(g_free);
	judge_completeness(gate, report, failures);
	g_autoptr(GPtrArray) rows = st_section_list(report->all);
	g_ptr_array_sort(rows, by_function);
	for (size_t i = 0; i < gate->budgets->len; i++) {
		Budget budget = g_array_index(gate->budgets, Budget, i);
		if (budget.is_for_new)
			budget.whole = st_baseline_whole(report->baseline, budget.figure);
		judge(gate, &budget, rows, report, failures, notes);
	}
	return failures;
}
