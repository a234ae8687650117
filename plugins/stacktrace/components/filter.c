/* filter.stacktrace.callstack: its own events, merged in time order with those it passes on. */
#include "base/text.h"
#include "components/components.h"
#include "components/intake.h"
#include "convert/pipeline.h"
#include "messages/call-records.h"
#include "messages/encode.h"

/* Beyond this many waiting messages, the entry that holds them up will be late instead. */
#define MAX_PASSING 4096

typedef struct {
	StParams *params;
	bt_self_component_port_input *input;
} Filter;

/* A message to pass on, which waits while `min-duration` holds an earlier entry back. */
typedef struct {
	const bt_message *message;
	int64_t time_ns;
} Passing;

typedef struct {
	bt_self_message_iterator *self;
	const Filter *filter;
	StRun run;
	StNotes *notes;
	StPipeline *pipeline;
	StIntake intake;
	StCallRecorder *calls;
	StQueue queue;
	GQueue passing;

	const bt_clock_class *clock_class;
	StEncoder *encoder;
	size_t n_announced; /* Upstream traces. */
	int64_t now_ns;	    /* Of the last message received, and of the last sent. */
	int64_t sent_ns;
	bool has_ended;
	GError *error; /* Reported once the queue is empty. */
} Iterator;

StInitStatus st_filter_init(bt_self_component_filter *self,
			    bt_self_component_filter_configuration *configuration G_GNUC_UNUSED,
			    const bt_value *params, void *data G_GNUC_UNUSED)
{
	bt_self_component *component = bt_self_component_filter_as_self_component(self);
	StTables tables = st_formats_filter_tables();
	g_autoptr(GError) error = NULL;
	g_autoptr(StParams) checked = st_glue_params(tables.tables, params, &error);
	if (!checked) {
		st_glue_component_error(component, error);
		return BT_COMPONENT_CLASS_INITIALIZE_METHOD_STATUS_ERROR;
	}

	Filter filter = {0};
	if (bt_self_component_filter_add_input_port(self, "in", NULL, &filter.input) ||
	    bt_self_component_filter_add_output_port(self, "out", NULL, NULL))
		return BT_COMPONENT_CLASS_INITIALIZE_METHOD_STATUS_ERROR;
	filter.params = g_steal_pointer(&checked);
	bt_self_component_set_data(component, g_memdup2(&filter, sizeof(filter)));
	return BT_COMPONENT_CLASS_INITIALIZE_METHOD_STATUS_OK;
}

void st_filter_finalize(bt_self_component_filter *self)
{
	Filter *filter =
		bt_self_component_get_data(bt_self_component_filter_as_self_component(self));
	st_params_free(filter->params);
	g_free(filter);
}

static void pass_until(Iterator *iterator, int64_t time_ns)
{
	for (Passing *next; (next = g_queue_peek_head(&iterator->passing)) &&
			    (next->time_ns <= time_ns || iterator->passing.length > MAX_PASSING);) {
		st_queue_push(&iterator->queue, next->message);
		iterator->sent_ns = MAX(iterator->sent_ns, next->time_ns);
		g_free(g_queue_pop_head(&iterator->passing));
	}
}

/* The first value of the clock that is not before `*time_ns`, which becomes that value's time. */
static uint64_t cycles_at(const bt_clock_class *clock_class, int64_t *time_ns)
{
	int64_t origin_ns = 0;
	bt_clock_class_cycles_to_ns_from_origin(clock_class, 0, &origin_ns);
	uint64_t frequency = bt_clock_class_get_frequency(clock_class);
	uint64_t cycles = *time_ns > origin_ns ? (uint64_t)*time_ns - origin_ns : 0;
	if (frequency != ST_SECOND_NS)
		cycles = (uint64_t)((long double)cycles * frequency / ST_SECOND_NS);

	int64_t wanted_ns = *time_ns;
	while (!bt_clock_class_cycles_to_ns_from_origin(clock_class, cycles, time_ns) &&
	       *time_ns < wanted_ns)
		cycles++;
	bt_current_thread_clear_error();
	return cycles;
}

/* It has an upstream clock, since the clocks of one iterator must be of one kind. */
static StEncoder *borrow_encoder(Iterator *iterator)
{
	if (!iterator->encoder)
		iterator->encoder = st_encoder_new(&(StEncoderInfo){
			iterator->self,
			&iterator->queue,
			(bt_clock_class *)iterator->clock_class,
			"stacktrace",
			{.time_unit = iterator->run.time_unit, .holds_calls = true}});
	return iterator->encoder;
}

