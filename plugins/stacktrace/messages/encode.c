#include "messages/encode.h"

#include "messages/steps.h"

#define MAX_FIELDS 32
/*
 * Our streams have packets for the sake of CTF: Babeltrace 2.1 cannot read back a stream that was
 * saved without them, and sink.ctf.fs holds a whole packet in memory.
 */
#define PACKET_EVENTS 4096

/* There is an event class for each set of fields in use: setting a field is what costs. */
typedef struct {
	uint32_t present;
	bt_event_class *event_class;
	const StField *fields[MAX_FIELDS + 1];
} Shape;

/* A field that is in use when one word of the record differs from `blank`. */
typedef struct {
	uint32_t offset, bit;
	uint64_t blank;
} Word;

/* One kind of record. Its table is sorted once, so that a record's shape is found quickly. */
typedef struct {
	GArray *shapes;
	uint32_t always; /* A bit for each field of the table, as in Shape's `present`. */
	uint32_t texts;	 /* Those of `words` that point to a text, which may be empty. */
	uint32_t others; /* Those that are not in `words`. */
	Word words[MAX_FIELDS];
	size_t n_words;
} Kind;

struct StEncoder {
	StEncoderInfo info;
	bt_trace_class *trace_class;
	bt_stream_class *stream_class;
	bt_stream *stream;
	bt_packet *packet;
	unsigned packet_events;
	uint64_t cycles; /* Of the last event. */
	Kind kinds[ST_RECORD_KINDS];
	bt_event_class *step_classes[2]; /* Of calls, and of branches. */
};

static void describe_search(const StParams *search, bt_value *attributes)
{
	const char *prefix = st_params_string(search, "target-prefix");
	if (prefix)
		bt_value_map_insert_string_entry(attributes, ST_ATTRIBUTE_PREFIX, prefix);
	const char *const *directory = st_params_strings(search, "debug-info-dir");
	bt_value *list = NULL;
	if (*directory)
		bt_value_map_insert_empty_array_entry(attributes, ST_ATTRIBUTE_DIRECTORIES, &list);
	for (; list && *directory; directory++)
		bt_value_array_append_string_element(list, *directory);
}

static void describe_trace(const StEncoderInfo *info, bt_trace *trace)
{
	bt_trace_set_name(trace, info->trace_name);
	bt_trace_set_environment_entry_integer(trace, ST_ENV_FORMAT, ST_FORMAT_VERSION);
	bt_trace_set_environment_entry_string(trace, ST_ENV_CONTENT,
					      info->feed.holds_calls ? "calls" : "records");
	bt_trace_set_environment_entry_string(trace, ST_ENV_TIME_UNIT,
					      st_time_unit_names[info->feed.time_unit]);
	if (info->feed.recording)
		bt_trace_set_environment_entry_string(trace, ST_ENV_RECORDING,
						      info->feed.recording);
	if (info->feed.is_companion)
		bt_trace_set_environment_entry_integer(trace, ST_ENV_COMPANION, 1);
	if (info->feed.holds_calls)
		bt_value_map_insert_bool_entry(bt_trace_borrow_user_attributes(trace),
					       ST_ATTRIBUTE_SUMMARIZED, BT_TRUE);
	if (info->search)
		describe_search(info->search, bt_trace_borrow_user_attributes(trace));
}

static void kind_init(Kind *kind, const StField *table, bool holds_calls)
{
	kind->shapes = g_array_new(FALSE, FALSE, sizeof(Shape));
	for (size_t i = 0; table && table[i].name; i++) {
		const StField *field = &table[i];
		uint32_t bit = UINT32_C(1) << i;
		bool is_text = field->type == ST_FIELD_STRING;
		bool is_word = field->type <= ST_FIELD_OFFSET || (is_text && sizeof(char *) == 8);
		bool is_id = field->type == ST_FIELD_ID || field->type == ST_FIELD_OFFSET;
		if (field->is_always && holds_calls) {
			kind->always |= bit;
		} else if (is_word && !field->is_extra) {
			kind->words[kind->n_words++] =
				(Word){field->offset, bit, is_id ? UINT64_MAX : 0};
			kind->texts |= is_text ? bit : 0;
		} else {
			kind->others |= bit;
		}
	}
}

