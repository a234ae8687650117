#include "decode.h"

#include "binaries.h"
#include "buffer.h"
#include "marks.h"
#include "plan.h"
#include "runs.h"

#define CACHE_SIZE 256
#define ROUTE_COUNT 1024

typedef struct {
	StRecorder recorder;
	StDecoder *decoder;
	const bt_stream *stream;
	StTraceInfo *trace;
	StBuffer buffer; /* A scout has no feed. */
	bool has_clock;
} Stream;

/* What was found for the last items of one stream and class. */
typedef struct {
	const StLttngOutput *output;
	const StLttngEventClass *class;
	Stream *stream;
	StPlan *plan; /* NULL unless they are function events. */
} Route;

struct StDecoder {
	StOracle oracle;
	StDecoderInfo info;
	GPtrArray *traces;
	GHashTable *streams, *plans;
	Stream *stream_cache[CACHE_SIZE];
	StPlan *plan_cache[CACHE_SIZE];
	Route routes[ROUTE_COUNT];
	GHashTable *used_up; /* Fingerprints. */
	StBinaries *binaries;
	StMarkFields *mark_fields;
	StCallRuns *runs;
	bool has_waiting_runs;

	const StPlan *plan; /* Of the event that the engine is handling. */
	const bt_event *event;
	const StLttngItem *item; /* Stands for `event`, when that is NULL. */
	char *hint_name, *hint_binary, *hint_file;
	int64_t now_ns;
	uint64_t events;
	bool has_input, lacks_clock;
};

static const bt_field *context_member(const StDecoder *decoder, int64_t member)
{
	return member < 0 ? NULL
			  : bt_field_structure_borrow_member_field_by_index_const(
				    bt_event_borrow_common_context_field_const(decoder->event),
				    member);
}

static const char *item_text(const StLttngItem *item, int64_t member)
{
	const StLttngSpan *span = &item->context.spans[member];
	const char *text = (const char *)item->context.start + span->offset;
	return memchr(text, 0, span->count) ? text : NULL;
}

static const char *thread_name(StOracle *oracle)
{
	const StDecoder *decoder = (StDecoder *)oracle;
	if (!decoder->event && decoder->plan->procname >= 0)
		return item_text(decoder->item, decoder->plan->procname);
	const bt_field *name = context_member(decoder, decoder->plan->procname);
	return name ? st_glue_string(name) : NULL;
}

/* Keeps in `*head` what a debug_info string has before its last separator; returns the rest. */
static const char *split_debug_info(const bt_field *info, const char *name, const char *separators,
				    char **head)
{
	int64_t member = st_plan_find_member(bt_field_borrow_class_const(info), name,
					     BT_FIELD_CLASS_TYPE_STRING);
	const char *text =
		member < 0 ? ""
			   : st_glue_string(bt_field_structure_borrow_member_field_by_index_const(
				     info, member));
	size_t length = strlen(text);
	while (length && !strchr(separators, text[length - 1]))
		length--;
	g_free(*head);
	*head = length ? g_strndup(text, length - 1) : g_strdup(text);
	return text + length;
}

static bool name_function(StOracle *oracle, StLocation *location)
{
	StDecoder *decoder = (StDecoder *)oracle;
	const bt_field *info = context_member(decoder, decoder->plan->debug_info);
	if (!info)
		return false;
	split_debug_info(info, "func", "+", &decoder->hint_name);
	if (!*decoder->hint_name)
		return false;
	split_debug_info(info, "bin", "+@", &decoder->hint_binary);
	location->line =
		g_ascii_strtoull(split_debug_info(info, "src", ":", &decoder->hint_file), NULL, 10);
	location->name = decoder->hint_name;
	location->binary = decoder->hint_binary;
	location->file = decoder->hint_file;
	return true;
}

static int64_t read_ahead(StOracle *oracle)
{
	const StDecoderInfo *info = &((StDecoder *)oracle)->info;
	return info->read_ahead(info->data);
}

static void stream_free(Stream *stream)
{
	bt_stream_put_ref(stream->stream);
	g_free(stream);
}

