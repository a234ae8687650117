/* source.stacktrace.ftrace: Linux's function_graph tracer and trace events, as text or trace.dat.
 */
#include <inttypes.h>

#include "base/text.h"
#include "read/ftrace/dat.h"
#include "read/ftrace/graph.h"
#include "read/lines.h"

#define EXPECTED \
	"function_graph text from tracefs or `trace-cmd report`, such as " \
	"` 0)   0.198 us    |  kfree();`, or a trace.dat that is a regular file"
/* The columns are decided after this many of ftrace's lines. */
#define EARLY_LINES 64
/* A dump after a crash comes at the end of a long log. */
#define SEARCHED_BYTES (4 << 20)

typedef struct {
	char *text;
	uint64_t number;
	StFtraceLine line;
} EarlyLine;

typedef struct {
	StReader reader;
	StLines lines;
	GArray *early;
	unsigned columns;
	bool has_calls, has_switches, has_function_lines;
	int64_t overwritten;
	pid_t child; /* It prints a trace.dat as text; 0 if the input is text itself. */
	bool has_child_finished;
	StFtraceGraph *graph; /* Once the columns are known. */
} Reader;

static bool is_switch_event(const StFtraceLine *line)
{
	return line->kind == ST_FTRACE_EVENT && g_str_equal(line->name, "sched_switch");
}

static bool is_call(const StFtraceLine *line)
{
	return line->kind == ST_FTRACE_ENTRY || line->kind == ST_FTRACE_LEAF ||
	       line->kind == ST_FTRACE_EXIT;
}

/* A call with other columns than the rest was cut, or is source code in the prose around. */
static void add_line(Reader *reader, const StFtraceLine *line, uint64_t number,
		     StCollector *collector)
{
	if (is_call(line) && line->columns != reader->columns) {
		st_lines_skip_earlier(&reader->lines, number, 1);
		return;
	}
	if (line->kind == ST_FTRACE_OVERWRITTEN)
		reader->overwritten = line->lost;
	else
		st_lines_use(&reader->lines);
	reader->has_calls |= is_call(line);
	reader->has_switches |= is_switch_event(line);
	st_ftrace_graph_add(reader->graph, line, collector);
}

static void begin(Reader *reader, StCollector *collector)
{
	const EarlyLine *early = (EarlyLine *)reader->early->data;
	size_t count = reader->early->len;
	bool has_calls = false, has_entries = false;
	for (size_t i = 0; i < count; i++) {
		if (early[i].line.kind != ST_FTRACE_SWITCH)
			reader->columns |= early[i].line.columns;
		has_calls |= is_call(&early[i].line);
		has_entries |= is_call(&early[i].line) && early[i].line.kind != ST_FTRACE_EXIT;
	}
	/* Braces alone are no trace. */
	if (!reader->columns && !has_entries)
		reader->columns = ST_FTRACE_HAS_CPU;

	reader->graph = st_ftrace_graph_new(reader->columns, has_entries);
	if (!(reader->columns & (ST_FTRACE_HAS_TIME | ST_FTRACE_HAS_DURATION)))
		reader->reader.time_unit = ST_TIME_RECORDS;
	else if (!(reader->columns & ST_FTRACE_HAS_TIME) && has_calls)
		st_notes_add(reader->lines.notes,
			     "%s has no timestamps: durations are real, but each task's calls are "
			     "laid end to end; set ftrace's option funcgraph-abstime, and use a "
			     "trace_clock that counts nanoseconds",
			     st_input_name(reader->lines.input));

	bool is_time_cut = count > 1 && early[0].number == 1 &&
			   st_lines_time_is_cut(early[0].line.time_ns, early[1].line.time_ns);
	if (is_time_cut)
		st_lines_skip_cut_start(&reader->lines);
	for (size_t i = is_time_cut; i < count; i++)
		add_line(reader, &early[i].line, early[i].number, collector);
	g_array_set_size(reader->early, 0);
}

static void read_line(Reader *reader, char *text, StCollector *collector)
{
	g_autofree char *copy = reader->graph ? NULL : g_strdup(text);
	uint64_t number = st_input_line_number(reader->lines.input);
	StFtraceLine line;
	st_ftrace_line_parse(copy ? copy : text, &line);
	if (line.kind == ST_FTRACE_DECORATION) {
		reader->has_child_finished = g_str_equal(text, ST_FTRACE_DAT_END);
		return;
	}
	if (line.kind == ST_FTRACE_OTHER || line.kind == ST_FTRACE_FUNCTION) {
		reader->has_function_lines |= line.kind == ST_FTRACE_FUNCTION;
		st_lines_skip(&reader->lines);
	} else if (reader->graph) {
		add_line(reader, &line, number, collector);
	} else {
		g_array_append_vals(reader->early,
				    &(EarlyLine){g_steal_pointer(&copy), number, line}, 1);
		if (reader->early->len == EARLY_LINES)
			begin(reader, collector);
	}
}

