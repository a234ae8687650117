#include "messages/decode.h"

#include "messages/args.h"
#include "messages/buffer.h"
#include "messages/debug-info.h"
#include "messages/fields.h"
#include "messages/steps.h"

#define CACHE_SIZE 256

typedef struct {
	const bt_stream *stream;
	StTraceInfo *trace;
	StFeed *feed;	 /* NULL in a second pass. */
	StRecord packet; /* The ids that the current packet's context gives. */
	bool has_clock;
} Stream;

typedef enum { IGNORED, RECORD, STEPS, FOREIGN } Role;

/* Each event overwrites the same fields of `ours` or `foreign`, so the rest is set once. */
typedef struct {
	const bt_event_class *event_class;
	Role role;
	StCopies context, payload;
	StDecodedEvent ours;
	StLttngClass foreign;
} Class;

struct StDecoder {
	StInputQueries queries;
	StDecoderInfo info;
	GPtrArray *traces;
	GHashTable *streams, *classes;
	Stream *stream_cache[CACHE_SIZE];
	Class *class_cache[CACHE_SIZE];
	GHashTable *used_up; /* Fingerprints. */
	StLttngMeaning *meaning;
	StBatch batch;
	StCopyMemory memory;
	StMessageSteps *steps;
	bool has_waiting_steps;

	const bt_event *event; /* The one that the engine is handling. */
	StDebugInfo debug_info;
	int64_t now_ns;
	bool lacks_clock;
};

static bool name_function(StInputQueries *queries, StLocation *location)
{
	StDecoder *decoder = (StDecoder *)queries;
	return st_debug_info_read(&decoder->debug_info, decoder->event, location);
}

static int64_t read_ahead(StInputQueries *queries)
{
	const StDecoderInfo *info = &((StDecoder *)queries)->info;
	return info->read_ahead(info->data);
}

static void stream_free(Stream *stream)
{
	bt_stream_put_ref(stream->stream);
	g_free(stream);
}

static void class_free(Class *class)
{
	st_copies_clear(&class->payload);
	bt_event_class_put_ref(class->event_class);
	g_free(class);
}

StDecoder *st_decoder_new(const StDecoderInfo *info)
{
	StDecoder *decoder = g_new0(StDecoder, 1);
	decoder->queries = (StInputQueries){name_function, info->read_ahead ? read_ahead : NULL};
	decoder->info = *info;
	decoder->traces = g_ptr_array_new_with_free_func((GDestroyNotify)st_trace_info_free);
	decoder->streams = g_hash_table_new_full(NULL, NULL, NULL, (GDestroyNotify)stream_free);
	decoder->classes = g_hash_table_new_full(NULL, NULL, NULL, (GDestroyNotify)class_free);
	decoder->used_up = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
	decoder->meaning = st_lttng_meaning_new(info->marks, info->notes);
	st_batch_init(&decoder->batch);
	st_arg_list_init(&decoder->memory.args);
	decoder->memory.frames = g_array_new(FALSE, FALSE, sizeof(StLocation));
	decoder->steps = st_message_steps_new();
	decoder->now_ns = -ST_TIME_LIMIT_NS;
	return decoder;
}

void st_decoder_free(StDecoder *decoder)
{
	g_hash_table_unref(decoder->classes);
	g_hash_table_unref(decoder->streams);
	g_hash_table_unref(decoder->used_up);
	g_ptr_array_unref(decoder->traces);
	st_lttng_meaning_free(decoder->meaning);
	st_batch_clear(&decoder->batch);
	st_arg_list_clear(&decoder->memory.args);
	g_array_unref(decoder->memory.frames);
	st_message_steps_free(decoder->steps);
	st_debug_info_clear(&decoder->debug_info);
	g_free(decoder);
}

