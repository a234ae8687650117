#include "convert/writer-thread.h"

#include <stdatomic.h>

#include "base/arena.h"
#include "base/relay.h"

#define BUFFER_EVENTS 2048
/*
 * Events are gathered in this many slots of the engine's own, and then copied in one piece. Storing
 * each where the other processor has just read would wait for that processor every time.
 */
#define GATHERED_EVENTS 256
#define BUFFER_BYTES (128 << 10)
/*
 * The engine waits for the writer before it renames a thread. Where that happens this often, and
 * more often than once for each buffer, as in a kernel's trace, it calls the writer itself.
 */
#define MANY_WAITS 64
#define HEAD_BYTES offsetof(StEvent, args)

/* Only the head of a plain entry or exit is copied. Any other event is kept whole in `arena`. */
typedef union {
	char head[HEAD_BYTES];
	struct {
		uint8_t tag; /* Where a head has its kind. */
		const StEvent *whole;
	};
} Slot;

#define WHOLE UINT8_MAX

typedef struct {
	Slot *slots;
	size_t count;
	StArena arena;
} Buffer;

struct StWriterThread {
	StConsumer consumer;
	Slot *at, *end; /* The free part of `gathered`. */
	Slot gathered[GATHERED_EVENTS];
	Buffer *filling;
	StRelay *relay;
	Buffer buffers[ST_RELAY_BUFFERS];
	StWriter *writer;
	const StOutput *output;
	atomic_bool has_trouble;
	uint64_t n_events, n_waits;
};

static void write_buffer(StConsumer *writer, const Buffer *buffer)
{
	StEvent plain = {0};
	for (const Slot *slot = buffer->slots, *end = slot + buffer->count; slot < end; slot++) {
		/* The other thread's processor has these lines. */
		__builtin_prefetch(slot + 16);
		if (G_UNLIKELY(slot->tag == WHOLE)) {
			st_event_put(writer, slot->whole);
		} else {
			memcpy(&plain, slot->head, HEAD_BYTES);
			st_event_put(writer, &plain);
		}
	}
}

static bool writer_has_failed(const StWriterThread *thread)
{
	return thread->writer->error || (thread->output && thread->output->error_number);
}

static void work(StRelay *relay, void *data)
{
	StWriterThread *thread = data;
	for (int place; (place = st_relay_to_use(relay)) >= 0; st_relay_give_back(relay)) {
		write_buffer(&thread->writer->consumer, &thread->buffers[place]);
		if (writer_has_failed(thread))
			thread->has_trouble = true;
	}
}

static void take_buffer(StWriterThread *thread)
{
	Buffer *buffer = thread->filling = &thread->buffers[st_relay_to_fill(thread->relay)];
	if (!buffer->slots)
		buffer->slots = g_new(Slot, BUFFER_EVENTS);
	st_arena_empty(&buffer->arena);
	buffer->count = 0;
}

G_GNUC_NO_INLINE static void pass_events(StWriterThread *thread, bool is_urgent)
{
	Buffer *buffer = thread->filling;
	size_t count = thread->at - thread->gathered;
	memcpy(buffer->slots + buffer->count, thread->gathered, count * sizeof(Slot));
	buffer->count += count;
	thread->n_events += count;
	thread->at = thread->gathered;
	thread->end = thread->gathered + GATHERED_EVENTS;
	bool is_full = buffer->count + GATHERED_EVENTS > BUFFER_EVENTS ||
		       buffer->arena.used_bytes >= BUFFER_BYTES;
	if (is_full || (is_urgent && buffer->count)) {
		st_relay_pass(thread->relay);
		take_buffer(thread);
	}
}

G_GNUC_NO_INLINE static void keep_whole(StWriterThread *thread, Slot *slot, const StEvent *event)
{
	StArena *arena = &thread->filling->arena;
	StEvent *copy = st_arena_copy(arena, event, sizeof(*event));
	st_event_move_borrowed(copy, st_arena_take(arena, st_event_borrowed_bytes(event)));
	*slot = (Slot){.tag = WHOLE, .whole = copy};
	if (arena->used_bytes >= BUFFER_BYTES)
		thread->end = thread->at;
}

static void put(StConsumer *consumer, const StEvent *event)
{
	StWriterThread *thread = (StWriterThread *)consumer;
	Slot *slot = thread->at++;

	if (G_LIKELY(st_event_is_plain(event)))
		memcpy(slot->head, event, HEAD_BYTES);
	else
		keep_whole(thread, slot, event);
	if (G_UNLIKELY(thread->at == thread->end))
		pass_events(thread, false);
}

static void put_directly(StConsumer *consumer, const StEvent *event)
{
	st_event_put(&((StWriterThread *)consumer)->writer->consumer, event);
}

StWriterThread *st_writer_thread_new(StWriter *writer, const StOutput *output)
{
	StWriterThread *thread = g_new(StWriterThread, 1);
	*thread = (StWriterThread){{put}, .writer = writer, .output = output};
	thread->at = thread->gathered;
	thread->end = thread->gathered + GATHERED_EVENTS;
	thread->relay = st_relay_new(work, thread);
	if (thread->relay)
		take_buffer(thread);
	else
		g_clear_pointer(&thread, g_free);
	return thread;
}

void st_writer_thread_free(StWriterThread *thread)
{
	st_relay_free(thread->relay);
	for (size_t i = 0; i < ST_RELAY_BUFFERS; i++) {
		g_free(thread->buffers[i].slots);
		st_arena_clear(&thread->buffers[i].arena);
	}
	g_free(thread);
}

StConsumer *st_writer_thread_borrow_consumer(StWriterThread *thread)
{
	return &thread->consumer;
}

void st_writer_thread_wait(StWriterThread *thread)
{
	if (thread->consumer.put == put_directly)
		return;
	pass_events(thread, true);
	st_relay_drain(thread->relay);
	if (++thread->n_waits >= MANY_WAITS && thread->n_waits > thread->n_events / BUFFER_EVENTS)
		thread->consumer.put = put_directly;
}

bool st_writer_thread_has_trouble(StWriterThread *thread)
{
	return thread->consumer.put == put_directly ? writer_has_failed(thread)
						    : thread->has_trouble;
}
