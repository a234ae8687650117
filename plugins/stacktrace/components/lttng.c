#include "components/lttng.h"

#include "messages/lttng-fields.h"
#include "messages/lttng-streams.h"
#include "read/lttng/merge.h"

const char st_lttng_description[] = "Read LTTng traces, as source.ctf.fs does but faster";

const char st_lttng_help[] =
	"Emits the same messages as source.ctf.fs for the CTF 1.8 traces that LTTng writes, "
	"already merged in time order on one port. It declines any other layout, and is never "
	"chosen automatically. The query `stacktrace.can-read` takes the same parameters and "
	"answers with `accepted`, `damaged` and `reason`.";

const StParamSpec st_lttng_params[] = {
	{"inputs", ST_PARAM_STRINGS, NULL, "Trace directories, or directories above them.",
	 .required = true},
	{0},
};

typedef struct {
	StLttngRecording *recording;
	GArray *outputs;
	StNotes *notes;

} Source;

typedef struct {
	const Source *source;

	StLttngMerge *merge;
	bt_packet **packets; /* The open one of each stream. */
	GError *error;	     /* Reported after the messages that came before it. */
} Iterator;

static StLttngRecording *open_recording(const bt_value *given, GError **error)
{
	g_autoptr(StParams) params =
		st_glue_params((const StParamSpec *[]){st_lttng_params, NULL}, given, error);
	if (!params)
		return NULL;
	const char *const *inputs = st_params_strings(params, "inputs");
	if (!*inputs) {
		st_fail(error, ST_ERROR_PARAMETER, "parameter `inputs` is empty");
		return NULL;
	}
	return st_lttng_recording_open(inputs, error);
}

bt_component_class_query_method_status
st_lttng_query(bt_self_component_class_source *self G_GNUC_UNUSED,
	       bt_private_query_executor *executor G_GNUC_UNUSED, const char *object,
	       const bt_value *params, void *data G_GNUC_UNUSED, const bt_value **result)
{
	if (!g_str_equal(object, "stacktrace.can-read"))
		return BT_COMPONENT_CLASS_QUERY_METHOD_STATUS_UNKNOWN_OBJECT;
	g_autoptr(GError) error = NULL;
	g_autoptr(StLttngRecording) recording = open_recording(params, &error);
	bt_value *answer = bt_value_map_create();
	bt_value_map_insert_bool_entry(answer, "accepted", recording != NULL);
	bt_value_map_insert_bool_entry(answer, "damaged",
				       g_error_matches(error, ST_ERROR, ST_ERROR_DAMAGE));
	bt_value_map_insert_string_entry(answer, "reason", error ? error->message : "");
	*result = answer;
	return BT_COMPONENT_CLASS_QUERY_METHOD_STATUS_OK;
}

StInitStatus st_lttng_init(bt_self_component_source *self,
			   bt_self_component_source_configuration *configuration G_GNUC_UNUSED,
			   const bt_value *params, void *data G_GNUC_UNUSED)
{
	bt_self_component *component = bt_self_component_source_as_self_component(self);
	g_autoptr(GError) error = NULL;
	g_autoptr(StLttngRecording) recording = open_recording(params, &error);
	if (!recording) {
		if (g_error_matches(error, ST_ERROR, ST_ERROR_UNSUPPORTED))
			g_prefix_error(&error, "not for this source; try source.ctf.fs: ");
		st_glue_component_error(component, error);
		return BT_COMPONENT_CLASS_INITIALIZE_METHOD_STATUS_ERROR;
	}
	if (bt_self_component_source_add_output_port(self, "out", NULL, NULL))
		return BT_COMPONENT_CLASS_INITIALIZE_METHOD_STATUS_ERROR;

	Source *source = g_new(Source, 1);
	source->outputs = st_lttng_outputs_new(component, recording);
	source->recording = g_steal_pointer(&recording);
	source->notes = st_notes_new();

	bt_self_component_set_data(component, source);
	return BT_COMPONENT_CLASS_INITIALIZE_METHOD_STATUS_OK;
}

void st_lttng_finalize(bt_self_component_source *self)
{
	Source *source =
		bt_self_component_get_data(bt_self_component_source_as_self_component(self));
	st_notes_print(source->notes);
	st_notes_free(source->notes);
	g_array_unref(source->outputs);
	st_lttng_recording_free(source->recording);
	g_free(source);
}

static void start(Iterator *iterator)
{
	iterator->merge = st_lttng_merge_new(iterator->source->recording, iterator->source->notes);
	iterator->packets = g_new0(bt_packet *, iterator->source->outputs->len);
}

static void stop(Iterator *iterator)
{
	for (size_t i = 0; i < iterator->source->outputs->len; i++)
		bt_packet_put_ref(iterator->packets[i]);
	g_free(iterator->packets);
	st_lttng_merge_free(iterator->merge);
	g_clear_error(&iterator->error);
}

StIteratorInitStatus st_lttng_iterator_init(bt_self_message_iterator *self,
					    bt_self_message_iterator_configuration *configuration,
					    bt_self_component_port_output *port G_GNUC_UNUSED)
{
	Source *source =
		bt_self_component_get_data(bt_self_message_iterator_borrow_component(self));
	Iterator *iterator = g_new(Iterator, 1);
	*iterator = (Iterator){source};
	start(iterator);
	bt_self_message_iterator_configuration_set_can_seek_forward(configuration, BT_TRUE);
	bt_self_message_iterator_set_data(self, iterator);
	return BT_MESSAGE_ITERATOR_CLASS_INITIALIZE_METHOD_STATUS_OK;
}