static StTraceInfo *find_trace(StDecoder *decoder, const bt_trace *trace, GError **error)
{
	for (size_t i = decoder->traces->len; i-- > 0;)
		if (((StTraceInfo *)decoder->traces->pdata[i])->trace == trace)
			return decoder->traces->pdata[i];

	bool is_live = !decoder->info.read_ahead && !decoder->info.is_second_pass;
	StTraceInfo *info =
		st_trace_info_new(trace, decoder->meaning, decoder->traces->len, is_live, error);
	if (!info)
		return NULL;
	info->is_used_up = g_hash_table_contains(decoder->used_up, info->fingerprint);
	if (!decoder->info.is_second_pass)
		st_trace_info_share_search(info, decoder->info.engine);
	g_ptr_array_add(decoder->traces, info);
	return info;
}

static Stream *add_stream(StDecoder *decoder, const bt_stream *source, GError **error)
{
	StTraceInfo *trace = find_trace(decoder, bt_stream_borrow_trace_const(source), error);
	if (!trace)
		return NULL;

	const bt_stream_class *class = bt_stream_borrow_class_const(source);
	Stream *stream = g_new(Stream, 1);
	*stream = (Stream){source, trace, .packet = st_schema_blank_record(ST_RECORD_BUFFER),
			   .has_clock =
				   bt_stream_class_borrow_default_clock_class_const(class) != NULL};
	bt_stream_get_ref(source);
	g_hash_table_insert(decoder->streams, (void *)source, stream);
	StFeedInfo feed = trace->feed;
	feed.channel = bt_stream_class_get_id(class);
	if (!decoder->info.is_second_pass)
		stream->feed = st_engine_add_feed(decoder->info.engine, &feed, &decoder->queries);
	return stream;
}

static inline size_t cache_index(const void *pointer)
{
	return (uint64_t)(uintptr_t)pointer * 0x9e3779b97f4a7c15 >> 56;
}

static inline Stream *find_stream(StDecoder *decoder, const bt_stream *source, GError **error)
{
	Stream **cached = &decoder->stream_cache[cache_index(source)];
	if (G_LIKELY(*cached && (*cached)->stream == source))
		return *cached;
	*cached = g_hash_table_lookup(decoder->streams, source);
	if (!*cached)
		*cached = add_stream(decoder, source, error);
	return *cached;
}

/* Another plugin may put stacktrace:* events in any trace. */
static void classify(Class *class, const Stream *stream, const char *name)
{
	const bt_stream_class *channel = bt_stream_borrow_class_const(stream->stream);
	const StField *payload_fields = NULL, *context_fields = st_schema_context;
	StRecordKind kind;
	if (g_str_equal(name, ST_CALLS_EVENT) || g_str_equal(name, ST_BRANCHES_EVENT)) {
		class->role = STEPS;
	} else if (st_schema_find_kind(name, &kind)) {
		class->role = RECORD;
		class->ours.record = st_schema_blank_record(kind);
		payload_fields = st_schema_events[kind].fields;
	} else if (stream->trace->foreign) {
		st_lttng_class_init(&class->foreign, stream->trace->foreign, name,
				    bt_stream_class_get_id(channel));
		class->role = class->foreign.role == ST_LTTNG_IGNORED ? IGNORED : FOREIGN;
		payload_fields = class->foreign.payload_fields;
		context_fields = class->foreign.context_fields;
	}
	st_copies_init(&class->payload,
		       bt_event_class_borrow_payload_field_class_const(class->event_class),
		       payload_fields, &class->payload);
	st_copies_init(&class->context,
		       bt_stream_class_borrow_event_common_context_field_class_const(channel),
		       context_fields, &class->payload);
}

