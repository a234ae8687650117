/* The sink component, for any writer. */
#include "components/components.h"
#include "components/ctf-graph.h"
#include "components/intake.h"
#include "convert/conversion.h"

/* Between two looks at whether the user has interrupted. */
#define BATCHES_PER_TURN 64

typedef struct {
	bt_self_component_sink *self;
	StConversion *conversion;
	StIntake intake;
	bool is_over;
} Sink;

static Sink *sink_of(bt_self_component_sink *self)
{
	return bt_self_component_get_data(bt_self_component_sink_as_self_component(self));
}

StInitStatus st_sink_init(const StWriterClass *class, bt_self_component_sink *self,
			  const bt_value *params)
{
	bt_self_component *component = bt_self_component_sink_as_self_component(self);
	StTables tables = st_formats_sink_tables(class);
	g_autoptr(GError) error = NULL;
	StParams *checked = st_glue_params(tables.tables, params, &error);
	g_autoptr(StConversion) conversion =
		checked ? st_conversion_new(class, checked, st_ctf_graph_read, &error) : NULL;
	if (!conversion) {
		st_glue_component_error(component, error);
		return BT_COMPONENT_CLASS_INITIALIZE_METHOD_STATUS_ERROR;
	}
	if (bt_self_component_sink_add_input_port(self, "in", NULL, NULL))
		return BT_COMPONENT_CLASS_INITIALIZE_METHOD_STATUS_ERROR;
	Sink sink = {self, g_steal_pointer(&conversion)};
	bt_self_component_set_data(component, g_memdup2(&sink, sizeof(sink)));
	return BT_COMPONENT_CLASS_INITIALIZE_METHOD_STATUS_OK;
}

static bt_message_iterator *connect_upstream(void *self)
{
	bt_self_component_port_input *port =
		bt_self_component_sink_borrow_input_port_by_index(self, 0);
	bt_message_iterator *iterator = NULL;
	if (!bt_port_is_connected(
		    bt_port_input_as_port_const(bt_self_component_port_input_as_port_input(port))))
		st_glue_component_error(
			bt_self_component_sink_as_self_component(self),
			&(GError){.message = "nothing is connected to the port `in`"});
	else if (bt_message_iterator_create_from_sink_component(self, port, &iterator))
		iterator = NULL;
	return iterator;
}

static bool is_interrupted(void *self)
{
	return bt_self_component_sink_is_interrupted(self);
}

bt_component_class_sink_graph_is_configured_method_status
st_sink_configured(bt_self_component_sink *self)
{
	bt_message_iterator *iterator = connect_upstream(self);
	if (!iterator)
		return BT_COMPONENT_CLASS_SINK_GRAPH_IS_CONFIGURED_METHOD_STATUS_ERROR;
	Sink *sink = sink_of(self);
	const StConversion *conversion = sink->conversion;
	st_intake_start(
		&sink->intake, iterator, &(StUpstream){connect_upstream, is_interrupted, self},
		(StDecoderInfo){st_pipeline_borrow_engine(conversion->pipeline), conversion->notes,
				st_params_strings(conversion->params, "marks")});
	return BT_COMPONENT_CLASS_SINK_GRAPH_IS_CONFIGURED_METHOD_STATUS_OK;
}

static bool finish(Sink *sink, bool is_cut_short, GError **error)
{
	StDecoder *decoder = sink->intake.decoder;
	sink->is_over = true;
	st_decoder_flush(decoder);
	StEnding ending = {is_cut_short || is_interrupted(sink->self),
			   st_decoder_is_summarized(decoder)};
	return (ending.is_interrupted || st_decoder_check(decoder, error)) &&
	       st_conversion_finish(sink->conversion, ending, error);
}

static bool put_messages(Sink *sink, bt_message_array_const messages, uint64_t count,
			 GError **error)
{
	StDecoded decoded = ST_DECODED_OTHER;
	for (uint64_t i = 0; i < count; i++) {
		if (decoded != ST_DECODED_ERROR)
			decoded = st_decoder_put(sink->intake.decoder, messages[i], error);
		if (decoded == ST_DECODED_OTHER &&
		    bt_message_get_type(messages[i]) ==
			    BT_MESSAGE_TYPE_MESSAGE_ITERATOR_INACTIVITY) {
			st_pipeline_advance(sink->conversion->pipeline,
					    st_glue_ns(st_glue_snapshot(messages[i])));
			st_conversion_idle(sink->conversion);
		}
		bt_message_put_ref(messages[i]);
	}
	return decoded != ST_DECODED_ERROR;
}

/* Returns the status of the last batch. A failure of ours sets `error`. */
static bt_message_iterator_next_status take_turn(Sink *sink, GError **error)
{
	bt_message_iterator_next_status status = BT_MESSAGE_ITERATOR_NEXT_STATUS_OK;
	for (int i = 0; i < BATCHES_PER_TURN && !status; i++) {
		bt_message_array_const messages;
		uint64_t count;
		status = bt_message_iterator_next(sink->intake.iterator, &messages, &count);
		if (!status && !put_messages(sink, messages, count, error))
			return status;
		/* By the first message, the sources have opened their files. */
		if (!status && !i && !st_conversion_check(sink->conversion, error))
			return status;
	}
	if (status == BT_MESSAGE_ITERATOR_NEXT_STATUS_AGAIN)
		st_conversion_idle(sink->conversion);
	if (status >= 0)
		st_conversion_check(sink->conversion, error);
	return status;
}

bt_component_class_sink_consume_method_status st_sink_consume(bt_self_component_sink *self)
{
	Sink *sink = sink_of(self);
	g_autoptr(GError) error = NULL;
	bt_message_iterator_next_status status = take_turn(sink, &error);
	if (error || status < 0) {
		sink->is_over = true;
		st_conversion_abandon(sink->conversion);
	} else if (status == BT_MESSAGE_ITERATOR_NEXT_STATUS_END ||
		   st_conversion_has_enough(sink->conversion)) {
		finish(sink, false, &error);
	}

	if (error)
		st_glue_component_error(bt_self_component_sink_as_self_component(self), error);
	if (error || status < 0)
		return BT_COMPONENT_CLASS_SINK_CONSUME_METHOD_STATUS_ERROR;
	if (sink->is_over)
		return BT_COMPONENT_CLASS_SINK_CONSUME_METHOD_STATUS_END;
	return status ? BT_COMPONENT_CLASS_SINK_CONSUME_METHOD_STATUS_AGAIN
		      : BT_COMPONENT_CLASS_SINK_CONSUME_METHOD_STATUS_OK;
}

/* After Ctrl-C, this is all that a sink hears. It can return no error. */
void st_sink_finalize(bt_self_component_sink *self)
{
	g_autofree Sink *sink = sink_of(self);
	g_autoptr(GError) error = NULL;
	if (!sink->is_over && sink->intake.decoder) {
		st_decoder_flush(sink->intake.decoder);
		/* With no input, another component has failed, unless the user has interrupted. */
		if (st_decoder_check(sink->intake.decoder, NULL) || is_interrupted(self))
			finish(sink, true, &error);
	}
	if (error) {
		g_autoptr(StNotes) notes = st_notes_new();
		g_auto(GStrv) lines = g_strsplit(error->message, "\n", -1);
		for (char **line = lines; *line; line++)
			st_notes_add(notes, "%s", *line);
		st_notes_print(notes);
	}
	st_intake_clear(&sink->intake);
	st_conversion_free(sink->conversion);
}