void st_lttng_iterator_finalize(bt_self_message_iterator *self)
{
	Iterator *iterator = bt_self_message_iterator_get_data(self);
	stop(iterator);
	g_free(iterator);
}

StCanSeekStatus st_lttng_can_seek_beginning(bt_self_message_iterator *self G_GNUC_UNUSED,
					    bt_bool *can_seek)
{
	*can_seek = BT_TRUE;
	return BT_MESSAGE_ITERATOR_CLASS_CAN_SEEK_BEGINNING_METHOD_STATUS_OK;
}

StSeekStatus st_lttng_seek_beginning(bt_self_message_iterator *self)
{
	Iterator *iterator = bt_self_message_iterator_get_data(self);
	stop(iterator);
	start(iterator);
	return BT_MESSAGE_ITERATOR_CLASS_SEEK_BEGINNING_METHOD_STATUS_OK;
}

static inline bt_message *event_message(bt_self_message_iterator *self, const StLttngOutput *output,
					const bt_packet *packet, const StLttngItem *item)
{
	bt_message *message = bt_message_event_create_with_packet_and_default_clock_snapshot(
		self, output->event_classes->pdata[item->id], packet, item->cycles);
	if (G_UNLIKELY(!message))
		return NULL;
	bt_event *event = bt_message_event_borrow_event(message);
	const StLttngPlan *context = &item->stream->class->context;
	if (context->count)
		st_lttng_fill_structure(bt_event_borrow_common_context_field(event), context,
					item->context);
	if (item->class->payload.count)
		st_lttng_fill_structure(bt_event_borrow_payload_field(event), &item->class->payload,
					item->payload);
	return message;
}

static bt_packet *new_packet(const bt_stream *stream, const StLttngItem *item)
{
	bt_packet *packet = bt_packet_create(stream);
	if (!packet)
		g_error("out of memory");
	if (item->stream->class->cpu)
		bt_field_integer_unsigned_set_value(
			bt_field_structure_borrow_member_field_by_index(
				bt_packet_borrow_context_field(packet), 0),
			item->cpu);
	return packet;
}

static bt_message *other_message(bt_self_message_iterator *self, const bt_stream *stream,
				 bt_packet **packet, const StLttngItem *item)
{
	bt_message *message;
	switch (item->kind) {
	case ST_LTTNG_STREAM_BEGIN:
		return bt_message_stream_beginning_create(self, stream);
	case ST_LTTNG_LOST_EVENTS:
		message = bt_message_discarded_events_create_with_default_clock_snapshots(
			self, stream, item->cycles, item->until_cycles);
		if (message && item->count)
			bt_message_discarded_events_set_count(message, item->count);
		return message;
	case ST_LTTNG_LOST_PACKETS:
		message = bt_message_discarded_packets_create_with_default_clock_snapshots(
			self, stream, item->cycles, item->until_cycles);
		if (message)
			bt_message_discarded_packets_set_count(message, item->count);
		return message;
	case ST_LTTNG_PACKET_BEGIN:
		*packet = new_packet(stream, item);
		return bt_message_packet_beginning_create_with_default_clock_snapshot(self, *packet,
										      item->cycles);
	case ST_LTTNG_PACKET_END:
		message = bt_message_packet_end_create_with_default_clock_snapshot(self, *packet,
										   item->cycles);
		g_clear_pointer(packet, bt_packet_put_ref);
		return message;
	default:
		return bt_message_stream_end_create(self, stream);
	}
}

static inline const StLttngOutput *output_of(const Iterator *iterator, const StLttngItem *item)
{
	return &g_array_index(iterator->source->outputs, StLttngOutput, item->stream->index);
}

StNextStatus st_lttng_next(bt_self_message_iterator *self, bt_message_array_const batch,
			   uint64_t capacity, uint64_t *count)
{
	Iterator *iterator = bt_self_message_iterator_get_data(self);

	uint64_t filled = 0;
	for (const StLttngItem *item;
	     filled < capacity && !iterator->error &&
	     (item = st_lttng_merge_next(iterator->merge, &iterator->error));) {
		const StLttngOutput *output = output_of(iterator, item);
		bt_packet **packet = &iterator->packets[item->stream->index];
		const bt_message *message =
			G_LIKELY(item->kind == ST_LTTNG_EVENT)
				? event_message(self, output, *packet, item)
				: other_message(self, output->stream, packet, item);
		if (G_UNLIKELY(!message))
			g_error("out of memory");
		batch[filled++] = message;
	}

	*count = filled;
	if (filled)
		return BT_MESSAGE_ITERATOR_CLASS_NEXT_METHOD_STATUS_OK;
	if (!iterator->error)
		return BT_MESSAGE_ITERATOR_CLASS_NEXT_METHOD_STATUS_END;
	st_glue_iterator_error(self, iterator->error);
	return BT_MESSAGE_ITERATOR_CLASS_NEXT_METHOD_STATUS_ERROR;
}