StDecoder *st_decoder_new(const StDecoderInfo *info)
{
	StDecoder *decoder = g_new0(StDecoder, 1);
	decoder->oracle =
		(StOracle){thread_name, name_function, info->read_ahead ? read_ahead : NULL};
	decoder->info = *info;
	decoder->traces = g_ptr_array_new_with_free_func((GDestroyNotify)st_trace_info_free);
	decoder->streams = g_hash_table_new_full(NULL, NULL, NULL, (GDestroyNotify)stream_free);
	decoder->plans = g_hash_table_new_full(NULL, NULL, NULL, (GDestroyNotify)st_plan_free);
	decoder->used_up = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
	decoder->binaries = st_binaries_new();
	decoder->mark_fields = st_mark_fields_new();
	decoder->runs = st_call_runs_new();
	decoder->now_ns = -ST_TIME_LIMIT_NS;
	return decoder;
}

void st_decoder_free(StDecoder *decoder)
{
	g_hash_table_unref(decoder->plans);
	g_hash_table_unref(decoder->streams);
	g_hash_table_unref(decoder->used_up);
	g_ptr_array_unref(decoder->traces);
	st_binaries_free(decoder->binaries);
	st_mark_fields_free(decoder->mark_fields);
	st_call_runs_free(decoder->runs);
	g_free(decoder->hint_name);
	g_free(decoder->hint_binary);
	g_free(decoder->hint_file);
	g_free(decoder);
}

const GPtrArray *st_decoder_borrow_traces(const StDecoder *decoder)
{
	return decoder->traces;
}

static StTraceInfo *find_trace(StDecoder *decoder, const bt_trace *trace, GError **error)
{
	for (size_t i = decoder->traces->len; i-- > 0;)
		if (((StTraceInfo *)decoder->traces->pdata[i])->trace == trace)
			return decoder->traces->pdata[i];

	StTraceInfo *info = st_trace_info_new(trace, decoder->traces->len, error);
	if (!info)
		return NULL;
	info->is_used_up = g_hash_table_contains(decoder->used_up, info->fingerprint);
	decoder->has_input |= info->holds_calls;
	const StTraceInfo *first = decoder->traces->len ? decoder->traces->pdata[0] : info;
	if (info->time_unit != first->time_unit && !decoder->info.is_scout)
		st_notes_add(decoder->info.notes,
			     "the inputs count time in different units (%s and %s), which are "
			     "mixed here as if they were one; convert them separately",
			     st_time_unit_names[MIN(first->time_unit, info->time_unit)],
			     st_time_unit_names[MAX(first->time_unit, info->time_unit)]);
	if (info->time_unit != ST_TIME_NS && !decoder->info.is_scout)
		decoder->info.run->time_unit = info->time_unit;
	if (!decoder->info.is_scout)
		st_trace_info_share_search(info, decoder->info.engine);
	g_ptr_array_add(decoder->traces, info);
	return info;
}

static void put_record(StRecorder *recorder, const StRecord *record)
{
	Stream *stream = (Stream *)recorder;
	if (stream->buffer.feed)
		st_engine_put(stream->buffer.feed, record);
	else
		st_engine_foresee(stream->decoder->info.engine, stream->trace->recording, record);
}

static Stream *add_stream(StDecoder *decoder, const bt_stream *source, GError **error)
{
	StTraceInfo *trace = find_trace(decoder, bt_stream_borrow_trace_const(source), error);
	if (!trace)
		return NULL;

	const bt_stream_class *class = bt_stream_borrow_class_const(source);
	Stream *stream = g_new(Stream, 1);
	*stream = (Stream){{put_record},
			   decoder,
			   source,
			   trace,
			   {NULL, ST_ID_NONE, bt_stream_class_supports_packets(class)},
			   bt_stream_class_borrow_default_clock_class_const(class) != NULL};
	bt_stream_get_ref(source);
	g_hash_table_insert(decoder->streams, (void *)source, stream);
	if (decoder->info.is_scout)
		return stream;

	StFeedInfo feed = {
		.recording = trace->recording,
		.owner = trace,
		.channel = bt_stream_class_get_id(class),
		.has_rival_channels = !trace->is_ours &&
				      bt_trace_class_get_stream_class_count(
					      bt_stream_class_borrow_trace_class_const(class)) > 1,
		/* A live stream's first packet is merely the first that the viewer was sent. */
		.is_ring_buffer = trace->is_ring_buffer && decoder->info.read_ahead,
		.is_always_open = trace->opens_early,
	};
	stream->buffer.feed = st_engine_add_feed(decoder->info.engine, &feed);
	st_feed_set_oracle(stream->buffer.feed, trace->is_ours ? NULL : &decoder->oracle);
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
	return *cached ? *cached : (*cached = add_stream(decoder, source, error));
}

