/* The source component, for any reader: one port and one trace for each input. */
#include "base/text.h"
#include "components/components.h"
#include "convert/discover.h"
#include "messages/encode.h"
#include "messages/steps.h"
#include "read/reading.h"

typedef struct {
	const StReaderClass *class;
	StParams *params;
} Source;

typedef struct {
	bt_self_message_iterator *self;
	const Source *source;
	const char *path;
	StReading *reading; /* NULL if it could not be opened again. */
	StBatch batch;
	StRecord scratch;
	StQueue queue;
	StEncoder *encoder;
	int64_t origin_ns, last_ns;
} Iterator;

static void source_free(Source *source)
{
	g_clear_pointer(&source->params, st_params_free);
	g_free(source);
}

G_DEFINE_AUTOPTR_CLEANUP_FUNC(Source, source_free)

StInitStatus st_source_init(const StReaderClass *class, bt_self_component_source *self,
			    const bt_value *params)
{
	bt_self_component *component = bt_self_component_source_as_self_component(self);
	StTables tables = st_formats_source_tables(class);
	g_autoptr(GError) error = NULL;
	g_autoptr(Source) source = g_new(Source, 1);
	*source = (Source){class, st_glue_params(tables.tables, params, &error)};
	if (!error && !*st_params_strings(source->params, "inputs"))
		st_fail(&error, ST_ERROR_PARAMETER, "parameter `inputs` is empty");
	if (error) {
		st_glue_component_error(component, error);
		return BT_COMPONENT_CLASS_INITIALIZE_METHOD_STATUS_ERROR;
	}

	const char *const *inputs = st_params_strings(source->params, "inputs");
	for (size_t i = 0; inputs[i]; i++) {
		g_autofree char *name = i ? g_strdup_printf("out%zu", i) : g_strdup("out");
		if (bt_self_component_source_add_output_port(self, name, (void *)inputs[i], NULL))
			return BT_COMPONENT_CLASS_INITIALIZE_METHOD_STATUS_ERROR;
	}
	bt_self_component_set_data(component, g_steal_pointer(&source));
	return BT_COMPONENT_CLASS_INITIALIZE_METHOD_STATUS_OK;
}

void st_source_finalize(bt_self_component_source *self)
{
	source_free(bt_self_component_get_data(bt_self_component_source_as_self_component(self)));
}

static const char *string_entry(const bt_value *map, const char *name)
{
	const bt_value *value = map && bt_value_is_map(map)
					? bt_value_map_borrow_entry_value_const(map, name)
					: NULL;
	return value && bt_value_is_string(value) ? bt_value_string_get(value) : "";
}

bt_component_class_query_method_status st_source_query(const StReaderClass *class,
						       const char *object, const bt_value *params,
						       const bt_value **result)
{
	if (!class->recognize || !g_str_equal(object, "babeltrace.support-info"))
		return BT_COMPONENT_CLASS_QUERY_METHOD_STATUS_UNKNOWN_OBJECT;
	bt_value *answer = bt_value_map_create();
	bt_value_map_insert_real_entry(answer, "weight",
				       st_discover_weigh(class, string_entry(params, "input"),
							 string_entry(params, "type")));
	*result = answer;
	return BT_COMPONENT_CLASS_QUERY_METHOD_STATUS_OK;
}

static const StParams *borrow_search(const Source *source)
{
	for (size_t i = 0; i < G_N_ELEMENTS(source->class->params); i++)
		if (source->class->params[i] == st_search_params)
			return source->params;
	return NULL;
}

/* The clock counts from 1970, like LTTng's: the muxer merges no other kind with that. */
static void begin_stream(Iterator *iterator, int64_t first_ns)
{
	g_autoptr(GArray) feeds = st_reading_list_feeds(iterator->reading);
	const StFeedInfo *feed = &g_array_index(feeds, StFeedInfo, 0);
	int64_t origin_s = first_ns < 0 ? first_ns / ST_SECOND_NS - 1 : 0;
	bt_clock_class *clock_class =
		bt_clock_class_create(bt_self_message_iterator_borrow_component(iterator->self));
	bt_clock_class_set_name(clock_class, st_time_unit_names[feed->time_unit]);
	bt_clock_class_set_offset(clock_class, origin_s, 0);
	iterator->origin_ns = origin_s * ST_SECOND_NS;
	iterator->last_ns = first_ns;

	g_autofree char *name = g_path_get_basename(iterator->path);
	iterator->encoder =
		st_encoder_new(&(StEncoderInfo){iterator->self, &iterator->queue, clock_class, name,
						*feed, borrow_search(iterator->source)});
	bt_clock_class_put_ref(clock_class);
}

