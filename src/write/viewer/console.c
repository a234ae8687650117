#include "write/viewer/console.h"

#include <inttypes.h>

#include "write/viewer/log.h"

/* The page lists no more than a browser can load in a few seconds. */
#define MAX_LINES 1000000
#define MAX_BYTES (128 << 20)

struct StConsole {
	const StWriterContext *context;
	StCutter *cutter;
	const char *const *marks;
	StOutput *output;
	uint64_t n_lines, n_omitted;
	GString *text, *printable;

	StLog *log;
	const StLogLine *next; /* The file is read as the trace reaches its times. */
	StSpan log_span;
	bool log_meets_trace;
};

/* A row of console.js: [time or null, track id or 0, level, text]. */
static void add_line(StConsole *console, const StLogLine *line, int32_t track_id)
{
	StOutput *output = console->output;
	if (console->n_lines == MAX_LINES || st_output_size(output) > MAX_BYTES) {
		console->n_omitted++;
		return;
	}
	st_output_puts(output, console->n_lines++ ? ",\n[" : "\n[");
	if (line->has_time)
		st_output_printf(output, "%" PRId64,
				 line->time_ns - console->context->run->first_ns);
	else
		st_output_puts(output, "null");
	st_output_printf(output, ",%d,%u,", track_id, line->level);

	g_autofree char *plain = st_text_strip_terminal_commands(g_strdup(line->text));
	g_strchomp(g_strdelimit(plain, "\t", ' '));
	st_text_append_printable(g_string_truncate(console->printable, 0), plain);
	st_output_json(output, console->printable->str);
	st_output_puts(output, "]");
}

static bool open_log(StConsole *console, const char *path, GError **error)
{
	console->log =
		st_log_open(path, st_params_int(console->context->params, "console-offset"), error);
	if (!console->log)
		return false;
	while ((console->next = st_log_next(console->log)) && !console->next->has_time)
		add_line(console, console->next, 0);
	return console->next || st_log_check(console->log, error);
}

StConsole *st_console_new(const StWriterContext *context, StCutter *cutter, GError **error)
{
	StOutput *output = st_folder_add(context->folder, "console.js", error);
	if (!output)
		return NULL;
	st_output_puts(output, "const CONSOLE = [");

	StConsole *console = g_new(StConsole, 1);
	*console = (StConsole){context,
			       cutter,
			       st_params_strings(context->params, "console-marks"),
			       output,
			       .text = g_string_new(NULL),
			       .printable = g_string_new(NULL),
			       .log_span = {INT64_MAX, INT64_MIN}};
	const char *path = st_params_string(context->params, "console");
	if (path && !open_log(console, path, error))
		g_clear_pointer(&console, st_console_free);
	return console;
}

void st_console_free(StConsole *console)
{
	st_output_free(console->output);
	g_string_free(console->text, TRUE);
	g_string_free(console->printable, TRUE);
	g_clear_pointer(&console->log, st_log_free);
	g_free(console);
}

/* Reads the file up to `until_ns`. Its lines within `trace` are also marks in the parts. */
static bool read_log(StConsole *console, int64_t until_ns, StSpan trace, GError **error)
{
	for (; console->next && console->next->time_ns <= until_ns;
	     console->next = st_log_next(console->log)) {
		const StLogLine *line = console->next;
		add_line(console, line, 0);
		console->log_span.begin_ns = MIN(console->log_span.begin_ns, line->time_ns);
		console->log_span.end_ns = MAX(console->log_span.end_ns, line->time_ns);
		if (line->time_ns < trace.begin_ns || line->time_ns > trace.end_ns)
			continue;

		console->log_meets_trace = true;
		StEvent mark = {ST_EVENT_MARK, .time_ns = line->time_ns, .name = line->text};
		if (!st_cutter_put(console->cutter, &mark, error))
			return false;
	}
	return true;
}

/* A tracelog event's name ends with its level. LTTng has eight kinds of DEBUG. */
static unsigned mark_level(const char *name)
{
	static const char *const globs[ST_LEVEL_NONE] = {"*_EMERG", "*_ALERT",	 "*_CRIT",
							 "*_ERR",   "*_WARNING", "*_NOTICE",
							 "*_INFO",  "*_DEBUG*"};
	unsigned level = 0;
	while (level < ST_LEVEL_NONE &&
	       !st_text_matches((const char *[]){globs[level], NULL}, name))
		level++;
	return level;
}

static const char *mark_text(StConsole *console, const StEvent *mark)
{
	g_string_assign(console->text, mark->name);
	for (uint32_t i = 0; i < mark->n_args; i++) {
		char buffer[ST_ARG_TEXT_BYTES];
		const char *value = st_arg_text(&mark->args[i], buffer);
		if (g_str_equal(mark->args[i].name, "msg"))
			return g_string_assign(console->text, value)->str;
		g_string_append_printf(console->text, " %s=%s", mark->args[i].name, value);
	}
	return console->text->str;
}

bool st_console_put(StConsole *console, const StEvent *event, GError **error)
{
	if (G_UNLIKELY(console->next && console->next->time_ns <= event->time_ns)) {
		StSpan trace = {MIN(st_cutter_span(console->cutter).begin_ns, event->time_ns),
				event->time_ns};
		if (!read_log(console, event->time_ns, trace, error))
			return false;
	}
	if (G_UNLIKELY(event->kind == ST_EVENT_MARK) &&
	    st_text_matches(console->marks, event->name))
		add_line(console,
			 &(StLogLine){mark_text(console, event), true, event->time_ns,
				      mark_level(event->name)},
			 event->track->id);
	return true;
}

static void note_other_clock(const StConsole *console, StSpan trace)
{
	char seconds[4][ST_PUT_MAX_BYTES];
	int64_t times_ns[] = {console->log_span.begin_ns, console->log_span.end_ns, trace.begin_ns,
			      trace.end_ns};
	for (size_t i = 0; i < G_N_ELEMENTS(times_ns); i++)
		*st_put_fixed(seconds[i], times_ns[i], 9) = '\0';
	st_notes_add(console->context->notes,
		     "no line of %s (%s to %s s) lies within the trace (%s to %s s); if their "
		     "clocks differ, set `console-offset`",
		     st_params_string(console->context->params, "console"), seconds[0], seconds[1],
		     seconds[2], seconds[3]);
}

bool st_console_finish(StConsole *console, GError **error)
{
	if (console->log) {
		StSpan trace = st_cutter_span(console->cutter);
		if (!read_log(console, INT64_MAX, trace, error) ||
		    !st_log_check(console->log, error))
			return false;
		if (!console->log_meets_trace && trace.begin_ns <= trace.end_ns)
			note_other_clock(console, trace);
	}
	if (console->n_omitted)
		st_notes_add(console->context->notes,
			     "the page leaves out the last %" PRIu64 " console lines, which are "
			     "still in the parts; narrow it with `begin` or `console-marks`",
			     console->n_omitted);
	st_output_puts(console->output, "];\n");
	return st_output_commit(console->output, error);
}

uint64_t st_console_count_omitted(const StConsole *console)
{
	return console->n_omitted;
}