/* What is learnt late cannot go back in time, so it says how late it is. */
static void put_call(void *data, const StRecord *record, StExtras *extras)
{
	Iterator *iterator = data;
	int64_t time_ns = MIN(record->time_ns, iterator->now_ns);
	pass_until(iterator, time_ns);
	iterator->sent_ns = MAX(iterator->sent_ns, time_ns);
	uint64_t cycles = cycles_at(iterator->clock_class, &iterator->sent_ns);
	extras->late_ns = (int64_t)((uint64_t)iterator->sent_ns - record->time_ns);
	st_encoder_put(borrow_encoder(iterator), cycles, record, extras);
}

/* Tells a sink, even one reading saved CTF, not to make marks of these traces a second time. */
static void announce_traces(Iterator *iterator, int64_t time_ns)
{
	const GPtrArray *traces = st_decoder_borrow_traces(iterator->intake.decoder);
	for (; iterator->n_announced < traces->len; iterator->n_announced++) {
		const StTraceInfo *trace = traces->pdata[iterator->n_announced];
		StRecord record = {ST_RECORD_INPUT, time_ns, .name = trace->fingerprint};
		if (trace->foreign)
			put_call(iterator, &record, &(StExtras){0});
	}
}

/* Takes the message's reference. */
static void put_message(Iterator *iterator, const bt_message *message)
{
	const bt_clock_snapshot *snapshot = st_glue_snapshot(message);
	if (snapshot) {
		int64_t time_ns = st_glue_ns(snapshot);
		if (!iterator->clock_class) {
			iterator->clock_class =
				bt_clock_snapshot_borrow_clock_class_const(snapshot);
			bt_clock_class_get_ref(iterator->clock_class);
			iterator->now_ns = time_ns - (time_ns > INT64_MIN);
		}
		announce_traces(iterator, iterator->now_ns);
		iterator->now_ns = time_ns;
	}

	if (!iterator->error && st_decoder_put(iterator->intake.decoder, message,
					       &iterator->error) == ST_DECODED_OTHER) {
		Passing passing = {message, iterator->now_ns};
		g_queue_push_tail(&iterator->passing, g_memdup2(&passing, sizeof(passing)));
	} else {
		bt_message_put_ref(message);
	}
	if (iterator->passing.head)
		pass_until(iterator, st_pipeline_advance(iterator->pipeline, iterator->now_ns));
}

static void finish(Iterator *iterator)
{
	iterator->has_ended = true;
	st_decoder_flush(iterator->intake.decoder);
	if (st_decoder_check(iterator->intake.decoder, &iterator->error) && iterator->clock_class) {
		st_pipeline_finish(iterator->pipeline);
		st_call_recorder_finish(iterator->calls, &iterator->run, iterator->now_ns);
		pass_until(iterator, INT64_MAX);
		borrow_encoder(iterator);
	}
	pass_until(iterator, INT64_MAX);
	if (iterator->encoder)
		st_encoder_end(iterator->encoder,
			       cycles_at(iterator->clock_class, &iterator->sent_ns));
}

static bt_message_iterator *connect_upstream(void *data)
{
	Iterator *iterator = data;
	bt_self_component_port_input *port = iterator->filter->input;
	bt_message_iterator *upstream = NULL;
	if (!bt_port_is_connected(
		    bt_port_input_as_port_const(bt_self_component_port_input_as_port_input(port))))
		st_glue_iterator_error(
			iterator->self,
			&(GError){.message = "nothing is connected to the port `in`"});
	else if (bt_message_iterator_create_from_message_iterator(iterator->self, port, &upstream))
		upstream = NULL;
	return upstream;
}

static bool is_interrupted(void *data)
{
	return bt_self_message_iterator_is_interrupted(((Iterator *)data)->self);
}

/* Takes `upstream`'s reference. Stop it after a failure too. */
static bool start(Iterator *iterator, bt_message_iterator *upstream)
{
	*iterator = (Iterator){iterator->self, iterator->filter, .now_ns = INT64_MIN,
			       .sent_ns = INT64_MIN};
	iterator->calls = st_call_recorder_new(put_call, iterator);
	st_queue_init(&iterator->queue);
	g_autoptr(GError) error = NULL;
	const StParams *params = iterator->filter->params;
	iterator->notes = st_notes_new();
	iterator->pipeline =
		st_pipeline_new(params, (StPipelineNeeds){0}, iterator->notes, &iterator->run,
				st_call_recorder_borrow_consumer(iterator->calls), &error);
	if (!iterator->pipeline) {
		bt_message_iterator_put_ref(upstream);
		st_glue_iterator_error(iterator->self, error);
		return false;
	}
	st_intake_start(&iterator->intake, upstream,
			&(StUpstream){connect_upstream, is_interrupted, iterator},
			(StDecoderInfo){st_pipeline_borrow_engine(iterator->pipeline),
					iterator->notes, st_params_strings(params, "marks")});
	return true;
}

