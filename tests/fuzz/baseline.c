/* A stored report: read, matched with a small run, judged and written in each format. */
#include "formats.h"
#include "fuzz.h"
#include "write/writer.h"

extern const StWriterClass st_report_writer;

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	static const char *const formats[] = {"table", "json", "csv"};
	GVariant *given = g_variant_new_parsed(
		"{'baseline': <%s>, 'format': <%s>, 'sort': <'change'>, "
		"'budgets': <{'function': <'*'>, 'calls': <'-1'>, 'total': <'+10%'>}>}",
		fuzz_file(data, size), formats[size % G_N_ELEMENTS(formats)]);
	StTables tables = st_formats_sink_tables(&st_report_writer);
	g_autoptr(StParams) params = st_params_new(tables.tables, given, NULL);
	g_autoptr(StOutput) output = st_output_open("/dev/null", NULL);
	g_autoptr(GError) error = NULL;
	StRun run = {0};
	StWriter *writer =
		st_report_writer.open(&(StWriterContext){params, NULL, &run, output}, &error);
	if (!writer)
		return 0;

	StTrack track = {.process = &(StProcess){.name = ""}, .name = ""};
	StFunction function = {0, 0, "parse", "", "", "", "", .short_name = "parse"};
	StEvent event = {ST_EVENT_ENTER, .track = &track, .function = &function};
	st_event_put(&writer->consumer, &event);
	event.kind = ST_EVENT_LEAVE;
	event.time_ns = event.self_ns = 1000;
	st_event_put(&writer->consumer, &event);
	st_report_writer.finish(writer, &error);
	st_report_writer.free(writer);
	return 0;
}
