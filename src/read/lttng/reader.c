#include "read/lttng/reader.h"

#include "base/slots.h"
#include "read/lttng/meaning/meaning.h"
#include "read/lttng/merge.h"
#include "read/lttng/values.h"

#define ITEMS_PER_READ 512

typedef struct {
	StLttngClass meaning;
	StLttngCopies context, payload;

} Class;

typedef struct {
	StLttngTrace *trace;
	Class **classes;	    /* By id. The streams of a channel share them. */
	StLttngCallLayout *layouts; /* The same. */
	StLttngCalls *calls;
	int64_t cpu;
} Stream;

typedef struct {
	StReader reader;
	StLttngRecording *recording;
	StLttngMerge *merge;
	StLttngMeaning *meaning;
	Stream *streams;
	GArray *feeds;
	GPtrArray *memory; /* The classes, and the arrays of them. */
	StArgList args;
	StArena texts;
} Reader;

static const StParamSpec params[] = {
	{"marks", ST_PARAM_STRINGS, "*", .help = "The events whose fields are wanted."},
	{0},
};

static char *environment_entry(const void *trace, const char *name)
{
	const StTsdlNode *environment = ((const StLttngMetadata *)trace)->environment;
	const StTsdlNode *number = st_tsdl_find(environment, name, ST_TSDL_NUMBER);
	return number ? g_strdup_printf("%" G_GINT64_FORMAT, (int64_t)number->number)
		      : g_strdup(st_tsdl_text(environment, name, ""));
}

static bool has_event(const void *trace, const char *glob)
{
	const GPtrArray *channels = ((const StLttngMetadata *)trace)->stream_classes;
	for (size_t i = 0; i < channels->len; i++) {
		const GPtrArray *events = ((const StLttngStreamClass *)channels->pdata[i])->events;
		for (size_t k = 0; k < events->len; k++) {
			const StLttngEventClass *event = events->pdata[k];
			if (event && g_pattern_match_simple(glob, event->name))
				return true;
		}
	}
	return false;
}

static void *allocate(Reader *reader, size_t size)
{
	void *memory = g_malloc0(size);
	g_ptr_array_add(reader->memory, memory);
	return memory;
}

static void add_stream(Reader *reader, const StLttngStream *stream, const StLttngStream *previous)
{
	const StLttngMetadata *metadata = stream->metadata;
	Stream *own = &reader->streams[stream->index];
	*own = previous ? own[-1] : (Stream){.cpu = ST_ID_NONE};
	if (!previous || previous->metadata != metadata)
		own->trace = st_lttng_add_trace(
			reader->meaning,
			&(StLttngTraceFacts){environment_entry, has_event, metadata, stream->index,
					     metadata->stream_classes->len,
					     .n_stream_files = stream->n_in_trace});
	if (!previous || previous->class != stream->class) {
		size_t n_ids = stream->class->events->len;
		own->classes = allocate(reader, n_ids * sizeof(Class *));
		own->layouts = allocate(reader, n_ids * sizeof(StLttngCallLayout));
	}

	StFeedInfo feed = own->trace->feed;
	feed.channel = stream->class->id;
	g_array_append_val(reader->feeds, feed);
}

static void reader_free(StReader *base)
{
	Reader *reader = (Reader *)base;
	st_lttng_merge_free(reader->merge);
	st_lttng_meaning_free(reader->meaning);
	st_lttng_recording_free(reader->recording);
	g_ptr_array_unref(reader->memory);
	g_array_unref(reader->feeds);
	st_arg_list_clear(&reader->args);
	st_arena_clear(&reader->texts);
	g_free(reader);
}

static StReader *reader_open(const char *path G_GNUC_UNUSED, const StParams *given, StNotes *notes,
			     GError **error)
{
	StLttngRecording *recording =
		st_lttng_recording_open(st_params_strings(given, "inputs"), error);
	if (!recording)
		return NULL;

	Reader *reader = g_new0(Reader, 1);
	reader->recording = recording;
	reader->merge = st_lttng_merge_new(recording, notes);
	reader->meaning = st_lttng_meaning_new(st_params_strings(given, "marks"), notes);
	reader->reader.feeds = reader->feeds = g_array_new(FALSE, FALSE, sizeof(StFeedInfo));
	reader->memory = g_ptr_array_new_with_free_func(g_free);
	st_arg_list_init(&reader->args);
	const GPtrArray *streams = recording->streams;
	reader->streams = allocate(reader, streams->len * sizeof(Stream));
	for (size_t i = 0; i < streams->len; i++)
		add_stream(reader, streams->pdata[i], i ? streams->pdata[i - 1] : NULL);
	return &reader->reader;
}