static StPlan *add_plan(StDecoder *decoder, const Stream *stream, const bt_event_class *class)
{
	StPlan *plan = st_plan_new(class, stream->trace->pid, decoder->info.marks);
	g_hash_table_insert(decoder->plans, (void *)class, plan);
	bool has_calls = plan->role == ST_ROLE_FUNCTION || plan->role == ST_ROLE_OURS ||
			 plan->role == ST_ROLE_RUN;
	if (!stream->has_clock ||
	    (decoder->info.is_scout && (has_calls || plan->role == ST_ROLE_MARK))) {
		decoder->lacks_clock |= has_calls;
		plan->role = ST_ROLE_IGNORED;
		return plan;
	}

	decoder->has_input |= has_calls && plan->out.record.kind <= ST_RECORD_MARK;
	if (plan->role == ST_ROLE_FUNCTION && !plan->has_tid)
		st_notes_add(decoder->info.notes,
			     "the trace has no vtid context, so its stacks are right only if one "
			     "thread ran: for threads, record with `lttng add-context --userspace "
			     "--type=vtid`");
	return plan;
}

static inline StPlan *find_plan(StDecoder *decoder, const Stream *stream,
				const bt_event_class *class)
{
	StPlan **cached = &decoder->plan_cache[cache_index(class)];
	if (G_LIKELY(*cached && (*cached)->event_class == class))
		return *cached;
	*cached = g_hash_table_lookup(decoder->plans, class);
	return *cached ? *cached : (*cached = add_plan(decoder, stream, class));
}

static void use_up(StDecoder *decoder, const char *fingerprint)
{
	g_hash_table_add(decoder->used_up, g_strdup(fingerprint ? fingerprint : ""));
	for (size_t i = 0; i < decoder->traces->len; i++) {
		StTraceInfo *trace = decoder->traces->pdata[i];
		trace->is_used_up |= !g_strcmp0(trace->fingerprint, fingerprint);
	}
}

static void put_other_event(StDecoder *decoder, Stream *stream, StPlan *plan)
{
	StRecord *record = &plan->out.record;
	if (plan->role == ST_ROLE_OURS) {
		use_up(decoder, record->name);
	} else if (plan->role == ST_ROLE_MARK) {
		if (stream->trace->is_used_up)
			return;
		if (!plan->is_unwanted)
			st_mark_fields_read(decoder->mark_fields, decoder->event, record);
		st_engine_put(stream->buffer.feed, record);
	} else if (plan->role == ST_ROLE_STATE) {
		/* exec() changes the dumping thread; without vtid, its code address tells. */
		record->count =
			((uint64_t)record->tid * 1000003 + record->location.address) << 1 | 1;
		put_record(&stream->recorder, record);
	} else {
		st_binaries_take(decoder->binaries, stream->trace, plan, decoder->event,
				 &stream->recorder);
	}
}

void st_decoder_release(StDecoder *decoder, int64_t time_ns)
{
	decoder->has_waiting_runs = st_call_runs_release(decoder->runs, time_ns);
}

