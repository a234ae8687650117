#include "read/dtrace/layout.h"

#include "base/text.h"
#include "read/scan.h"
#include "symbols/name.h"

#define MAX_COLUMNS ST_DTRACE_MAX_FIELDS
#define MAX_CPU 65535
/* How the header of the DTraceToolkit's dapptrace ends. */
#define WITH_ARGUMENTS "(args)"

typedef enum {
	OTHER,
	IGNORED,
	CPU,
	ID,
	PID,
	TID,
	PID_TID,
	TIME,
	DELTA,
	COMMAND,
	PROVIDER,
	MODULE,
	FILE_NAME,
	FILE_LINE,
	FLOW, /* "-> function" */
	FUNCTION,
	NAME,
	FUNCTION_NAME,
	PROBE,
	MEANINGS
} Meaning;

static const char *const titles[MEANINGS] = {
	[IGNORED] = " -- ",
	[CPU] = " cpu c ",
	[ID] = " id ",
	[PID] = " pid ",
	[TID] = " tid lwp lwpid thread ",
	[PID_TID] = " pid/tid pid/lwp pid/thrd ",
	[TIME] = " time timestamp ",
	[DELTA] = " delta ",
	[COMMAND] = " execname comm cmd command ",
	[PROVIDER] = " provider type ",
	[MODULE] = " module ",
	[FILE_NAME] = " file ",
	[FILE_LINE] = " file:line ",
	[FUNCTION] = " function func ",
	[NAME] = " name ",
	[FUNCTION_NAME] = " function:name ",
	[PROBE] = " probe provider:module:function:name ",
};

typedef struct {
	Meaning meaning;
	int64_t unit_ns;
	const char *title;
} Column;

struct StDtraceLayout {
	char **titles;
	size_t count;
	Column columns[MAX_COLUMNS];
	unsigned meanings; /* A bit for each. */
	bool is_guess;
};

/* A line is cut into strings only once all of it has fitted. */
typedef struct {
	char *at;
	size_t n_ends;
	char *ends[5 * MAX_COLUMNS];
} Parse;

static Column describe(const char *title)
{
	Column column = {OTHER, 1, title};
	size_t length = strcspn(title, "(");
	g_autofree char *word = g_strdup_printf(" %.*s ", (int)length, title);
	for (Meaning meaning = IGNORED; meaning < MEANINGS; meaning++)
		if (titles[meaning] && strstr(titles[meaning], word))
			column.meaning = meaning;

	const char *unit = title + length;
	if (*unit++ != '(')
		return column;
	/* Such as CPU(us), which is a time. */
	if (column.meaning != TIME && column.meaning != DELTA)
		column.meaning = OTHER;
	if (*unit == 's')
		column.unit_ns = ST_SECOND_NS;
	else if (*unit == 'm')
		column.unit_ns = 1000000;
	else if (*unit == 'u')
		column.unit_ns = 1000;
	return column;
}

static bool has(const StDtraceLayout *layout, Meaning meaning)
{
	return layout->meanings & 1U << meaning;
}

static StDtraceLayout *list_columns(const char *names)
{
	g_autoptr(StDtraceLayout) layout = g_new0(StDtraceLayout, 1);
	g_autofree char *lower = g_ascii_strdown(names, -1);
	layout->titles = g_strsplit_set(lower, " \t,", -1);
	for (char **title = layout->titles; *title; title++) {
		Column column = describe(*title);
		if (!**title || column.meaning == IGNORED)
			continue;
		if (layout->count == MAX_COLUMNS)
			return NULL;
		layout->columns[layout->count++] = column;
		layout->meanings |= 1U << column.meaning;
	}
	return layout->count ? g_steal_pointer(&layout) : NULL;
}

/* Without a column for the probe's name, only an arrow can tell entries from returns. */
static bool find_function(StDtraceLayout *layout)
{
	if (has(layout, FUNCTION_NAME) || has(layout, PROBE) ||
	    (has(layout, FUNCTION) && has(layout, NAME)))
		return true;
	for (size_t i = layout->count; i-- > 0;) {
		Meaning *meaning = &layout->columns[i].meaning;
		if (*meaning == FUNCTION || *meaning == NAME) {
			*meaning = FLOW;
			return true;
		}
	}
	return false;
}

StDtraceLayout *st_dtrace_layout_new(const char *names)
{
	g_autoptr(StDtraceLayout) layout = list_columns(names);
	return layout && find_function(layout) ? g_steal_pointer(&layout) : NULL;
}

static bool is_in_capitals(const char *text)
{
	bool in_unit = false;
	for (const char *at = text; *at; at++) {
		in_unit = *at == '(' || (in_unit && *at != ')');
		if (!in_unit && g_ascii_islower(*at))
			return false;
	}
	return true;
}

