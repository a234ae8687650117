#include "write/writer.h"

#include "write/names.h"
#include "write/perfetto/pftrace.h"

typedef struct {
	StWriter writer;
	StWriterContext context;
	StPftrace *trace; /* NULL until the first event settles the clock. */
} Perfetto;

G_GNUC_NO_INLINE static void start(Perfetto *perfetto, int64_t shift_ns)
{
	perfetto->trace =
		st_pftrace_new(perfetto->context.output, perfetto->context.run->time_unit, shift_ns,
			       st_writer_names(&perfetto->context, ST_FOR_PROGRAM));
}

static void put(StConsumer *consumer, const StEvent *event)
{
	Perfetto *perfetto = (Perfetto *)consumer;
	if (G_UNLIKELY(!perfetto->trace))
		start(perfetto, st_pftrace_shift_ns(perfetto->context.run->first_ns));
	st_pftrace_put(perfetto->trace, event);
}

static StWriter *perfetto_open(const StWriterContext *context, GError **error)
{
	if (st_output_is_terminal(context->output)) {
		st_fail(error, ST_ERROR_PARAMETER,
			"a Perfetto trace is binary: redirect standard output, or set `path`");
		return NULL;
	}
	Perfetto *perfetto = g_new(Perfetto, 1);
	*perfetto = (Perfetto){.writer = {{put}}, .context = *context};
	return &perfetto->writer;
}

static bool finish(StWriter *writer, GError **error G_GNUC_UNUSED)
{
	Perfetto *perfetto = (Perfetto *)writer;
	if (!perfetto->trace)
		start(perfetto, 0);
	st_pftrace_put_caveats(perfetto->trace, perfetto->context.run);
	st_pftrace_finish(perfetto->trace, perfetto->context.notes);
	return true;
}

static void perfetto_free(StWriter *writer)
{
	g_clear_pointer(&((Perfetto *)writer)->trace, st_pftrace_free);
	g_free(writer);
}

const StWriterClass st_perfetto_writer = {
	.name = "perfetto",
	.description = "Write calls as a Perfetto trace",
	.help = "Writes Perfetto's own protobuf format, for ui.perfetto.dev and trace_processor. "
		"Calls are slices, with their source places; a beginning or an end that was not "
		"seen is in the arguments `begin` and `end`. Perfetto loads a few million calls: "
		"for more, use sink.stacktrace.viewer.",
	.default_path = "trace.pftrace",
	.is_timeline = true,
	.load = ST_LOAD_MEDIUM,
	.open = perfetto_open,
	.finish = finish,
	.free = perfetto_free,
};