/* Makes one event of the first of these records, or of the first few, and returns how many. */
static size_t put_records(Iterator *iterator, const StCompactRecord *records, size_t count)
{
	int64_t time_ns = st_time_clamp(records->time_ns);
	if (G_UNLIKELY(!iterator->encoder))
		begin_stream(iterator, time_ns);

	/* Messages must be in order, though a tracer may print one CPU after another. */
	iterator->last_ns = MAX(iterator->last_ns, time_ns);
	uint64_t cycles = iterator->last_ns - iterator->origin_ns;
	bool may_join = records->time_ns == iterator->last_ns && !iterator->reading->reader->stream;
	size_t n_steps = may_join ? st_message_steps_count(records, count) : 0;
	if (n_steps) {
		st_encoder_put_steps(iterator->encoder, cycles, records, n_steps);
		iterator->last_ns = st_time_clamp(records[n_steps - 1].time_ns);
		return n_steps;
	}
	st_encoder_put(iterator->encoder, cycles, st_batch_expand(records, &iterator->scratch),
		       &(StExtras){.late_ns = iterator->last_ns - time_ns});
	return 1;
}

static bool start(Iterator *iterator)
{
	g_autoptr(GError) error = NULL;
	iterator->reading = st_reading_open(iterator->source->class, iterator->path,
					    iterator->source->params, &error);
	if (!iterator->reading) {
		st_glue_iterator_error(iterator->self, error);
		return false;
	}
	st_queue_init(&iterator->queue);
	st_batch_init(&iterator->batch);
	return true;
}

static void stop(Iterator *iterator, bool tells_user)
{
	if (!iterator->reading)
		return;
	st_reading_close(g_steal_pointer(&iterator->reading), tells_user);
	g_clear_pointer(&iterator->encoder, st_encoder_free);
	st_queue_clear(&iterator->queue);
	st_batch_clear(&iterator->batch);
}

StIteratorInitStatus st_source_iterator_init(bt_self_message_iterator *self,
					     bt_self_message_iterator_configuration *configuration,
					     bt_self_component_port_output *port)
{
	g_autofree Iterator *iterator = g_new0(Iterator, 1);
	iterator->self = self;
	iterator->source =
		bt_self_component_get_data(bt_self_message_iterator_borrow_component(self));
	iterator->path = bt_self_component_port_get_data(
		bt_self_component_port_output_as_self_component_port(port));
	if (!start(iterator))
		return BT_MESSAGE_ITERATOR_CLASS_INITIALIZE_METHOD_STATUS_ERROR;
	bt_self_message_iterator_configuration_set_can_seek_forward(configuration, BT_TRUE);
	bt_self_message_iterator_set_data(self, g_steal_pointer(&iterator));
	return BT_MESSAGE_ITERATOR_CLASS_INITIALIZE_METHOD_STATUS_OK;
}

void st_source_iterator_finalize(bt_self_message_iterator *self)
{
	g_autofree Iterator *iterator = bt_self_message_iterator_get_data(self);
	if (iterator)
		stop(iterator, true);
}

/* Stops with an empty queue only at the end, or for a silent pipe or an interruption. */
static void fill_queue(Iterator *iterator)
{
	StReading *reading = iterator->reading;
	StBatch *batch = &iterator->batch;
	bool goes_on = true;
	while (goes_on && !reading->has_ended && !st_queue_length(&iterator->queue)) {
		bool is_interrupted = bt_self_message_iterator_is_interrupted(iterator->self);
		goes_on = st_reading_fill(reading, batch, is_interrupted) && !is_interrupted;
		for (size_t i = 0; i < batch->count;)
			i += put_records(iterator, &batch->records[i], batch->count - i);
		st_batch_empty(batch);
		if (!reading->has_ended || reading->error)
			continue;
		if (!iterator->encoder)
			begin_stream(iterator, 0);
		st_encoder_end(iterator->encoder, 0);
	}
}

StNextStatus st_source_next(bt_self_message_iterator *self, bt_message_array_const batch,
			    uint64_t capacity, uint64_t *count)
{
	Iterator *iterator = bt_self_message_iterator_get_data(self);
	fill_queue(iterator);
	*count = st_queue_drain(&iterator->queue, batch, capacity);
	if (*count)
		return BT_MESSAGE_ITERATOR_CLASS_NEXT_METHOD_STATUS_OK;
	if (iterator->reading->error) {
		st_glue_iterator_error(self, iterator->reading->error);
		return BT_MESSAGE_ITERATOR_CLASS_NEXT_METHOD_STATUS_ERROR;
	}
	return iterator->reading->has_ended ? BT_MESSAGE_ITERATOR_CLASS_NEXT_METHOD_STATUS_END
					    : BT_MESSAGE_ITERATOR_CLASS_NEXT_METHOD_STATUS_AGAIN;
}

StCanSeekStatus st_source_can_seek_beginning(bt_self_message_iterator *self, bt_bool *can_seek)
{
	const Iterator *iterator = bt_self_message_iterator_get_data(self);
	*can_seek = iterator->reading && st_reading_can_rewind(iterator->reading);
	return BT_MESSAGE_ITERATOR_CLASS_CAN_SEEK_BEGINNING_METHOD_STATUS_OK;
}

StSeekStatus st_source_seek_beginning(bt_self_message_iterator *self)
{
	Iterator *iterator = bt_self_message_iterator_get_data(self);
	stop(iterator, false);
	return start(iterator) ? BT_MESSAGE_ITERATOR_CLASS_SEEK_BEGINNING_METHOD_STATUS_OK
			       : BT_MESSAGE_ITERATOR_CLASS_SEEK_BEGINNING_METHOD_STATUS_ERROR;
}
