/* The aggregates' worst case: each of 200 threads calls each of 10,000 functions. */
#include <sys/resource.h>

#include "formats.h"
#include "write/names.h"

extern const StWriterClass st_flamegraph_writer, st_report_writer;

enum { N_THREADS = 200, N_FUNCTIONS = 10000, N_ROUNDS = 2 };
/* Of 64 MB; the rest is for babeltrace2, the libraries and the engine. */
enum { LIMIT_KIB = 50 << 10 };

/* Durations spread evenly over the powers of two from 64 ns to 67 ms. */
static void put_calls(StWriter *writer, const StTrack *tracks, const StFunction *functions)
{
	uint64_t random = 1;
	for (size_t i = 0; i < (size_t)N_ROUNDS * N_THREADS * N_FUNCTIONS; i++) {
		random = random * 6364136223846793005U + 1;
		StEvent event = {
			ST_EVENT_ENTER, .track = &tracks[i / 100 % N_THREADS],
			.function =
				&functions[(i / 100 / N_THREADS * 100 + i % 100) % N_FUNCTIONS]};
		st_event_put(&writer->consumer, &event);
		event.kind = ST_EVENT_LEAVE;
		event.time_ns = event.self_ns = (int64_t)(64 + (random >> 58))
						<< (random >> 32) % 20;
		st_event_put(&writer->consumer, &event);
	}
}

static void test_memory_is_bounded(const void *data)
{
	const StWriterClass *class = data;
	if (!g_test_subprocess()) {
		g_test_trap_subprocess(NULL, 0, G_TEST_SUBPROCESS_INHERIT_STDERR);
		g_test_trap_assert_passed();
		g_test_trap_assert_stdout("*f9999*");
		return;
	}

	struct rusage before;
	getrusage(RUSAGE_SELF, &before);
	StProcess process = {.id = 1, .name = ""};
	StTrack tracks[N_THREADS];
	for (int i = 0; i < N_THREADS; i++)
		tracks[i] = (StTrack){i, &process, .id = i + 1, .name = ""};
	g_autofree StFunction *functions = g_new(StFunction, N_FUNCTIONS);
	g_autofree char(*names)[8] = g_malloc(N_FUNCTIONS * sizeof(*names));
	for (int i = 0; i < N_FUNCTIONS; i++) {
		g_snprintf(names[i], sizeof(*names), "f%d", i);
		functions[i] = (StFunction){i, 0, names[i], "", "", "", "", .short_name = names[i]};
	}

	StTables tables = st_formats_sink_tables(class);
	g_autoptr(StParams) params = st_params_new(tables.tables, NULL, NULL);
	g_autoptr(StOutput) output = st_output_open(NULL, NULL);
	g_auto(StRun) run = {0};
	StWriter *writer = class->open(&(StWriterContext){params, NULL, &run, output}, NULL);
	put_calls(writer, tracks, functions);
	g_assert_true(class->finish(writer, NULL) && st_output_commit(output, NULL));
	class->free(writer);

#ifndef __SANITIZE_ADDRESS__
	struct rusage usage;
	getrusage(RUSAGE_SELF, &usage);
	g_assert_cmpint(usage.ru_maxrss - before.ru_maxrss, <, LIMIT_KIB);
#endif
}

int main(int argc, char **argv)
{
	g_test_init(&argc, &argv, NULL);
	g_test_add_data_func("/report/memory-is-bounded", &st_report_writer,
			     test_memory_is_bounded);
	g_test_add_data_func("/flamegraph/memory-is-bounded", &st_flamegraph_writer,
			     test_memory_is_bounded);
	return g_test_run();
}