StEncoder *st_encoder_new(const StEncoderInfo *info)
{
	StEncoder *encoder = g_new0(StEncoder, 1);
	encoder->info = *info;
	for (size_t i = 0; i < ST_RECORD_KINDS; i++)
		kind_init(&encoder->kinds[i], st_schema_events[i].fields, info->feed.holds_calls);
	encoder->trace_class =
		bt_trace_class_create(bt_self_message_iterator_borrow_component(info->iterator));
	encoder->stream_class = bt_stream_class_create(encoder->trace_class);
	bt_stream_class_set_default_clock_class(encoder->stream_class, info->clock_class);
	bt_stream_class_set_supports_packets(encoder->stream_class, BT_TRUE, BT_TRUE, BT_TRUE);

	bt_trace *trace = bt_trace_create(encoder->trace_class);
	describe_trace(info, trace);
	encoder->stream = bt_stream_create(encoder->stream_class, trace);
	bt_trace_put_ref(trace);
	bt_stream_set_name(encoder->stream, info->feed.holds_calls ? "calls" : "records");
	st_queue_push(info->queue,
		      bt_message_stream_beginning_create(info->iterator, encoder->stream));
	return encoder;
}

void st_encoder_free(StEncoder *encoder)
{
	for (size_t i = 0; i < ST_RECORD_KINDS; i++) {
		GArray *shapes = encoder->kinds[i].shapes;
		for (size_t k = 0; k < shapes->len; k++)
			bt_event_class_put_ref(g_array_index(shapes, Shape, k).event_class);
		g_array_unref(shapes);
	}
	for (size_t i = 0; i < G_N_ELEMENTS(encoder->step_classes); i++)
		bt_event_class_put_ref(encoder->step_classes[i]);
	bt_packet_put_ref(encoder->packet);
	bt_stream_put_ref(encoder->stream);
	bt_stream_class_put_ref(encoder->stream_class);
	bt_trace_class_put_ref(encoder->trace_class);
	g_free(encoder);
}

static void end_packet(StEncoder *encoder, uint64_t cycles)
{
	if (encoder->packet)
		st_queue_push(encoder->info.queue,
			      bt_message_packet_end_create_with_default_clock_snapshot(
				      encoder->info.iterator, encoder->packet, cycles));
	g_clear_pointer(&encoder->packet, bt_packet_put_ref);
}

static void begin_packet(StEncoder *encoder, uint64_t cycles)
{
	end_packet(encoder, cycles);
	encoder->packet = bt_packet_create(encoder->stream);
	st_queue_push(encoder->info.queue,
		      bt_message_packet_beginning_create_with_default_clock_snapshot(
			      encoder->info.iterator, encoder->packet, cycles));
}

static bt_event *push_event(StEncoder *encoder, const bt_event_class *class, uint64_t cycles)
{
	if (G_UNLIKELY(encoder->packet_events++ % PACKET_EVENTS == 0))
		begin_packet(encoder, cycles);
	encoder->cycles = cycles;
	bt_message *message = bt_message_event_create_with_packet_and_default_clock_snapshot(
		encoder->info.iterator, class, encoder->packet, cycles);
	st_queue_push(encoder->info.queue, message);
	return bt_message_event_borrow_event(message);
}

void st_encoder_put_steps(StEncoder *encoder, uint64_t cycles, const StCompactRecord *records,
			  size_t count)
{
	bool has_branches = records->kind == ST_RECORD_BRANCH;
	bt_event_class **class = &encoder->step_classes[has_branches];
	if (!*class)
		*class = st_message_steps_new_class(
			bt_self_message_iterator_borrow_component(encoder->info.iterator),
			encoder->stream_class, has_branches);
	st_message_steps_encode(records, count, push_event(encoder, *class, cycles));
}

void st_encoder_end(StEncoder *encoder, uint64_t cycles)
{
	end_packet(encoder, MAX(cycles, encoder->cycles));
	st_queue_push(encoder->info.queue,
		      bt_message_stream_end_create(encoder->info.iterator, encoder->stream));
}

static bt_field_class *new_structure_class(StEncoder *encoder, const StField *table,
					   uint32_t present);