static StReadStatus end(Reader *reader, StCollector *collector, GError **error)
{
	StLines *lines = &reader->lines;
	const char *name = st_input_name(lines->input);
	if (!reader->graph)
		begin(reader, collector);
	if (reader->has_function_lines && !reader->has_calls) {
		/* No error: it may merely lie beside the traces that are wanted. */
		st_notes_add(lines->notes,
			     "%s is from ftrace's `function` tracer, which records no returns; use "
			     "function_graph: write that to `current_tracer`, or run `trace-cmd "
			     "record -p function_graph`",
			     name);
		if (!reader->has_switches)
			return ST_READ_END;
	}
	if (!st_ftrace_graph_finish(reader->graph, collector))
		return ST_READ_MORE;

	int64_t last_ns = st_ftrace_graph_explain(reader->graph, name, lines->notes);
	bool is_damaged = reader->child && !reader->has_child_finished;
	if (reader->child && !lines->used) {
		st_fail(error, is_damaged ? ST_ERROR_DAMAGE : ST_ERROR_FORMAT, "%s %s", name,
			is_damaged ? "is damaged or cut short, or too new for this libtracecmd"
				   : "has no events");
		return ST_READ_ERROR;
	}
	if (is_damaged)
		st_record_incomplete(
			collector, last_ns,
			"%s is damaged or cut short: some of its events cannot be read",
			st_text_basename(name));
	if (reader->overwritten)
		st_record_incomplete(collector, last_ns,
				     "the start of %s is missing: ftrace overwrote %" PRId64
				     " events; raise buffer_size_kb",
				     st_text_basename(name), reader->overwritten);
	return st_lines_end(lines, last_ns, collector, error);
}

static StReadStatus reader_read(StReader *base, StBatch *batch, GError **error)
{
	Reader *reader = (Reader *)base;
	char *text = st_lines_next(&reader->lines);
	if (!text)
		return end(reader, &batch->collector, error);
	read_line(reader, text, &batch->collector);
	return ST_READ_MORE;
}

static void early_line_clear(EarlyLine *early)
{
	g_free(early->text);
}

static void reader_free(StReader *base)
{
	Reader *reader = (Reader *)base;
	g_clear_pointer(&reader->graph, st_ftrace_graph_free);
	g_array_unref(reader->early);
	st_lines_clear(&reader->lines);
	if (reader->child)
		st_ftrace_dat_close(reader->child);
	g_free(reader);
}

/* If the input is a regular file in trace-cmd's format, replaces it with its text. */
static bool open_dat(Reader *reader, const char *path, GError **error)
{
	char head[16];
	if (!st_ftrace_dat_begins(head,
				  st_input_read_at(reader->lines.input, 0, head, sizeof(head))))
		return true;
	st_input_free(reader->lines.input);
	reader->lines.input = st_ftrace_dat_open(g_str_equal(path, "-") ? "/dev/stdin" : path,
						 &reader->child, error);
	return reader->lines.input != NULL;
}

static StReader *reader_open(const char *path, const StParams *params G_GNUC_UNUSED, StNotes *notes,
			     GError **error)
{
	Reader *reader = g_new0(Reader, 1);
	reader->early = g_array_new(FALSE, FALSE, sizeof(EarlyLine));
	g_array_set_clear_func(reader->early, (GDestroyNotify)early_line_clear);
	if (!st_lines_open(&reader->lines, path, EXPECTED, notes, error) ||
	    !open_dat(reader, path, error)) {
		reader_free(&reader->reader);
		return NULL;
	}
	/* The child never waits for anything, and Ctrl-C ends no file. */
	reader->reader.stream = reader->child ? NULL : reader->lines.input;
	return &reader->reader;
}

/* Whether the kernel's log at `path` has two calls with durations in its first SEARCHED_BYTES. */
static bool has_dump(const char *path)
{
	g_autoptr(StInput) input = st_input_open(path, NULL);
	unsigned calls = 0;
	for (char *text; input && calls < 2 && st_input_offset(input) < SEARCHED_BYTES &&
			 (text = st_input_line(input));) {
		StFtraceLine line;
		if (strstr(text, " us")) {
			st_ftrace_line_parse(text, &line);
			calls += is_call(&line) && line.duration_ns >= 0;
		}
	}
	return calls == 2;
}

/*
 * It takes two of the scheduler's events, or two calls with a column such as the CPU: source code
 * has none, and uftrace's text has a tid. The `function` tracer's text is claimed so that it can be
 * refused by name. Only a kernel's log is searched past its head.
 */
static double recognize(const char *path, const char *head, size_t head_bytes)
{
	if (head && st_ftrace_dat_begins(head, head_bytes))
		return 1;
	g_auto(GStrv) lines = st_lines_split_head(head, head_bytes);
	size_t evidence = 0, functions = 0;
	bool is_log = false;
	for (char **text = lines; *text && evidence < 2; text++) {
		is_log |= st_ftrace_line_is_logged(*text);
		StFtraceLine line;
		st_ftrace_line_parse(*text, &line);
		functions += line.kind == ST_FTRACE_FUNCTION;
		StSchedKind kind;
		evidence +=
			(line.kind == ST_FTRACE_EVENT && st_sched_find_kind(line.name, &kind)) ||
			(is_call(&line) &&
			 (line.duration_ns >= 0 || line.columns & ~ST_FTRACE_HAS_DURATION));
	}
	if (evidence == 2)
		return 0.7;
	return functions >= 2 || (is_log && has_dump(path)) ? 0.2 : 0;
}

const StReaderClass st_ftrace_reader = {
	.name = "ftrace",
	.description =
		"Read Linux's function_graph tracer and scheduling events, as text or trace.dat",
	.help = "Takes tracefs's `trace` or `trace_pipe`, trace-cmd's trace.dat or its report, and "
		"a "
		"dump in the kernel's log, with any of their optional columns. Each task is a "
		"track. Trace events and interrupts become marks, and lost events gaps. "
		"sched_switch "
		"and sched_waking also give each task's state and its wakers. For text, set the "
		"options funcgraph-abstime, funcgraph-proc, funcgraph-tail and latency-format.",
	.recognize = recognize,
	.open = reader_open,
	.read = reader_read,
	.free = reader_free,
};
