/* The engine's quick way, through a batch, gives the events that its long way gives. */
#include <inttypes.h>

#include "convert/pipeline.h"

enum { N_CPUS = 2, N_THREADS = 3, N_FUNCTIONS = 4, N_RECORDS = 3000, N_SEEDS = 100 };

typedef struct {
	StConsumer consumer;
	GString *text;
} Log;

static void log_event(StConsumer *consumer, const StEvent *event)
{
	GString *text = ((Log *)consumer)->text;
	g_string_append_printf(
		text, "%d %d %d %d cpu %d depth %u %s %" PRId64 " %" PRId64 " %" PRId64 " %" PRIu64,
		event->track->id, event->kind, event->begin, event->end, event->cpu, event->depth,
		event->function ? event->function->name : "", event->time_ns, event->start_ns,
		event->self_ns, event->count);
	for (size_t i = 0; i < event->n_args; i++)
		g_string_append_printf(text, " %s", event->args[i].text);
	g_string_append_c(text, '\n');
}

typedef struct {
	GRand *random;
	int64_t now_ns;
	struct {
		int cpu, depth;
		uint64_t stack[N_RECORDS];
	} threads[N_THREADS];
} Tracer;

static int pick(Tracer *tracer, int count)
{
	return g_rand_int_range(tracer->random, 0, count);
}

static bool once_in(Tracer *tracer, int count)
{
	return !pick(tracer, count);
}

/* Mostly a call that matches. Else a jump, a silence, a step back in time, a loss or a wait. */
static StRecord invent(Tracer *tracer)
{
	static const StArg args[] = {{"good", ST_ARG_TEXT, .text = "text"},
				     {"bad", ST_ARG_TEXT, .text = "\xff"}};
	int number = pick(tracer, N_THREADS);
	int *cpu = &tracer->threads[number].cpu, *depth = &tracer->threads[number].depth;
	uint64_t *stack = tracer->threads[number].stack;
	if (once_in(tracer, 50))
		*cpu = pick(tracer, N_CPUS);
	tracer->now_ns += once_in(tracer, 50) ? 60000 : pick(tracer, 100) - 5;
	StRecord record = {ST_RECORD(ST_RECORD_ENTRY, tracer->now_ns, 1, 1 + number, *cpu)};

	if (once_in(tracer, 40)) {
		static const StBufferNews news[] = {ST_BUFFER_PACKET_BEGIN, ST_BUFFER_PACKET_END,
						    ST_BUFFER_PACKET_LOST_EVENTS};
		record.kind = ST_RECORD_BUFFER;
		record.news = news[once_in(tracer, 10) ? 2 : pick(tracer, 2)];
		record.count = 3;
		return record;
	}
	if (once_in(tracer, 100)) {
		record.kind = ST_RECORD_STATE;
		record.state = once_in(tracer, 2) ? ST_STATE_RUNNING : ST_STATE_BLOCKED;
		return record;
	}

	if (*depth > 1 && once_in(tracer, 100))
		--*depth;
	if (*depth && once_in(tracer, 2)) {
		record.kind = ST_RECORD_EXIT;
		record.location.address = stack[--*depth];
	} else {
		record.location.address = 0x1000 * (uint64_t)(1 + pick(tracer, N_FUNCTIONS));
		stack[(*depth)++] = record.location.address;
	}
	record.args = args;
	record.n_args = once_in(tracer, 5) ? 1 + pick(tracer, 2) : 0;
	return record;
}

static char *convert(uint32_t seed, bool is_batched)
{
	Log log = {{log_event}, g_string_new(NULL)};
	g_autoptr(StParams) params =
		st_params_new((const StParamSpec *[]){ST_PIPELINE_PARAMS, NULL}, NULL, NULL);
	g_auto(StRun) run = {0};
	g_autoptr(StPipeline) pipeline =
		st_pipeline_new(params, (StPipelineNeeds){0}, NULL, &run, &log.consumer, NULL);
	StFeed *feeds[N_CPUS];
	for (int cpu = 0; cpu < N_CPUS; cpu++)
		feeds[cpu] = st_engine_add_feed(st_pipeline_borrow_engine(pipeline),
						&(StFeedInfo){"", .is_ring_buffer = true}, NULL);
	for (uint64_t i = 1; i <= N_FUNCTIONS; i++) {
		const char name[] = {(char)('a' + i), '\0'};
		st_engine_put(feeds[0],
			      &(StRecord){ST_RECORD(ST_RECORD_SYMBOL, 0, 1, 1, 0),
					  .location = {.address = 0x1000 * i, .name = name},
					  .map.size = 0x100});
	}

	g_autoptr(GRand) random = g_rand_new_with_seed(seed);
	g_autofree Tracer *tracer = g_new0(Tracer, 1);
	tracer->random = random;
	g_auto(StBatch) batch;
	st_batch_init(&batch);
	for (int i = 0; i < N_RECORDS; i++) {
		StRecord record = invent(tracer);
		batch.feed = record.cpu;
		if (is_batched)
			st_record_put(&batch.collector, &record);
		else
			st_engine_put(feeds[batch.feed], &record);
	}
	if (is_batched)
		st_engine_put_batch(feeds, batch.records, batch.count);
	st_pipeline_finish(pipeline);
	return g_string_free(log.text, FALSE);
}

static void test_batch_gives_the_events_of_single_records(void)
{
	for (uint32_t seed = 0; seed < N_SEEDS; seed++) {
		g_autofree char *single = convert(seed, false), *batched = convert(seed, true);
		g_assert_cmpuint(strlen(single), >, (size_t)10 * N_RECORDS);
		g_assert_cmpstr(batched, ==, single);
	}
}

int main(int argc, char **argv)
{
	g_test_init(&argc, &argv, NULL);
	g_test_add_func("/plain-calls/batch-gives-the-events-of-single-records",
			test_batch_gives_the_events_of_single_records);
	return g_test_run();
}