G_GNUC_NO_INLINE static Class *add_class(Reader *reader, Stream *stream, const StLttngItem *item)
{
	Class *class = stream->classes[item->id] = allocate(reader, sizeof(Class));
	const StLttngStreamClass *channel = item->stream->class;
	st_lttng_class_init(&class->meaning, stream->trace, item->class->name, channel->id);
	st_lttng_copies_init(&class->payload, &item->class->payload, class->meaning.payload_fields,
			     &class->payload);
	st_lttng_copies_init(&class->context, &channel->context, class->meaning.context_fields,
			     &class->payload);
	st_lttng_call_layout_init(&stream->layouts[item->id], channel, item->class,
				  class->meaning.role, &class->context, &class->payload);
	return class;
}

/* The events that follow a plain call are most likely more of the same thread's calls. */
static void expect_calls(Reader *reader, Stream *stream, const StLttngItem *item,
			 const StCompactRecord *call)
{
	if (!stream->calls) {
		stream->calls = st_lttng_calls_new(item->stream, stream->layouts);
		g_ptr_array_add(reader->memory, stream->calls);
	}
	st_lttng_calls_follow(stream->calls, call, item->context.start);
	st_lttng_merge_expect_calls(reader->merge, stream->calls);
}

static inline void put_event(Reader *reader, Stream *stream, const StLttngItem *item,
			     StBatch *batch)
{
	Class *class = stream->classes[item->id];
	if (G_UNLIKELY(!class))
		class = add_class(reader, stream, item);
	StLttngEvent *event = &class->meaning.event;
	event->time_ns = item->time_ns;
	event->cpu = stream->cpu;
	st_lttng_copies_run(&class->context, item->context, event, &reader->texts);
	st_lttng_copies_run(&class->payload, item->payload, event, &reader->texts);
	if (G_UNLIKELY(class->meaning.wants_args)) {
		st_arg_list_empty(&reader->args);
		st_lttng_add_args(&reader->args, &item->class->payload, item->payload);
		event->args = (const StArg *)reader->args.args->data;
		event->n_args = reader->args.args->len;
	}
	st_lttng_interpret(&class->meaning, batch);
	if (stream->layouts[item->id].bytes && !batch->records[batch->count - 1].is_whole)
		expect_calls(reader, stream, item, &batch->records[batch->count - 1]);
}

G_GNUC_NO_INLINE static void put_buffer_news(Stream *stream, const StLttngItem *item,
					     StBatch *batch)
{
	StRecord record = {
		ST_RECORD(ST_RECORD_BUFFER, item->time_ns, ST_ID_NONE, ST_ID_NONE, 0),
		.count = item->count,
		.until_ns = st_lttng_time_ns(&item->stream->metadata->clock, item->until_cycles)};
	switch (item->kind) {
	case ST_LTTNG_STREAM_BEGIN:
	case ST_LTTNG_EVENT:
	case ST_LTTNG_CALLS:
		return;
	case ST_LTTNG_LOST_EVENTS:
		record.news = ST_BUFFER_PACKET_LOST_EVENTS;
		break;
	case ST_LTTNG_LOST_PACKETS:
		record.news = ST_BUFFER_LOST_PACKETS;
		break;
	case ST_LTTNG_PACKET_BEGIN:
		record.news = ST_BUFFER_PACKET_BEGIN;
		stream->cpu = item->stream->class->cpu ? (int64_t)item->cpu : ST_ID_NONE;
		break;
	case ST_LTTNG_PACKET_END:
		record.news = ST_BUFFER_PACKET_END;
		break;
	case ST_LTTNG_STREAM_END:
		record.news = ST_BUFFER_END;
		break;
	}
	record.cpu = stream->cpu;
	st_lttng_interpret_buffer(stream->trace, &record, batch);
}

static StReadStatus reader_read(StReader *base, StBatch *batch, GError **error)
{
	Reader *reader = (Reader *)base;
	st_arena_empty(&reader->texts);
	g_autoptr(GError) failure = NULL;
	for (size_t i = 0; i < ITEMS_PER_READ && !st_batch_is_full(batch); i++) {
		const StLttngItem *item = st_lttng_merge_next(reader->merge, &failure);
		if (G_UNLIKELY(!item && failure)) {
			g_propagate_error(error, g_steal_pointer(&failure));
			return ST_READ_ERROR;
		}
		if (G_UNLIKELY(!item))
			return ST_READ_END;
		batch->feed = item->stream->index;
		Stream *stream = &reader->streams[batch->feed];
		if (item->kind == ST_LTTNG_CALLS)
			st_lttng_merge_take_calls(reader->merge, batch);
		else if (item->kind == ST_LTTNG_EVENT)
			put_event(reader, stream, item, batch);
		else
			put_buffer_news(stream, item, batch);
	}
	return ST_READ_MORE;
}

const StReaderClass st_lttng_reader = {
	.name = "lttng",
	.params = {params},
	.takes_all_inputs = true,
	.open = reader_open,
	.read = reader_read,
	.free = reader_free,
};