static bt_field_class *new_address_class(StEncoder *encoder)
{
	bt_field_class *class = bt_field_class_integer_unsigned_create(encoder->trace_class);
	bt_field_class_integer_set_preferred_display_base(
		class, BT_FIELD_CLASS_INTEGER_PREFERRED_DISPLAY_BASE_HEXADECIMAL);
	return class;
}

static bt_field_class *new_enumeration_class(StEncoder *encoder, const StField *field)
{
	bt_field_class *class = bt_field_class_enumeration_unsigned_create(encoder->trace_class);
	bt_field_class_integer_set_field_value_range(class, 8);
	for (size_t i = 0; i < field->n_names; i++) {
		bt_integer_range_set_unsigned *range = bt_integer_range_set_unsigned_create();
		bt_integer_range_set_unsigned_add_range(range, i, i);
		bt_field_class_enumeration_unsigned_add_mapping(class, field->names[i], range);
		bt_integer_range_set_unsigned_put_ref(range);
	}
	return class;
}

static bt_field_class *new_field_class(StEncoder *encoder, const StField *field)
{
	bt_self_component *self = bt_self_message_iterator_borrow_component(encoder->info.iterator);
	switch (field->type) {
	case ST_FIELD_ID:
	case ST_FIELD_SIGNED:
		return bt_field_class_integer_signed_create(encoder->trace_class);
	case ST_FIELD_COUNT:
		return bt_field_class_integer_unsigned_create(encoder->trace_class);
	case ST_FIELD_ADDRESS:
	case ST_FIELD_OFFSET:
		return new_address_class(encoder);
	case ST_FIELD_STRING:
	case ST_FIELD_BYTES:
	case ST_FIELD_WORD:
		return bt_field_class_string_create(encoder->trace_class);
	case ST_FIELD_ENUMERATION:
		return new_enumeration_class(encoder, field);
	case ST_FIELD_ADDRESSES:
		return st_glue_array_class(self, encoder->trace_class, new_address_class(encoder));
	default:
		return st_glue_array_class(self, encoder->trace_class,
					   new_structure_class(encoder,
							       field->type == ST_FIELD_ARGS
								       ? st_schema_arg
								       : st_schema_frame,
							       UINT32_MAX));
	}
}

static bt_field_class *new_structure_class(StEncoder *encoder, const StField *table,
					   uint32_t present)
{
	bt_field_class *structure = bt_field_class_structure_create(encoder->trace_class);
	for (size_t i = 0; table[i].name; i++) {
		if (!(present >> i & 1))
			continue;
		bt_field_class *member = new_field_class(encoder, &table[i]);
		bt_field_class_structure_append_member(structure, table[i].name, member);
		bt_field_class_put_ref(member);
	}
	return structure;
}

static const Shape *find_shape(StEncoder *encoder, StRecordKind kind, uint32_t present)
{
	GArray *shapes = encoder->kinds[kind].shapes;
	for (size_t i = 0; i < shapes->len; i++)
		if (g_array_index(shapes, Shape, i).present == present)
			return &g_array_index(shapes, Shape, i);

	const StEventSchema *schema = &st_schema_events[kind];
	Shape shape = {present, bt_event_class_create(encoder->stream_class)};
	for (size_t i = 0, count = 0; schema->fields[i].name; i++)
		if (present >> i & 1)
			shape.fields[count++] = &schema->fields[i];
	g_autofree char *name = g_strconcat(ST_EVENT_PREFIX, schema->name, NULL);
	bt_event_class_set_name(shape.event_class, name);
	bt_field_class *payload = new_structure_class(encoder, schema->fields, present);
	bt_event_class_set_payload_field_class(shape.event_class, payload);
	bt_field_class_put_ref(payload);

	g_array_append_val(shapes, shape);
	return &g_array_index(shapes, Shape, shapes->len - 1);
}

static bool has_named_frame(const StRecord *record)
{
	for (size_t i = 0; i < record->n_frames; i++)
		if (st_location_is_named(&record->frames[i]))
			return true;
	return false;
}

