/* sink.stacktrace.tree */
#include "write/figures.h"
#include "write/names.h"
#include "write/profiles.h"
#include "write/tree/formats.h"

#define TEXT_MIN_SHARE "0.5%"

static const StParamSpec params[] = {
	{"format", ST_PARAM_CHOICE, "text", "Text for people, or nested JSON.", "text|json"},
	{"inverted", ST_PARAM_BOOL, "false",
	 "Start with the functions that spend the time, and show their callers under them."},
	{"focus", ST_PARAM_STRINGS,
	 .help = "Start with these functions (globs): their callees, or if inverted their "
		 "callers."},
	{"min-share", ST_PARAM_STRING,
	 .help = "Sum up the rows that have less than this share, such as \"2%\". The default "
		 "is " TEXT_MIN_SHARE " in text, and 0 in JSON."},
	{"max-levels", ST_PARAM_COUNT, "256",
	 "Sum up the rows below this many levels; 0 for no limit."},
	{"sort", ST_PARAM_CHOICE, "total", "The order of a function's rows, largest first.",
	 "total|self|calls|name"},
	{"weight", ST_PARAM_CHOICE, NULL,
	 "What is added up. The default is time for traced calls, and samples where the trace has "
	 "nothing else.",
	 "time|calls|samples|running|waiting"},
	{"per-thread", ST_PARAM_BOOL, "false", "Show a tree for each thread."},
	{0},
};

typedef struct {
	StWriter writer;
	StWriterContext context;
	StProfiles profiles;
	bool is_json;
	double min_share;
	uint64_t max_levels;
	StRollupOrder order;
} Tree;

static void put(StConsumer *consumer, const StEvent *event)
{
	st_profiles_put(&((Tree *)consumer)->profiles, event);
}

static bool parse_share(const char *text, double *share, GError **error)
{
	char *end;
	*share = g_ascii_strtod(text, &end) / 100;
	if (end > text && *share >= 0 && *share <= 1 && g_str_equal(end + (*end == '%'), ""))
		return true;
	return st_fail(error, ST_ERROR_PARAMETER,
		       "parameter `min-share` must be a percentage such as \"2%%\", unlike `%s`",
		       text);
}

static StWriter *tree_open(const StWriterContext *context, GError **error)
{
	const StParams *given = context->params;
	Tree tree = {{{put}},
		     *context,
		     .is_json = st_params_is(given, "format", "json"),
		     .max_levels = st_params_int(given, "max-levels")};
	const char *share = st_params_string(given, "min-share");
	if (!share)
		share = tree.is_json ? "0" : TEXT_MIN_SHARE;
	if (!parse_share(share, &tree.min_share, error))
		return NULL;
	while (!st_params_is(given, "sort", st_rollup_order_names[tree.order]))
		tree.order++;
	st_profiles_init(&tree.profiles, st_params_string(given, "weight"),
			 st_params_bool(given, "per-thread"), true);
	return g_memdup2(&tree, sizeof(tree));
}

static void tree_free(StWriter *writer)
{
	st_profiles_clear(&((Tree *)writer)->profiles);
	g_free(writer);
}

/* What the user asked for by name is shown, however small it is. */
static bool is_shown(const Tree *tree, const StTreeSheet *sheet, const StRollupRow *row,
		     int64_t whole)
{
	if (tree->max_levels && row->depth > tree->max_levels)
		return false;
	bool is_first = !row->parent->name || row->parent->name->track;
	return (sheet->has_focus && is_first) ||
	       (double)row->total >= tree->min_share * (double)whole;
}

static StTreeLine sum_omitted(const StRollupRow *parent)
{
	StTreeLine rest = {{.depth = parent->depth + 1}};
	for (size_t i = 0; i < parent->n_children; i++) {
		const StRollupRow *row = parent->children[i];
		if (row->is_open)
			continue;
		rest.n_omitted++;
		rest.row.count = st_sum(rest.row.count, row->count);
		rest.row.total = st_sum(rest.row.total, row->total);
		rest.row.self = st_sum(rest.row.self, row->self);
		rest.row.has_untimed |= row->has_untimed;
	}
	return rest;
}

/* With a focus, a row is measured against the function that its branch starts with. */
static void put_rows(const Tree *tree, StRollupView *view, StTreeSheet *sheet,
		     const StTreeFormat *format)
{
	StRollupRow *parent = st_rollup_borrow_root(view);
	st_rollup_list(view, parent, tree->order);
	int64_t whole = sheet->total;
	for (uint32_t next = 0; parent && !st_output_is_closed(sheet->output);) {
		if (next < parent->n_children) {
			StRollupRow *row = parent->children[next++];
			row->is_open = is_shown(tree, sheet, row, whole);
			if (!row->is_open)
				continue;
			if (sheet->has_focus && (!parent->name || parent->name->track))
				whole = row->total;
			format->put(sheet, &(StTreeLine){*row});
			st_rollup_list(view, row, tree->order);
			parent = row;
			next = 0;
			continue;
		}
		StTreeLine rest = sum_omitted(parent);
		if (rest.n_omitted)
			format->put(sheet, &rest);
		next = parent->place + 1;
		parent = parent->parent;
	}
}

static bool finish(StWriter *writer, GError **error)
{
	Tree *tree = (Tree *)writer;
	const StWriterContext *context = &tree->context;
	const StProfile *profile = st_profiles_choose(&tree->profiles, context->run, "the tree",
						      context->notes, error);
	if (!profile)
		return false;

	const char *const *focus = st_params_strings(context->params, "focus");
	StTreeSheet sheet = {
		context->output,
		context->run,
		st_writer_names(context, tree->is_json ? ST_FOR_PROGRAM : ST_FOR_TERMINAL),
		profile->weight,
		st_params_bool(context->params, "inverted"),
		*focus != NULL,
		tree->profiles.has_calls && !st_weight_is_sampled(profile->weight),
	};
	g_autoptr(StRollup) rollup = st_rollup_new(profile, sheet.names);
	g_autoptr(StRollupView) view = st_rollup_view_new(
		rollup, (StRollupShape){sheet.is_inverted ? ST_ROLLUP_CALLERS : ST_ROLLUP_CALLEES,
					profile->per_thread, .focus = focus});
	sheet.total = st_rollup_borrow_root(view)->total;
	if (*focus && !st_rollup_borrow_root(view)->has_children)
		st_notes_add(context->notes,
			     "`focus` matches no function; patterns are globs on whole names");

	const StTreeFormat *format = tree->is_json ? &st_tree_json : &st_tree_text;
	format->begin(&sheet);
	put_rows(tree, view, &sheet, format);
	format->end(&sheet);
	return true;
}

const StWriterClass st_tree_writer = {
	.name = "tree",
	.description = "Write the call tree, with the time along each path",
	.help = "Adds up the calls, total time and self time of each path through the program, or "
		"its samples. The tree goes from callers down or from callees up, starts at any "
		"function, and sums up its small branches.",
	.params = params,
	.load = ST_LOAD_LIGHT,
	.terminal = ST_TERMINAL_AT_THE_END,
	.open = tree_open,
	.finish = finish,
	.free = tree_free,
};
