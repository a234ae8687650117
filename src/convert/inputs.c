#include "convert/inputs.h"

#include "base/heap.h"
#include "base/relay.h"
#include "read/reading.h"

typedef struct {
	StInputQueries queries;
	StInputs *inputs;
	StReading *reading;
	char *own_recording; /* The name for feeds that give none. */
	GArray *infos;	     /* Of StFeedInfo; NULL until the first record. */
	GPtrArray *feeds;

	/* The records of `batch` from `next` on have not gone to the engine. */
	StBatch *batch;
	size_t next;
	int64_t reached_ns; /* The latest time so far: a tracer may print one CPU after another. */
	StBatch batches[ST_RELAY_BUFFERS];
	StRelay *relay; /* While a thread fills them. */
	bool is_using_relay;

	StReading *second_pass;
} Input;

struct StInputs {
	StPipeline *pipeline;
	GPtrArray *all;
	StHeap waiting; /* By the time that each has reached. */
	unsigned n_threads;
	bool has_begun, is_hushed;
};

static const char *recording_of(const Input *input, const StFeedInfo *info)
{
	return info->recording ? info->recording : input->own_recording;
}

/* A failure here only ends the reading ahead: the first pass will meet it, and report it. */
static int64_t read_ahead(StInputQueries *queries)
{
	Input *input = (Input *)queries;
	const StReading *first = input->reading;
	if (!input->second_pass)
		input->second_pass =
			st_reading_open(first->class, first->path, first->params, NULL);
	if (!input->second_pass)
		return INT64_MAX;

	g_auto(StBatch) batch;
	st_batch_init(&batch);
	st_reading_fill(input->second_pass, &batch, false);
	int64_t reached_ns = INT64_MIN;
	for (const StCompactRecord *record = batch.records; record < batch.records + batch.count;
	     record++) {
		const StFeedInfo *info = &g_array_index(input->infos, StFeedInfo, record->feed);
		if (record->is_whole)
			st_engine_put_ahead(st_pipeline_borrow_engine(input->inputs->pipeline),
					    recording_of(input, info), record->whole);
		reached_ns = record->time_ns;
	}
	return input->second_pass->has_ended ? INT64_MAX : reached_ns;
}

static void input_free(Input *input)
{
	g_clear_pointer(&input->relay, st_relay_free);
	st_reading_close(input->reading, !input->inputs->is_hushed);
	if (input->second_pass)
		st_reading_close(input->second_pass, false);
	for (size_t i = 0; i < ST_RELAY_BUFFERS; i++)
		st_batch_clear(&input->batches[i]);
	g_clear_pointer(&input->infos, g_array_unref);
	g_ptr_array_unref(input->feeds);
	g_free(input->own_recording);
	g_free(input);
}

static bool add_input(StInputs *inputs, const StOwnSource *source, const char *path, GError **error)
{
	StReading *reading = st_reading_open(source->reader, path, source->params, error);
	if (!reading)
		return false;
	Input *input = g_new(Input, 1);
	*input = (Input){
		.queries.read_ahead = st_reading_can_rewind(reading) ? read_ahead : NULL,
		.inputs = inputs,
		.reading = reading,
		.own_recording = g_strdup_printf("input %u", inputs->all->len),
		.feeds = g_ptr_array_new(),
		.batch = input->batches,
		.reached_ns = INT64_MIN,
	};
	for (size_t i = 0; i < ST_RELAY_BUFFERS; i++)
		st_batch_init(&input->batches[i]);
	st_heap_add(&inputs->waiting, INT64_MIN, inputs->all->len, input);
	g_ptr_array_add(inputs->all, input);
	return true;
}

StInputs *st_inputs_open(const GPtrArray *sources, StPipeline *pipeline, unsigned n_threads,
			 GError **error)
{
	g_autoptr(StInputs) inputs = g_new(StInputs, 1);
	*inputs = (StInputs){pipeline, g_ptr_array_new_with_free_func((GDestroyNotify)input_free),
			     .n_threads = n_threads};
	for (size_t i = 0; i < sources->len; i++) {
		const StOwnSource *source = sources->pdata[i];
		const char *const *paths = st_params_strings(source->params, "inputs");
		for (size_t k = 0; paths[k] && !(k && source->reader->takes_all_inputs); k++)
			if (!add_input(inputs, source, paths[k], error))
				return NULL;
	}
	return g_steal_pointer(&inputs);
}

void st_inputs_free(StInputs *inputs)
{
	g_ptr_array_unref(inputs->all);
	st_heap_clear(&inputs->waiting);
	g_free(inputs);
}

void st_inputs_hush(StInputs *inputs)
{
	inputs->is_hushed = true;
}

/* A reader may learn its unit of time only from its first record. */
static void add_feeds(Input *input)
{
	StEngine *engine = st_pipeline_borrow_engine(input->inputs->pipeline);
	input->infos = st_reading_list_feeds(input->reading);
	for (size_t i = 0; i < input->infos->len; i++) {
		StFeedInfo info = g_array_index(input->infos, StFeedInfo, i);
		info.recording = recording_of(input, &info);
		if (!info.owner)
			info.owner = input;
		g_ptr_array_add(input->feeds, st_engine_add_feed(engine, &info, &input->queries));
	}
}