static void stop(Iterator *iterator)
{
	pass_until(iterator, INT64_MAX);
	st_queue_clear(&iterator->queue);
	g_clear_pointer(&iterator->encoder, st_encoder_free);
	bt_clock_class_put_ref(iterator->clock_class);
	st_intake_clear(&iterator->intake);
	g_clear_pointer(&iterator->pipeline, st_pipeline_free);
	st_notes_free(iterator->notes);
	st_run_clear(&iterator->run);
	st_call_recorder_free(iterator->calls);
	g_clear_error(&iterator->error);
}

StIteratorInitStatus st_filter_iterator_init(bt_self_message_iterator *self,
					     bt_self_message_iterator_configuration *configuration,
					     bt_self_component_port_output *port G_GNUC_UNUSED)
{
	g_autofree Iterator *iterator = g_new0(Iterator, 1);
	iterator->self = self;
	iterator->filter =
		bt_self_component_get_data(bt_self_message_iterator_borrow_component(self));
	bt_message_iterator *upstream = connect_upstream(iterator);
	if (!upstream)
		return BT_MESSAGE_ITERATOR_CLASS_INITIALIZE_METHOD_STATUS_ERROR;
	if (!start(iterator, upstream)) {
		stop(iterator);
		return BT_MESSAGE_ITERATOR_CLASS_INITIALIZE_METHOD_STATUS_ERROR;
	}
	bt_self_message_iterator_configuration_set_can_seek_forward(
		configuration, bt_message_iterator_can_seek_forward(upstream));
	bt_self_message_iterator_set_data(self, g_steal_pointer(&iterator));
	return BT_MESSAGE_ITERATOR_CLASS_INITIALIZE_METHOD_STATUS_OK;
}

void st_filter_iterator_finalize(bt_self_message_iterator *self)
{
	g_autofree Iterator *iterator = bt_self_message_iterator_get_data(self);
	if (!iterator)
		return;
	if (iterator->intake.decoder && !iterator->error) {
		if (!st_decoder_is_summarized(iterator->intake.decoder))
			st_engine_summarize(st_pipeline_borrow_engine(iterator->pipeline));
		st_notes_print(iterator->notes);
	}
	stop(iterator);
}

StNextStatus st_filter_next(bt_self_message_iterator *self, bt_message_array_const batch,
			    uint64_t capacity, uint64_t *count)
{
	Iterator *iterator = bt_self_message_iterator_get_data(self);
	while (!st_queue_length(&iterator->queue)) {
		if (iterator->error) {
			st_glue_iterator_error(self, iterator->error);
			return BT_MESSAGE_ITERATOR_CLASS_NEXT_METHOD_STATUS_ERROR;
		}
		if (iterator->has_ended)
			return BT_MESSAGE_ITERATOR_CLASS_NEXT_METHOD_STATUS_END;
		if (is_interrupted(iterator))
			return BT_MESSAGE_ITERATOR_CLASS_NEXT_METHOD_STATUS_AGAIN;

		bt_message_array_const received;
		uint64_t n_received;
		bt_message_iterator_next_status status =
			bt_message_iterator_next(iterator->intake.iterator, &received, &n_received);
		if (status == BT_MESSAGE_ITERATOR_NEXT_STATUS_END)
			finish(iterator);
		else if (status)
			return (StNextStatus)status;
		for (uint64_t i = 0; !status && i < n_received; i++)
			put_message(iterator, received[i]);
		if (!iterator->error)
			st_engine_check(st_pipeline_borrow_engine(iterator->pipeline),
					&iterator->error);
	}
	*count = st_queue_drain(&iterator->queue, batch, capacity);
	return BT_MESSAGE_ITERATOR_CLASS_NEXT_METHOD_STATUS_OK;
}

StCanSeekStatus st_filter_can_seek_beginning(bt_self_message_iterator *self, bt_bool *can_seek)
{
	Iterator *iterator = bt_self_message_iterator_get_data(self);
	return (StCanSeekStatus)bt_message_iterator_can_seek_beginning(iterator->intake.iterator,
								       can_seek);
}

StSeekStatus st_filter_seek_beginning(bt_self_message_iterator *self)
{
	Iterator *iterator = bt_self_message_iterator_get_data(self);
	bt_message_iterator_seek_beginning_status status =
		bt_message_iterator_seek_beginning(iterator->intake.iterator);
	if (status)
		return (StSeekStatus)status;
	bt_message_iterator *upstream = g_steal_pointer(&iterator->intake.iterator);
	stop(iterator);
	return start(iterator, upstream)
		       ? BT_MESSAGE_ITERATOR_CLASS_SEEK_BEGINNING_METHOD_STATUS_OK
		       : BT_MESSAGE_ITERATOR_CLASS_SEEK_BEGINNING_METHOD_STATUS_ERROR;
}