/* In "RELATIVE ELAPSD CPU CALL(args) = return", the first three are all microseconds. */
static void adapt_to_dapptrace(StDtraceLayout *layout)
{
	for (Column *column = layout->columns; column < layout->columns + layout->count; column++) {
		if (column->meaning == CPU)
			column->meaning = OTHER;
		else if (g_str_equal(column->title, "relative"))
			*column = (Column){TIME, 1000};
	}
}

StDtraceLayout *st_dtrace_layout_from_header(const char *line)
{
	const char *arguments = strstr(line, WITH_ARGUMENTS);
	g_autofree char *names = arguments ? g_strndup(line, arguments - line) : g_strdup(line);
	g_autoptr(StDtraceLayout) layout = is_in_capitals(names) ? list_columns(names) : NULL;
	unsigned places =
		1U << CPU | 1U << PID | 1U << TID | 1U << PID_TID | 1U << TIME | 1U << DELTA;
	if (!layout || !(arguments || layout->meanings & places))
		return NULL;
	if (arguments)
		adapt_to_dapptrace(layout);
	if (find_function(layout))
		return g_steal_pointer(&layout);

	/* A script may call its functions anything: SUB, PROCEDURE, CLASS.METHOD. */
	Column *last = &layout->columns[layout->count - 1];
	if (last->meaning != OTHER)
		return NULL;
	last->meaning = FLOW;
	layout->is_guess = true;
	return g_steal_pointer(&layout);
}

bool st_dtrace_layout_is_guess(const StDtraceLayout *layout)
{
	return layout->is_guess;
}

void st_dtrace_layout_free(StDtraceLayout *layout)
{
	g_strfreev(layout->titles);
	g_free(layout);
}

/* The text from the current place up to `end`, which is passed unless it ends the line. */
static const char *take(Parse *parse, char *end)
{
	const char *start = parse->at;
	parse->ends[parse->n_ends++] = end;
	parse->at = end + (*end != '\0');
	return start;
}

static bool ends_word(const Parse *parse)
{
	return !*parse->at || st_scan_is_blank(*parse->at);
}

static bool take_time(Parse *parse, int64_t unit_ns, int64_t *time_ns)
{
	const char *end = st_text_parse_decimal(parse->at, unit_ns, time_ns);
	if (!end || *time_ns > ST_TIME_LIMIT_NS)
		return false;
	parse->at += end - parse->at;
	return ends_word(parse);
}

/* A thread is often told by the address of its structure. */
static bool take_thread(Parse *parse, int64_t *tid)
{
	char *start = parse->at;
	if (st_scan_number(&parse->at, tid) && ends_word(parse))
		return true;
	*tid = (int64_t)(g_ascii_strtoull(start, &parse->at, *start == '-' ? 10 : 16) & INT64_MAX);
	return parse->at > start && ends_word(parse);
}

/* C++, Go and Objective-C have blanks inside their brackets, and C++ after them too. */
static char *function_end(char *start)
{
	char *at = start;
	for (unsigned depth = 0;; at++) {
		at += strcspn(at, " \t()<>[]");
		if (!*at)
			return depth ? st_scan_word(start) : at;
		if (*at == '(' || *at == '<' || *at == '[')
			depth++;
		else if (!st_scan_is_blank(*at))
			depth -= depth > 0;
		else if (!depth &&
			 !(at > start && at[-1] == ')' && g_str_has_prefix(at, " const")) &&
			 !(at - start >= 8 && st_name_operator_length(start, at - 8)))
			return at;
	}
}

static bool take_function_and_name(Parse *parse, StDtraceProbe *probe)
{
	char *end = function_end(parse->at);
	char *colon = memrchr(parse->at, ':', end - parse->at);
	if (!colon || colon + 1 == end)
		return false;
	probe->function = take(parse, colon);
	probe->name = take(parse, end);
	return true;
}

static bool take_probe(Parse *parse, StDtraceProbe *probe)
{
	const char **parts[] = {&probe->provider, &probe->module};
	for (size_t i = 0; i < G_N_ELEMENTS(parts); i++) {
		char *end = parse->at + strcspn(parse->at, ": \t");
		if (*end != ':')
			return false;
		*parts[i] = take(parse, end);
	}
	return take_function_and_name(parse, probe);
}

/* "f(0x1, 2)" is a function with its arguments, since no C++ parameter begins as a value does. */
static void take_flow_function(Parse *parse, StDtraceProbe *probe)
{
	char *end = function_end(parse->at);
	char *open = end[-1] == ')' ? memchr(parse->at, '(', end - parse->at) : NULL;
	if (open && open > parse->at && (g_ascii_isdigit(open[1]) || strchr("-\"", open[1]))) {
		probe->function = take(parse, open);
		probe->output = take(parse, end - 1);
	} else {
		probe->function = take(parse, end);
	}
}

