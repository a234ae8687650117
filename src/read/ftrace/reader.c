/* source.stacktrace.ftrace: the text of Linux's function_graph tracer. */
#include <inttypes.h>

#include "read/ftrace/graph.h"
#include "read/lines.h"

#define EXPECTED \
	"function_graph text from tracefs or `trace-cmd report`, such as " \
	"` 0)   0.198 us    |  kfree();`"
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
	bool has_calls, has_function_lines;
	StFtraceGraph *graph; /* Once the columns are known. */
} Reader;

static bool is_call(const StFtraceLine *line)
{
	return line->kind == ST_FTRACE_ENTRY || line->kind == ST_FTRACE_LEAF ||
	       line->kind == ST_FTRACE_EXIT;
}

/* A call with other columns than the rest was cut, or is source code in the prose around. */
static void add_line(Reader *reader, const StFtraceLine *line, uint64_t number,
		     StRecorder *recorder)
{
	if (is_call(line) && line->columns != reader->columns) {
		st_lines_skip_earlier(&reader->lines, number, 1);
		return;
	}
	st_lines_use(&reader->lines);
	reader->has_calls |= is_call(line);
	st_ftrace_graph_add(reader->graph, line, recorder);
}

static void begin(Reader *reader, StRecorder *recorder)
{
	const EarlyLine *early = (EarlyLine *)reader->early->data;
	size_t count = reader->early->len;
	bool has_calls = false, has_entries = false;
	for (size_t i = 0; i < count; i++) {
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
			     "laid end to end; set ftrace's option funcgraph-abstime",
			     st_input_name(reader->lines.input));

	bool is_time_cut = count > 1 && early[0].number == 1 &&
			   st_lines_time_is_cut(early[0].line.time_ns, early[1].line.time_ns);
	if (is_time_cut)
		st_lines_skip_earlier(&reader->lines, 1, 1);
	for (size_t i = is_time_cut; i < count; i++)
		add_line(reader, &early[i].line, early[i].number, recorder);
	g_array_set_size(reader->early, 0);
}

static void read_line(Reader *reader, char *text, StRecorder *recorder)
{
	g_autofree char *copy = reader->graph ? NULL : g_strdup(text);
	uint64_t number = st_input_line_number(reader->lines.input);
	StFtraceLine line;
	st_ftrace_line_parse(copy ? copy : text, &line);
	if (line.kind == ST_FTRACE_DECORATION)
		return;
	if (line.kind == ST_FTRACE_OTHER || line.kind == ST_FTRACE_FUNCTION) {
		reader->has_function_lines |= line.kind == ST_FTRACE_FUNCTION;
		st_lines_skip(&reader->lines);
	} else if (reader->graph) {
		add_line(reader, &line, number, recorder);
	} else {
		g_array_append_vals(reader->early,
				    &(EarlyLine){g_steal_pointer(&copy), number, line}, 1);
		if (reader->early->len == EARLY_LINES)
			begin(reader, recorder);
	}
}

static StReadStatus end(Reader *reader, StRecorder *recorder, GError **error)
{
	const char *name = st_input_name(reader->lines.input);
	if (!reader->graph)
		begin(reader, recorder);
	if (reader->has_function_lines && !reader->has_calls) {
		/* No error: it may merely lie beside the traces that are wanted. */
		st_notes_add(reader->lines.notes,
			     "%s is from ftrace's `function` tracer, which records no returns; use "
			     "function_graph: write that to `current_tracer`, or run `trace-cmd "
			     "record -p function_graph`",
			     name);
		return ST_READ_END;
	}
	if (!st_ftrace_graph_finish(reader->graph, recorder))
		return ST_READ_MORE;
	uint64_t late = st_ftrace_graph_late_callers(reader->graph);
	if (late)
		st_notes_add(
			reader->lines.notes,
			"%s: calls with no opening line that closed too many lines after their "
			"first callees, which are shown before them: %" PRIu64
			"; trace fewer tasks, or raise `tracing_thresh`",
			name, late);
	return st_lines_end(&reader->lines, 0, recorder, error);
}

static StReadStatus reader_read(StReader *base, StBatch *batch, GError **error)
{
	Reader *reader = (Reader *)base;
	char *text = st_input_line(reader->lines.input);
	if (!text)
		return end(reader, &batch->recorder, error);
	read_line(reader, text, &batch->recorder);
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
	g_free(reader);
}

static StReader *reader_open(const char *path, const StParams *params G_GNUC_UNUSED, StNotes *notes,
			     GError **error)
{
	StLines lines;
	if (!st_lines_open(&lines, path, EXPECTED, notes, error))
		return NULL;
	Reader *reader = g_new(Reader, 1);
	*reader = (Reader){
		{.stream = lines.input}, lines, g_array_new(FALSE, FALSE, sizeof(EarlyLine))};
	g_array_set_clear_func(reader->early, (GDestroyNotify)early_line_clear);
	return &reader->reader;
}

/*
 * Two calls with a CPU or a duration: source code has neither, and uftrace's text has a tid. Past
 * the head only durations count, and other readers come first. The `function` tracer's text is
 * claimed so that it can be refused by name.
 */
static double recognize(const char *path, const char *head, size_t head_bytes)
{
	g_autoptr(StInput) input = head ? st_input_open(path, NULL) : NULL;
	if (!input)
		return 0;
	size_t limit = strlen(head) < head_bytes ? strlen(head) : SEARCHED_BYTES;
	unsigned calls = 0, functions = 0;
	for (char *text; st_input_offset(input) < limit && (text = st_input_line(input));) {
		bool is_head = st_input_offset(input) <= head_bytes;
		StFtraceLine line;
		st_ftrace_line_parse(text, &line);
		functions += line.kind == ST_FTRACE_FUNCTION;
		calls += is_call(&line) && (line.duration_ns >= 0 ||
					    (is_head && line.columns & ~ST_FTRACE_HAS_DURATION));
		if (calls == 2)
			return is_head ? 0.7 : 0.2;
	}
	return functions >= 2 ? 0.2 : 0;
}

const StReaderClass st_ftrace_reader = {
	.name = "ftrace",
	.description = "Read the text of Linux's function_graph tracer",
	.help = "Takes tracefs's `trace` or `trace_pipe`, the output of `trace-cmd report` and a "
		"dump in the kernel's log, with any of their optional columns. Each task is a "
		"track. Trace events and interrupts become marks, and lost events gaps. Record "
		"with the options "
		"funcgraph-abstime, funcgraph-proc and funcgraph-tail for real times, tasks and "
		"all names.",
	.recognize = recognize,
	.open = reader_open,
	.read = reader_read,
	.free = reader_free,
};
