/* sink.stacktrace.calls. A row needs its final depth and caller, so rows are written at the end. */
#include "write/calls/rows.h"

static const StParamSpec params[] = {
	{"format", ST_PARAM_CHOICE, "csv", "CSV with a heading, or one JSON object on each line.",
	 "csv|jsonl"},
	{"source-lines", ST_PARAM_BOOL, "false", "Add each function's binary, file and line."},
	{"timestamps", ST_PARAM_BOOL, "false",
	 "Give `start` by the trace's own clock, instead of from its first event."},
	{0},
};

typedef struct {
	StWriter writer;
	StWriterContext context;
	StLedger *ledger;
} Calls;

static void put(StConsumer *consumer, const StEvent *event)
{
	Calls *calls = (Calls *)consumer;
	st_ledger_put(calls->ledger, event, &calls->writer.error);
}

static StWriter *calls_open(const StWriterContext *context, GError **error G_GNUC_UNUSED)
{
	Calls *calls = g_new(Calls, 1);
	*calls = (Calls){{{put}}, *context, st_ledger_new()};
	return &calls->writer;
}

static void calls_free(StWriter *writer)
{
	st_ledger_free(((Calls *)writer)->ledger);
	g_free(writer);
}

static bool finish(StWriter *writer, GError **error)
{
	Calls *calls = (Calls *)writer;
	return st_call_rows_write(&calls->context, calls->ledger, error);
}

const StWriterClass st_calls_writer = {
	.name = "calls",
	.description = "Write one row for each call, for SQL and data frames",
	.help = "Each row has a call's name, thread, depth, start, duration, self time and "
		"arguments, how its ends are known, and the id of its caller's row. Load the rows "
		"into sqlite3, DuckDB or pandas to ask questions of your own.",
	.params = params,
	.terminal = ST_TERMINAL_AT_THE_END,
	.is_timeline = true,
	.load = ST_LOAD_LIGHT,
	.open = calls_open,
	.finish = finish,
	.free = calls_free,
};