/*
 * The reader works in a batch of this thread's own, which is then copied in one piece. Storing each
 * record where the other processor has just read would wait for that processor every time.
 */
static void fill_batches(StRelay *relay, void *data)
{
	Input *input = data;
	g_auto(StBatch) own;
	st_batch_init(&own);
	for (int place; !input->reading->has_ended && (place = st_relay_to_fill(relay)) >= 0;
	     st_relay_pass(relay)) {
		st_reading_fill(input->reading, &own, false);
		st_batch_move(&input->batches[place], &own);
	}
	st_relay_close(relay);
}

/* Returns false once the thread has no more, and has ended. */
static bool take_from_thread(Input *input)
{
	if (input->is_using_relay)
		st_relay_give_back(input->relay);
	int place = st_relay_to_use(input->relay);
	input->is_using_relay = place >= 0;
	if (input->is_using_relay)
		input->batch = &input->batches[place];
	else
		g_clear_pointer(&input->relay, st_relay_free);
	return input->is_using_relay;
}

/* Once the first event has settled `begin`, a reader may skip to it, and then be left alone. */
static void start_thread(Input *input)
{
	StInputs *inputs = input->inputs;
	const StReading *reading = input->reading;
	if (!inputs->has_begun || !inputs->n_threads || !input->infos || reading->has_ended ||
	    !input->queries.read_ahead)
		return;
	inputs->n_threads--;
	input->relay = st_relay_new(fill_batches, input);
}

static StInputsStatus refill(Input *input, bool has_interrupted, GError **error)
{
	StReading *reading = input->reading;
	input->next = 0;
	if (!input->relay)
		start_thread(input);
	if (input->relay && take_from_thread(input))
		return ST_INPUTS_MORE;

	st_batch_empty(input->batch);
	bool is_ready = st_reading_fill(reading, input->batch, has_interrupted);
	if (!input->infos && (input->batch->count || reading->has_ended))
		add_feeds(input);
	if (input->batch->count || !reading->has_ended)
		return is_ready ? ST_INPUTS_MORE : ST_INPUTS_QUIET;
	if (!reading->error)
		return ST_INPUTS_END;
	g_propagate_error(error, g_steal_pointer(&reading->error));
	return ST_INPUTS_ERROR;
}

/* Gives the engine the first input's records, until it is another one's turn. */
static void put_records(StHeap *waiting, Input *input)
{
	const StCompactRecord *records = input->batch->records;
	size_t end = input->batch->count;
	if (waiting->count > 1) {
		/* It is first with the time of its next record, or else it has yet to show that. */
		bool is_due = waiting->entries->time_ns >= records[input->next].time_ns;
		for (end = input->next + is_due; end < input->batch->count; end++) {
			input->reached_ns = MAX(input->reached_ns, records[end].time_ns);
			if (input->reached_ns >= waiting->rival_ns)
				break;
		}
		st_heap_move_first(waiting, input->reached_ns);
	}
	st_engine_put_batch((StFeed **)input->feeds->pdata, records + input->next,
			    end - input->next);
	input->next = end;
}

static void begin(StInputs *inputs)
{
	int64_t begin_ns;
	inputs->has_begun = st_pipeline_find_begin(inputs->pipeline, &begin_ns);
	for (size_t i = 0; inputs->has_begun && begin_ns > INT64_MIN && i < inputs->all->len; i++) {
		const StReading *reading = ((Input *)inputs->all->pdata[i])->reading;
		int64_t offset_ns = st_time_clamp(st_params_int(reading->params, "clock-offset"));
		if (reading->class->skip_to && !reading->has_ended)
			reading->class->skip_to(reading->reader,
						st_time_clamp(begin_ns) - offset_ns);
	}
}

StInputsStatus st_inputs_step(StInputs *inputs, bool has_interrupted, GError **error)
{
	if (!inputs->has_begun)
		begin(inputs);
	Input *input = st_heap_first(&inputs->waiting);
	if (!input)
		return ST_INPUTS_END;
	if (input->next == input->batch->count) {
		StInputsStatus status = refill(input, has_interrupted, error);
		if (status == ST_INPUTS_END)
			st_heap_remove_first(&inputs->waiting);
		else if (status != ST_INPUTS_MORE)
			return status;
	}
	while ((input = st_heap_first(&inputs->waiting)) && input->next < input->batch->count)
		put_records(&inputs->waiting, input);
	return ST_INPUTS_MORE;
}

bool st_inputs_read_all(StInputs *inputs, GError **error)
{
	StEngine *engine = st_pipeline_borrow_engine(inputs->pipeline);
	StInputsStatus status;
	do
		status = st_inputs_step(inputs, false, error);
	while (status != ST_INPUTS_END && status != ST_INPUTS_ERROR &&
	       st_engine_check(engine, NULL) && !st_pipeline_has_enough(inputs->pipeline, false));
	if (status == ST_INPUTS_ERROR || !st_engine_check(engine, error))
		return false;
	st_pipeline_finish(inputs->pipeline);
	return true;
}