/* -> and <-; => and <= for system calls; > and < in some scripts; | for anything else. */
static bool take_flow(Parse *parse, StDtraceProbe *probe, bool *has_arrow)
{
	char *arrow = parse->at, *end = st_scan_word(arrow);
	parse->at = st_scan_blanks(end);
	if (!*parse->at || end - arrow > 2)
		return false;
	if (end - arrow == 1 && *arrow == '|') {
		if (!take_function_and_name(parse, probe))
			probe->function = take(parse, function_end(parse->at));
		probe->kind = ST_DTRACE_CLAUSE;
		return true;
	}

	bool is_return = arrow[0] == '<';
	char shaft = arrow[is_return];
	probe->has_bare_arrow = end - arrow == 1;
	if ((!is_return && end[-1] != '>') ||
	    (!probe->has_bare_arrow && shaft != '-' && shaft != '='))
		return false;
	probe->kind = is_return ? ST_DTRACE_RETURN : ST_DTRACE_ENTRY;
	if (shaft == '=' && !probe->provider)
		probe->provider = "syscall";
	take_flow_function(parse, probe);
	return *has_arrow = true;
}

static bool take_column(Parse *parse, const Column *column, bool is_last, StDtraceProbe *probe)
{
	int64_t id;
	switch (column->meaning) {
	case CPU:
		return st_scan_number(&parse->at, &probe->cpu) && probe->cpu <= MAX_CPU &&
		       ends_word(parse);
	case ID:
		return st_scan_number(&parse->at, &id) && ends_word(parse);
	case PID:
		return st_scan_number(&parse->at, &probe->pid) && ends_word(parse);
	case PID_TID:
		return st_scan_number(&parse->at, &probe->pid) &&
		       st_scan_literal(&parse->at, "/") && take_thread(parse, &probe->tid);
	case TID:
		return take_thread(parse, &probe->tid);
	case TIME:
		return take_time(parse, column->unit_ns, &probe->time_ns);
	case DELTA:
		return take_time(parse, column->unit_ns, &probe->delta_ns);
	case FUNCTION_NAME:
		return take_function_and_name(parse, probe);
	case PROBE:
		return take_probe(parse, probe);
	case FUNCTION:
		probe->function = take(parse, function_end(parse->at));
		return true;
	default:
		break;
	}

	char *end = st_scan_word(parse->at);
	char *colon =
		column->meaning == FILE_LINE ? memrchr(parse->at, ':', end - parse->at) : NULL;
	if (column->meaning == COMMAND)
		probe->command = take(parse, is_last ? end + strlen(end) : end);
	else if (column->meaning == PROVIDER)
		probe->provider = take(parse, end);
	else if (column->meaning == MODULE)
		probe->module = take(parse, end);
	else if (column->meaning == NAME)
		probe->name = take(parse, end);
	else if (column->meaning == OTHER)
		probe->fields[probe->n_fields++] =
			(StArg){column->title, ST_ARG_LITERAL, .text = take(parse, end)};
	else
		probe->file = take(parse, colon ? colon : end);
	if (colon)
		probe->line = take(parse, end);
	return true;
}

bool st_dtrace_layout_parse(const StDtraceLayout *layout, char *line, StDtraceProbe *probe)
{
	Parse parse;
	parse.at = line;
	parse.n_ends = 0;
	st_dtrace_probe_init(probe);
	bool has_arrow = false;
	for (size_t i = 0; i < layout->count; i++) {
		const Column *column = &layout->columns[i];
		parse.at = st_scan_blanks(parse.at);
		if (!*parse.at)
			return false;
		bool fits = column->meaning == FLOW
				    ? take_flow(&parse, probe, &has_arrow)
				    : take_column(&parse, column, i + 1 == layout->count, probe);
		if (!fits)
			return false;
	}
	parse.at = st_scan_blanks(parse.at);
	if (*parse.at && !probe->output)
		probe->output = parse.at;
	for (size_t i = 0; i < parse.n_ends; i++)
		*parse.ends[i] = '\0';

	StDtraceKind named = probe->name ? st_dtrace_kind_of(probe->name) : ST_DTRACE_MARK;
	if (!has_arrow && (probe->kind != ST_DTRACE_CLAUSE || named == ST_DTRACE_MARK))
		probe->kind = named;
	/* A script's own column holds the function that it means. */
	probe->is_static =
		!(has(layout, FUNCTION) && has(layout, NAME)) && st_dtrace_is_static(probe);
	return true;
}

GPtrArray *st_dtrace_layouts_usual(void)
{
	GPtrArray *layouts = g_ptr_array_new_with_free_func((GDestroyNotify)st_dtrace_layout_free);
	g_ptr_array_add(layouts, st_dtrace_layout_new("CPU FUNCTION"));
	g_ptr_array_add(layouts, st_dtrace_layout_new("CPU ID FUNCTION:NAME"));
	g_ptr_array_add(layouts, st_dtrace_layout_new(ST_DTRACE_SCRIPT_HEADER));
	return layouts;
}

bool st_dtrace_layouts_parse(const GPtrArray *layouts, char *line, StDtraceProbe *probe)
{
	for (size_t i = 0; i < layouts->len; i++)
		if (st_dtrace_layout_parse(layouts->pdata[i], line, probe))
			return true;
	return false;
}
