/* sink.stacktrace.calls. A row needs its final depth and caller, so rows are written at the end. */
#include "write/calls/rows.h"
#include "write/store/cursor.h"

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
	StStore *store;
} Calls;

static void put(StConsumer *consumer, const StEvent *event)
{
	Calls *calls = (Calls *)consumer;
	if (G_LIKELY(!calls->writer.error))
		st_store_put(calls->store, event, &calls->writer.error);
}

static StWriter *calls_open(const StWriterContext *context, GError **error G_GNUC_UNUSED)
{
	Calls *calls = g_new(Calls, 1);
	*calls = (Calls){{{put}}, *context, st_store_new(g_get_tmp_dir(), (StStoreUses){0})};
	return &calls->writer;
}

static void calls_free(StWriter *writer)
{
	st_store_free(((Calls *)writer)->store);
	g_free(writer);
}

static bool finish(StWriter *writer, GError **error)
{
	Calls *calls = (Calls *)writer;
	g_autoptr(StCallRows) rows = st_call_rows_new(&calls->context);
	const GPtrArray *tracks = st_store_borrow_tracks(calls->store);
	for (size_t i = 0; i < tracks->len && !st_output_is_closed(calls->context.output); i++)
		if (!st_store_replay(calls->store, tracks->pdata[i],
				     st_call_rows_begin_track(rows, tracks->pdata[i]), error))
			return false;
	return true;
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
	.is_light = true,
	.open = calls_open,
	.finish = finish,
	.free = calls_free,
};
