#include "messages/lttng-streams.h"

#include "messages/lttng-fields.h"

/* One trace, while it is being made. */
typedef struct {
	bt_self_component *self;
	bt_trace_class *class;
	bt_clock_class *clock;
	bt_trace *trace;
	GHashTable *event_classes; /* StLttngStreamClass to StLttngOutput's array. */
} Builder;

/* MIP 1 has no UUIDs. */
static bool has_uuids(const Builder *builder)
{
	return bt_self_component_get_graph_mip_version(builder->self) == 0;
}

static void make_clock(Builder *builder, const StLttngClock *clock)
{
	bt_clock_class *class = builder->clock = bt_clock_class_create(builder->self);
	bt_clock_class_set_name(class, clock->name);
	if (clock->description)
		bt_clock_class_set_description(class, clock->description);
	bt_clock_class_set_frequency(class, clock->frequency);
	bt_clock_class_set_precision(class, clock->precision);
	bt_clock_class_set_offset(class, clock->offset_s, clock->offset_cycles);
	bt_clock_class_set_origin_is_unix_epoch(class, clock->is_absolute);
	if (clock->has_uuid && has_uuids(builder))
		bt_clock_class_set_uuid(class, clock->uuid);
}

static bt_event_class *add_event_class(const Builder *builder, bt_stream_class *stream_class,
				       const StLttngEventClass *event)
{
	bt_event_class *class = bt_event_class_create_with_id(stream_class, event->id);
	bt_event_class_set_name(class, event->name);
	if (event->emf_uri)
		bt_event_class_set_emf_uri(class, event->emf_uri);
	/* Babeltrace numbers the levels as LTTng does. */
	if (event->log_level <= BT_EVENT_CLASS_LOG_LEVEL_DEBUG)
		bt_event_class_set_log_level(class, event->log_level);
	if (event->payload.is_declared) {
		bt_field_class *payload = st_lttng_structure_class(
			builder->self, builder->class, event->payload.fields, event->payload.count);
		bt_event_class_set_payload_field_class(class, payload);
		bt_field_class_put_ref(payload);
	}
	bt_event_class_put_ref(class);
	return class;
}

static void add_contexts(const Builder *builder, bt_stream_class *class,
			 const StLttngStreamClass *channel)
{
	/* The other members of a packet's context become messages and times. */
	if (channel->cpu) {
		bt_field_class *context =
			st_lttng_structure_class(builder->self, builder->class, channel->cpu, 1);
		bt_stream_class_set_packet_context_field_class(class, context);
		bt_field_class_put_ref(context);
	}
	if (channel->context.is_declared) {
		bt_field_class *context =
			st_lttng_structure_class(builder->self, builder->class,
						 channel->context.fields, channel->context.count);
		bt_stream_class_set_event_common_context_field_class(class, context);
		bt_field_class_put_ref(context);
	}
}

static void add_stream_class(const Builder *builder, const StLttngStreamClass *channel)
{
	bt_stream_class *class = bt_stream_class_create_with_id(builder->class, channel->id);
	bt_stream_class_set_assigns_automatic_event_class_id(class, BT_FALSE);
	bt_stream_class_set_assigns_automatic_stream_id(class, BT_FALSE);
	bt_stream_class_set_default_clock_class(class, builder->clock);
	bt_stream_class_set_supports_packets(class, BT_TRUE, BT_TRUE, BT_TRUE);
	bt_stream_class_set_supports_discarded_events(class, BT_TRUE, BT_TRUE);
	if (channel->sequence)
		bt_stream_class_set_supports_discarded_packets(class, BT_TRUE, BT_TRUE);
	add_contexts(builder, class, channel);

	GPtrArray *event_classes = g_ptr_array_new();
	for (size_t id = 0; id < channel->events->len; id++) {
		const StLttngEventClass *event = channel->events->pdata[id];
		g_ptr_array_add(event_classes,
				event ? add_event_class(builder, class, event) : NULL);
	}
	g_hash_table_insert(builder->event_classes, (void *)channel, event_classes);
	bt_stream_class_put_ref(class);
}

static void make_trace(Builder *builder, const StLttngMetadata *metadata)
{
	builder->class = bt_trace_class_create(builder->self);
	bt_trace_class_set_assigns_automatic_stream_class_id(builder->class, BT_FALSE);
	make_clock(builder, &metadata->clock);
	for (size_t i = 0; i < metadata->stream_classes->len; i++)
		add_stream_class(builder, metadata->stream_classes->pdata[i]);

	bt_trace *trace = builder->trace = bt_trace_create(builder->class);
	bt_trace_set_name(trace, st_tsdl_text(metadata->environment, "hostname", ""));
	if (has_uuids(builder))
		bt_trace_set_uuid(trace, metadata->uuid);
	for (size_t i = 0; i < metadata->environment->entries->len; i++) {
		const StTsdlEntry *entry = st_tsdl_entry(metadata->environment, i);
		if (entry->node->text)
			bt_trace_set_environment_entry_string(trace, entry->name,
							      entry->node->text);
		else
			bt_trace_set_environment_entry_integer(trace, entry->name,
							       (int64_t)entry->node->number);
	}
}

static void add_output(GArray *outputs, const Builder *builder, const StLttngStream *stream)
{
	StLttngOutput output = {
		bt_stream_create_with_id(
			bt_trace_class_borrow_stream_class_by_id(builder->class, stream->class->id),
			builder->trace, stream->id),
		g_ptr_array_ref(g_hash_table_lookup(builder->event_classes, stream->class)),
	};
	bt_stream_set_name(output.stream, g_array_index(stream->files, StLttngFile, 0).path);
	g_array_append_val(outputs, output);
}

static void clear_output(void *data)
{
	StLttngOutput *output = data;
	bt_stream_put_ref(output->stream);
	g_ptr_array_unref(output->event_classes);
}

GArray *st_lttng_outputs_new(bt_self_component *self, const StLttngRecording *recording)
{
	GArray *outputs = g_array_new(FALSE, FALSE, sizeof(StLttngOutput));
	g_array_set_clear_func(outputs, clear_output);
	g_autoptr(GHashTable) event_classes =
		g_hash_table_new_full(NULL, NULL, NULL, (GDestroyNotify)g_ptr_array_unref);
	for (size_t i = 0; i < recording->traces->len; i++) {
		Builder builder = {self, .event_classes = event_classes};
		make_trace(&builder, recording->traces->pdata[i]);
		for (size_t j = outputs->len; j < recording->streams->len; j++) {
			const StLttngStream *stream = recording->streams->pdata[j];
			if (stream->metadata != recording->traces->pdata[i])
				break;
			add_output(outputs, &builder, stream);
		}
		bt_trace_put_ref(builder.trace);
		bt_clock_class_put_ref(builder.clock);
		bt_trace_class_put_ref(builder.class);
	}
	return outputs;
}