static StDecoded put_event(StDecoder *decoder, const bt_message *message, GError **error)
{
	const bt_event *event = bt_message_event_borrow_event_const(message);
	Stream *stream = find_stream(decoder, bt_event_borrow_stream_const(event), error);
	if (G_UNLIKELY(!stream))
		return ST_DECODED_ERROR;
	StPlan *plan = find_plan(decoder, stream, bt_event_borrow_class_const(event));
	decoder->events++;
	if (G_UNLIKELY(decoder->has_waiting_runs) && stream->has_clock)
		st_decoder_release(
			decoder,
			st_glue_ns(bt_message_event_borrow_default_clock_snapshot_const(message)));
	if (plan->role == ST_ROLE_IGNORED)
		return stream->trace->is_ours ? ST_DECODED_CONSUMED : ST_DECODED_OTHER;

	st_plan_run(plan, event);
	StRecord *record = &plan->out.record;
	decoder->now_ns = st_glue_ns(bt_message_event_borrow_default_clock_snapshot_const(message));
	if (G_UNLIKELY(plan->role == ST_ROLE_RUN)) {
		st_call_runs_add(decoder->runs, stream->buffer.feed, event, decoder->now_ns);
		decoder->has_waiting_runs = true;
		return ST_DECODED_CONSUMED;
	}
	record->time_ns = (int64_t)((uint64_t)decoder->now_ns - plan->out.extras.late_ns);
	if (!plan->has_cpu)
		record->cpu = stream->buffer.cpu;
	decoder->plan = plan;
	decoder->event = event;
	if (record->kind == ST_RECORD_ENTRY && !g_strcmp0(record->location.category, "sched"))
		record->call_kind = ST_CALL_WAIT;

	bool has_calls = plan->role == ST_ROLE_FUNCTION || plan->role == ST_ROLE_OURS;
	if (G_LIKELY(has_calls && record->kind != ST_RECORD_INPUT))
		st_engine_put(stream->buffer.feed, record);
	else
		put_other_event(decoder, stream, plan);
	return has_calls || stream->trace->is_ours ? ST_DECODED_CONSUMED : ST_DECODED_OTHER;
}

G_GNUC_NO_INLINE static Route find_route(StDecoder *decoder, const StLttngOutput *output,
					 const StLttngItem *item)
{
	Route route = {output, item->class, find_stream(decoder, output->stream, NULL)};
	if (route.stream)
		route.plan =
			find_plan(decoder, route.stream, output->event_classes->pdata[item->id]);
	if (route.plan && route.plan->role != ST_ROLE_FUNCTION)
		route.plan = NULL;
	return route;
}

bool st_decoder_take_item(StDecoder *decoder, const StLttngOutput *output, const StLttngItem *item)
{
	Route *route = &decoder->routes[(item->stream->index * 5 + item->id) % ROUTE_COUNT];
	if (G_UNLIKELY(route->output != output || route->class != item->class))
		*route = find_route(decoder, output, item);
	const Stream *stream = route->stream;
	StPlan *plan = route->plan;
	if (G_UNLIKELY(!plan || decoder->has_waiting_runs))
		return false;

	st_plan_run_item(plan, item);
	StRecord *record = &plan->out.record;
	decoder->events++;
	decoder->now_ns = record->time_ns = item->time_ns;
	if (!plan->has_cpu)
		record->cpu = stream->buffer.cpu;
	decoder->plan = plan;
	decoder->event = NULL;
	decoder->item = item;
	st_engine_put(stream->buffer.feed, record);
	return true;
}

StDecoded st_decoder_put(StDecoder *decoder, const bt_message *message, GError **error)
{
	if (G_LIKELY(bt_message_get_type(message) == BT_MESSAGE_TYPE_EVENT))
		return put_event(decoder, message, error);

	const bt_stream *source = st_buffer_stream_of(message);
	if (!source)
		return ST_DECODED_OTHER;
	Stream *stream = find_stream(decoder, source, error);
	if (!stream)
		return ST_DECODED_ERROR;
	if (stream->buffer.feed && !stream->trace->is_used_up && !stream->trace->is_ours)
		st_buffer_put(&stream->buffer, message, decoder->now_ns);
	return stream->trace->is_ours ? ST_DECODED_CONSUMED : ST_DECODED_OTHER;
}

bool st_decoder_check(const StDecoder *decoder, GError **error)
{
	if (decoder->has_input)
		return true;
	if (decoder->lacks_clock)
		return st_fail(error, ST_ERROR_FORMAT, "the trace's function events have no clock");
	if (decoder->traces->len && ((StTraceInfo *)decoder->traces->pdata[0])->is_ours)
		return st_fail(error, ST_ERROR_FORMAT,
			       "the input has no function events, branches or samples");
	return st_fail(
		error, ST_ERROR_FORMAT,
		"the trace has no function events among its %" G_GUINT64_FORMAT " events: build "
		"with -finstrument-functions, enable the events lttng_ust_cyg_profile*, and run "
		"with LD_PRELOAD=liblttng-ust-cyg-profile-fast.so",
		decoder->events);
}