static Class *add_class(StDecoder *decoder, const Stream *stream, const bt_event_class *source)
{
	Class *class = g_new0(Class, 1);
	bt_event_class_get_ref(class->event_class = source);
	g_hash_table_insert(decoder->classes, (void *)source, class);
	const char *name = bt_event_class_get_name(source);
	classify(class, stream, name ? name : "event");

	bool is_foreign = class->role == FOREIGN;
	bool has_calls =
		is_foreign ? st_lttng_is_function_event(&class->foreign) : class->role != IGNORED;
	decoder->lacks_clock |= has_calls && !stream->has_clock;
	bool is_needed = !decoder->info.is_second_pass ||
			 (is_foreign && st_lttng_is_about_binaries(&class->foreign));
	if (!stream->has_clock || !is_needed)
		class->role = IGNORED;
	return class;
}

static inline Class *find_class(StDecoder *decoder, const Stream *stream,
				const bt_event_class *source)
{
	Class **cached = &decoder->class_cache[cache_index(source)];
	if (G_LIKELY(*cached && (*cached)->event_class == source))
		return *cached;
	*cached = g_hash_table_lookup(decoder->classes, source);
	if (!*cached)
		*cached = add_class(decoder, stream, source);
	return *cached;
}

static inline void copy_fields(StDecoder *decoder, const Class *class, void *target)
{
	if (class->context.count)
		st_copies_run(&class->context,
			      bt_event_borrow_common_context_field_const(decoder->event), target,
			      &decoder->memory);
	if (class->payload.count)
		st_copies_run(&class->payload, bt_event_borrow_payload_field_const(decoder->event),
			      target, &decoder->memory);
}

static void use_up(StDecoder *decoder, const char *fingerprint)
{
	g_hash_table_add(decoder->used_up, g_strdup(fingerprint ? fingerprint : ""));
	for (size_t i = 0; i < decoder->traces->len; i++) {
		StTraceInfo *trace = decoder->traces->pdata[i];
		trace->is_used_up |= !g_strcmp0(trace->fingerprint, fingerprint);
	}
}

static void put_record(StDecoder *decoder, const Stream *stream, Class *class)
{
	StRecord *record = &class->ours.record;
	record->pid = stream->packet.pid;
	record->tid = stream->packet.tid;
	record->cpu = stream->packet.cpu;
	record->pid_namespace = stream->packet.pid_namespace;
	copy_fields(decoder, class, &class->ours);
	record->time_ns = (int64_t)((uint64_t)decoder->now_ns - class->ours.extras.late_ns);
	if (record->kind == ST_RECORD_INPUT) {
		use_up(decoder, record->name);
		return;
	}
	/* Events that were saved before calls had kinds tell a wait by its category. */
	if (record->kind == ST_RECORD_ENTRY && record->track_id && record->location.category)
		record->call_kind = g_str_equal(record->location.category, "sched")
					    ? ST_CALL_WAIT
					    : record->call_kind;
	st_engine_put(stream->feed, record);
}

static inline void put_batch(StDecoder *decoder, const Stream *stream)
{
	StBatch *batch = &decoder->batch;
	if (G_LIKELY(stream->feed))
		st_engine_put_batch(&stream->feed, batch->records, batch->count);
	for (size_t i = 0; !stream->feed && i < batch->count; i++)
		st_engine_put_ahead(decoder->info.engine, stream->trace->recording,
				    batch->records[i].whole);
	st_batch_empty(batch);
}

static inline void put_foreign(StDecoder *decoder, const Stream *stream, Class *class)
{
	StLttngEvent *event = &class->foreign.event;
	StArgList *args = &decoder->memory.args;
	if (G_UNLIKELY(!st_lttng_is_function_event(&class->foreign))) {
		if (stream->trace->is_used_up && !st_lttng_is_about_binaries(&class->foreign))
			return;
		st_arg_list_empty(args);
		if (class->foreign.wants_args)
			st_args_add_members(
				args, bt_event_borrow_payload_field_const(decoder->event), false);
		event->args = (const StArg *)args->args->data;
		event->n_args = args->args->len;
	}
	event->time_ns = decoder->now_ns;
	event->cpu = stream->packet.cpu;
	copy_fields(decoder, class, event);
	st_lttng_interpret(&class->foreign, &decoder->batch);
	put_batch(decoder, stream);
}

