/* The source component, for any reader: one port and one trace for each input. */
#include <unistd.h>

#include "base/overlap.h"
#include "base/text.h"
#include "components.h"
#include "encode.h"

#define HEAD_BYTES (64 << 10)
/* Babeltrace sleeps 100 ms after AGAIN, which a writer that is merely slow should not cost. */
#define PATIENCE_MS 100
/* After Ctrl-C, which the writer of a pipe has had too, for it to finish. */
#define LAST_PATIENCE_MS 1000
#define READS_PER_CHECK 1024

typedef struct {
	const StReaderClass *class;
	StParams *params;
} Source;

typedef struct {
	StBatch batch;
	bt_self_message_iterator *self;
	const Source *source;
	const char *path;
	int held; /* The same, as a descriptor. */
	int64_t offset_ns;

	StNotes *notes;
	StReader *reader;
	StQueue queue;
	StEncoder *encoder;
	int64_t origin_ns, last_ns;
	bool has_ended;
	GError *error; /* Reported once the queue is empty. */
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

/* A FIFO is never opened: looking at it would use it up. */
static double recognize(const StReaderClass *class, const char *path, const char *type)
{
	if (g_str_equal(type, "directory"))
		return class->recognize(path, NULL, 0);
	if (!g_str_equal(type, "file") || !g_file_test(path, G_FILE_TEST_IS_REGULAR))
		return 0;
	g_autoptr(StInput) input = st_input_open(path, NULL);
	if (!input)
		return 0;
	StBytes bytes = st_input_peek(input, HEAD_BYTES);
	g_autoptr(GString) head = g_string_new_len((const char *)bytes.at, (gssize)bytes.left);
	return class->recognize(path, head->str, head->len);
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
	bt_value_map_insert_real_entry(
		answer, "weight",
		recognize(class, string_entry(params, "input"), string_entry(params, "type")));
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
	int64_t origin_s = first_ns < 0 ? first_ns / ST_SECOND_NS - 1 : 0;
	bt_clock_class *clock_class =
		bt_clock_class_create(bt_self_message_iterator_borrow_component(iterator->self));
	bt_clock_class_set_name(clock_class, st_time_unit_names[iterator->reader->time_unit]);
	bt_clock_class_set_offset(clock_class, origin_s, 0);
	iterator->origin_ns = origin_s * ST_SECOND_NS;
	iterator->last_ns = first_ns;

	g_autofree char *name = g_path_get_basename(iterator->path);
	iterator->encoder = st_encoder_new(&(StEncoderInfo){
		iterator->self, &iterator->queue, clock_class, name, iterator->reader->time_unit,
		.search = borrow_search(iterator->source),
		.makes_runs = !iterator->reader->stream});
	bt_clock_class_put_ref(clock_class);
}

static void put_record(Iterator *iterator, const StRecord *record)
{
	int64_t time_ns =
		CLAMP(record->time_ns, -ST_TIME_LIMIT_NS, ST_TIME_LIMIT_NS) + iterator->offset_ns;
	time_ns = CLAMP(time_ns, -ST_TIME_LIMIT_NS, ST_TIME_LIMIT_NS);
	if (G_UNLIKELY(!iterator->encoder))
		begin_stream(iterator, time_ns);

	/* Messages must be in order, though a tracer may print one CPU after another. */
	iterator->last_ns = MAX(iterator->last_ns, time_ns);
	st_encoder_put(iterator->encoder, iterator->last_ns - iterator->origin_ns, record,
		       &(StExtras){.late_ns = iterator->last_ns - time_ns});
}

static bool open_reader(Iterator *iterator)
{
	const Source *source = iterator->source;
	iterator->notes = st_notes_new();
	st_queue_init(&iterator->queue);
	st_batch_init(&iterator->batch);
	iterator->has_ended = false;
	g_autoptr(GError) error = NULL;
	iterator->reader =
		source->class->open(iterator->path, source->params, iterator->notes, &error);
	if (!iterator->reader)
		st_glue_iterator_error(iterator->self, error);
	return iterator->reader != NULL;
}

static void close_reader(Iterator *iterator)
{
	if (iterator->reader)
		iterator->source->class->free(g_steal_pointer(&iterator->reader));
	g_clear_pointer(&iterator->encoder, st_encoder_free);
	g_clear_pointer(&iterator->notes, st_notes_free);
	g_clear_error(&iterator->error);
	st_queue_clear(&iterator->queue);
	st_batch_clear(&iterator->batch);
}

StIteratorInitStatus st_source_iterator_init(bt_self_message_iterator *self,
					     bt_self_message_iterator_configuration *configuration,
					     bt_self_component_port_output *port)
{
	Iterator *iterator = g_new0(Iterator, 1);
	iterator->self = self;
	iterator->source =
		bt_self_component_get_data(bt_self_message_iterator_borrow_component(self));
	iterator->path = bt_self_component_port_get_data(
		bt_self_component_port_output_as_self_component_port(port));
	int64_t offset_ns = st_params_int(iterator->source->params, "clock-offset");
	iterator->offset_ns = CLAMP(offset_ns, -ST_TIME_LIMIT_NS, ST_TIME_LIMIT_NS);
	if (!open_reader(iterator)) {
		close_reader(iterator);
		g_free(iterator);
		return BT_MESSAGE_ITERATOR_CLASS_INITIALIZE_METHOD_STATUS_ERROR;
	}
	bt_self_message_iterator_configuration_set_can_seek_forward(configuration, BT_TRUE);
	iterator->held = st_overlap_hold(iterator->path);
	bt_self_message_iterator_set_data(self, iterator);
	return BT_MESSAGE_ITERATOR_CLASS_INITIALIZE_METHOD_STATUS_OK;
}

void st_source_iterator_finalize(bt_self_message_iterator *self)
{
	Iterator *iterator = bt_self_message_iterator_get_data(self);
	if (!iterator)
		return;
	/* At the very end, so that they come after the output, and are seen. Freeing adds some. */
	if (iterator->reader)
		iterator->source->class->free(g_steal_pointer(&iterator->reader));
	st_notes_print(iterator->notes);
	if (iterator->held >= 0)
		close(iterator->held);
	close_reader(iterator);
	g_free(iterator);
}

/* An interrupted reader is brought to its end, so that it puts the records that it holds back. */
static bool wait_for(Iterator *iterator, StInput *stream)
{
	if (st_queue_length(&iterator->queue))
		return st_input_wait(stream, 0);
	if (st_input_wait(stream, PATIENCE_MS))
		return true;
	if (!bt_self_message_iterator_is_interrupted(iterator->self))
		return false;
	if (!st_input_wait(stream, LAST_PATIENCE_MS))
		st_input_stop(stream);
	return true;
}

static void fill_queue(Iterator *iterator, uint64_t capacity)
{
	StReader *reader = iterator->reader;
	for (unsigned i = 1; !iterator->has_ended && st_queue_length(&iterator->queue) < capacity;
	     i++) {
		if (i % READS_PER_CHECK == 0 &&
		    bt_self_message_iterator_is_interrupted(iterator->self))
			return;
		if (reader->stream && !wait_for(iterator, reader->stream))
			return;
		StReadStatus status =
			iterator->source->class->read(reader, &iterator->batch, &iterator->error);
		StRecord scratch = {0};
		for (size_t k = 0; k < iterator->batch.count; k++)
			put_record(iterator,
				   st_batch_expand(&iterator->batch.records[k], &scratch));
		st_batch_empty(&iterator->batch);
		iterator->has_ended = status != ST_READ_MORE;
		if (status != ST_READ_END)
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
	fill_queue(iterator, capacity);
	*count = st_queue_drain(&iterator->queue, batch, capacity);
	if (*count)
		return BT_MESSAGE_ITERATOR_CLASS_NEXT_METHOD_STATUS_OK;
	if (iterator->error) {
		st_glue_iterator_error(self, iterator->error);
		return BT_MESSAGE_ITERATOR_CLASS_NEXT_METHOD_STATUS_ERROR;
	}
	return iterator->has_ended ? BT_MESSAGE_ITERATOR_CLASS_NEXT_METHOD_STATUS_END
				   : BT_MESSAGE_ITERATOR_CLASS_NEXT_METHOD_STATUS_AGAIN;
}

StCanSeekStatus st_source_can_seek_beginning(bt_self_message_iterator *self, bt_bool *can_seek)
{
	const Iterator *iterator = bt_self_message_iterator_get_data(self);
	*can_seek = !g_str_equal(iterator->path, "-") &&
		    g_file_test(iterator->path, G_FILE_TEST_IS_REGULAR | G_FILE_TEST_IS_DIR);
	return BT_MESSAGE_ITERATOR_CLASS_CAN_SEEK_BEGINNING_METHOD_STATUS_OK;
}

StSeekStatus st_source_seek_beginning(bt_self_message_iterator *self)
{
	Iterator *iterator = bt_self_message_iterator_get_data(self);
	close_reader(iterator);
	return open_reader(iterator) ? BT_MESSAGE_ITERATOR_CLASS_SEEK_BEGINNING_METHOD_STATUS_OK
				     : BT_MESSAGE_ITERATOR_CLASS_SEEK_BEGINNING_METHOD_STATUS_ERROR;
}