static inline bool has_value(const StField *field, const void *at, const StRecord *record)
{
	if (field->type >= ST_FIELD_SIGNED && field->type <= ST_FIELD_ADDRESS)
		return *(const uint64_t *)at;
	if (field->type == ST_FIELD_STRING)
		return *(char *const *)at && **(char *const *)at;
	if (field->type == ST_FIELD_ID || field->type == ST_FIELD_OFFSET)
		return *(const int64_t *)at != -1;
	if (field->type == ST_FIELD_WORD)
		return *(const unsigned *)at;
	if (field->type == ST_FIELD_ARGS)
		return record->n_args;
	return field->type == ST_FIELD_ENUMERATION ||
	       has_named_frame(record) == (field->type == ST_FIELD_FRAMES);
}

static inline void set_scalar(bt_field *out, const StField *field, const void *at)
{
	if (field->type <= ST_FIELD_SIGNED)
		bt_field_integer_signed_set_value(out, *(const int64_t *)at);
	else if (field->type <= ST_FIELD_OFFSET)
		bt_field_integer_unsigned_set_value(out, *(const uint64_t *)at);
	else if (field->type == ST_FIELD_STRING)
		bt_field_string_set_value(out, *(char *const *)at ? *(char *const *)at : "");
	else if (field->type == ST_FIELD_WORD)
		bt_field_string_set_value(out, field->names[*(const unsigned *)at]);
	else
		bt_field_integer_unsigned_set_value(out, *(const unsigned *)at);
}

static void set_array(bt_field *out, StFieldType type, const StRecord *record)
{
	size_t count = type == ST_FIELD_ARGS ? record->n_args : record->n_frames;
	const StField *table = type == ST_FIELD_ARGS ? st_schema_arg : st_schema_frame;
	bt_field_array_dynamic_set_length(out, count);
	for (size_t i = 0; i < count; i++) {
		bt_field *element = bt_field_array_borrow_element_field_by_index(out, i);
		if (type == ST_FIELD_ADDRESSES) {
			bt_field_integer_unsigned_set_value(element, record->frames[i].address);
			continue;
		}
		char buffer[ST_ARG_TEXT_BYTES];
		StShownArg shown;
		if (type == ST_FIELD_ARGS)
			shown = (StShownArg){record->args[i].name,
					     st_arg_text(&record->args[i], buffer),
					     st_arg_word(&record->args[i])};
		const char *base = type == ST_FIELD_ARGS ? (const char *)&shown
							 : (const char *)&record->frames[i];
		for (size_t k = 0; table[k].name; k++)
			set_scalar(bt_field_structure_borrow_member_field_by_index(element, k),
				   &table[k], base + table[k].offset);
	}
}

static inline const void *place_of(const StField *field, const StRecord *record,
				   const StExtras *extras)
{
	return (field->is_extra ? (const char *)extras : (const char *)record) + field->offset;
}

static const Shape *shape_of(StEncoder *encoder, const StRecord *record, const StExtras *extras)
{
	const StField *table = st_schema_events[record->kind].fields;
	g_assert(table);
	const Kind *kind = &encoder->kinds[record->kind];
	uint32_t present = kind->always | kind->others;
	for (const Word *word = kind->words; word < kind->words + kind->n_words; word++) {
		uint64_t value;
		memcpy(&value, (const char *)record + word->offset, sizeof(value));
		present |= value != word->blank ? word->bit : 0;
	}
	for (uint32_t unsure = present & (kind->texts | kind->others); unsure;
	     unsure &= unsure - 1) {
		int i = __builtin_ctz(unsure);
		if (!has_value(&table[i], place_of(&table[i], record, extras), record))
			present &= ~(UINT32_C(1) << i);
	}
	return find_shape(encoder, record->kind, present);
}

void st_encoder_put(StEncoder *encoder, uint64_t cycles, const StRecord *record,
		    const StExtras *extras)
{
	const Shape *shape = shape_of(encoder, record, extras);
	bt_field *payload =
		bt_event_borrow_payload_field(push_event(encoder, shape->event_class, cycles));
	for (size_t i = 0; shape->fields[i]; i++) {
		const StField *field = shape->fields[i];
		bt_field *out = bt_field_structure_borrow_member_field_by_index(payload, i);
		if (field->type < ST_FIELD_ARGS)
			set_scalar(out, field, place_of(field, record, extras));
		else
			set_array(out, field->type, record);
	}
}