static StDecoded put_event(StDecoder *decoder, const bt_message *message, GError **error)
{
	const bt_event *event = decoder->event = bt_message_event_borrow_event_const(message);
	Stream *stream = find_stream(decoder, bt_event_borrow_stream_const(event), error);
	if (G_UNLIKELY(!stream))
		return ST_DECODED_ERROR;
	Class *class = find_class(decoder, stream, bt_event_borrow_class_const(event));
	if (G_LIKELY(stream->has_clock))
		decoder->now_ns =
			st_glue_ns(bt_message_event_borrow_default_clock_snapshot_const(message));
	if (G_UNLIKELY(decoder->has_waiting_steps))
		decoder->has_waiting_steps =
			st_message_steps_release(decoder->steps, decoder->now_ns);

	switch (class->role) {
	case FOREIGN:
		put_foreign(decoder, stream, class);
		return st_lttng_is_function_event(&class->foreign) ? ST_DECODED_CONSUMED
								   : ST_DECODED_OTHER;
	case RECORD:
		put_record(decoder, stream, class);
		break;
	case STEPS:
		st_message_steps_add(decoder->steps, stream->feed, event, decoder->now_ns);
		decoder->has_waiting_steps = true;
		break;
	case IGNORED:
		return stream->trace->foreign ? ST_DECODED_OTHER : ST_DECODED_CONSUMED;
	}
	return ST_DECODED_CONSUMED;
}

static void begin_packet(StDecoder *decoder, Stream *stream, const bt_packet *packet)
{
	const bt_field *context = bt_packet_borrow_context_field_const(packet);
	StCopies copies = {0};
	st_copies_init(&copies, context ? bt_field_borrow_class_const(context) : NULL,
		       st_schema_context, &copies);
	st_copies_run(&copies, context, &stream->packet, &decoder->memory);
}

StDecoded st_decoder_put(StDecoder *decoder, const bt_message *message, GError **error)
{
	bt_message_type type = bt_message_get_type(message);
	if (G_LIKELY(type == BT_MESSAGE_TYPE_EVENT))
		return put_event(decoder, message, error);

	const bt_stream *source = st_buffer_stream_of(message);
	if (!source)
		return ST_DECODED_OTHER;
	Stream *stream = find_stream(decoder, source, error);
	if (!stream)
		return ST_DECODED_ERROR;
	if (type == BT_MESSAGE_TYPE_PACKET_BEGINNING)
		begin_packet(decoder, stream,
			     bt_message_packet_beginning_borrow_packet_const(message));
	if (!stream->trace->foreign)
		return ST_DECODED_CONSUMED;

	StRecord news = {ST_RECORD(ST_RECORD_BUFFER, decoder->now_ns, ST_ID_NONE, ST_ID_NONE,
				   stream->packet.cpu)};
	if (stream->feed && !stream->trace->is_used_up && st_buffer_read(message, &news)) {
		st_lttng_interpret_buffer(stream->trace->foreign, &news, &decoder->batch);
		put_batch(decoder, stream);
	}
	return ST_DECODED_OTHER;
}

void st_decoder_flush(StDecoder *decoder)
{
	decoder->has_waiting_steps = st_message_steps_release(decoder->steps, INT64_MAX);
}

const GPtrArray *st_decoder_borrow_traces(const StDecoder *decoder)
{
	return decoder->traces;
}

bool st_decoder_is_summarized(const StDecoder *decoder)
{
	for (size_t i = 0; i < decoder->traces->len; i++)
		if (((const StTraceInfo *)decoder->traces->pdata[i])->is_summarized)
			return true;
	return false;
}

bool st_decoder_check(const StDecoder *decoder, GError **error)
{
	if (decoder->lacks_clock && !st_engine_check_input(decoder->info.engine, NULL))
		return st_fail(error, ST_ERROR_FORMAT, "the trace's function events have no clock");
	return st_engine_check_input(decoder->info.engine, error);
}
