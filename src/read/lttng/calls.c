#include "read/lttng/calls.h"

/* No header, context and payload that are decoded here are longer together. */
enum { MAX_EVENT_BYTES = 160, LARGE_HEADER_BYTES = 6, COMPACT_HEADER_BYTES = 4 };
enum { CONTEXT_BYTES = ST_LTTNG_CONTEXT_WORDS * sizeof(uint64_t) };

/* Returns false if `copies` fills that member of StLttngEvent from anything but a plain word. */
static bool find_word(const StLttngCopies *copies, const StLttngPlan *plan, size_t start,
		      size_t member, uint8_t *offset)
{
	for (size_t i = 0; i < copies->n_numbers; i++) {
		const StLttngCopy *copy = &copies->copies[i];
		if (copy->offset != member)
			continue;
		*offset = start + plan->fixed[copy->member].offset;
		return copy->field->shape == ST_LTTNG_UINT64;
	}
	return true;
}

void st_lttng_call_layout_init(StLttngCallLayout *layout, const StLttngStreamClass *channel,
			       const StLttngEventClass *class, StLttngRole role,
			       const StLttngCopies *context, const StLttngCopies *payload)
{
	size_t context_bytes = channel->context.fixed_size;
	if ((role != ST_LTTNG_ENTRY && role != ST_LTTNG_EXIT) || channel->header.align > 1 ||
	    channel->header.time_align > 1 || context_bytes > CONTEXT_BYTES ||
	    class->packed_bytes > MAX_EVENT_BYTES - LARGE_HEADER_BYTES)
		return;

	StLttngCallLayout found;
	memset(&found, ST_LTTNG_NO_FIELD, sizeof(found));
	const struct {
		size_t member;
		uint8_t *offset;
	} words[] = {
		{offsetof(StLttngEvent, address), &found.address},
		{offsetof(StLttngEvent, call_site), &found.call_site},
		{offsetof(StLttngEvent, frame_address), &found.frame_address},
		{offsetof(StLttngEvent, hook_site), &found.hook_site},
		{offsetof(StLttngEvent, stack_id), &found.stack_id},
	};
	for (size_t i = 0; i < G_N_ELEMENTS(words); i++)
		if (!find_word(context, &channel->context, 0, words[i].member, words[i].offset) ||
		    !find_word(payload, &class->payload, context_bytes, words[i].member,
			       words[i].offset))
			return;
	found.bytes = class->packed_bytes;
	found.kind = role == ST_LTTNG_ENTRY ? ST_RECORD_ENTRY : ST_RECORD_EXIT;
	found.has_sites = (found.call_site & found.frame_address & found.hook_site &
			   found.stack_id) != ST_LTTNG_NO_FIELD;
	*layout = found;
}

StLttngCalls *st_lttng_calls_new(const StLttngStream *stream, const StLttngCallLayout *layouts)
{
	StLttngCalls *calls = g_new0(StLttngCalls, 1);
	calls->stream = stream;
	calls->layouts = layouts;
	const StLttngPlan *context = &stream->class->context;
	memset(calls->mask, UINT8_MAX, context->fixed_size);
	const StLttngField *ip = st_lttng_plan_find(context, "ip");
	if (ip && ip->shape == ST_LTTNG_UINT64)
		memset((char *)calls->mask + context->fixed[ip - context->fields].offset, 0,
		       ip->size);
	return calls;
}

void st_lttng_calls_follow(StLttngCalls *calls, const StCompactRecord *model,
			   const uint8_t *context)
{
	calls->model = (StCompactRecord){
		.feed = model->feed, .pid = model->pid, .tid = model->tid, .cpu = model->cpu};
	memcpy(calls->context, context, calls->stream->class->context.fixed_size);
}

static inline uint64_t load_word(const uint8_t *at)
{
	uint64_t word;
	memcpy(&word, at, sizeof(word));
	return word;
}

/* Without a branch, since entries and exits come in no order that a processor can predict. */
static inline uint64_t load_field(const uint8_t *context, uint8_t offset)
{
	uint64_t mask = -(uint64_t)(offset != ST_LTTNG_NO_FIELD);
	return load_word(context + (offset & mask)) & mask;
}

/* Two words, which the compiler compares in one step. */
typedef uint64_t WordPair __attribute__((vector_size(16), aligned(1), may_alias));

static inline bool is_other_thread(const StLttngCalls *calls, const uint8_t *context)
{
	const WordPair *seen = (const WordPair *)context, *own = (const WordPair *)calls->context,
		       *mask = (const WordPair *)calls->mask;
	WordPair changes = {0};
#pragma GCC unroll 4
	for (size_t i = 0; i < CONTEXT_BYTES / sizeof(WordPair); i++)
		changes |= (seen[i] ^ own[i]) & mask[i];
	return changes[0] | changes[1];
}

/* It is inlined once for each form of header, whose sizes are then constants. */
__attribute__((always_inline)) static inline size_t
decode(StLttngCalls *calls, StBytes *events, uint64_t *cycles, uint64_t last_cycle, bool is_large)
{
	const StLttngCallLayout *layouts = calls->layouts;
	int64_t offset_ns = calls->stream->metadata->clock.offset_ns;
	/* The highest id is an escape to a longer header. */
	unsigned id_bits = is_large ? 16 : 5, time_bits = is_large ? 32 : 27;
	uint32_t id_mask = (1U << id_bits) - 1;
	uint32_t n_ids = MIN(calls->stream->class->events->len, id_mask);
	size_t header_bytes = is_large ? LARGE_HEADER_BYTES : COMPACT_HEADER_BYTES;

	const uint8_t *at = events->at;
	uint64_t now = *cycles;
	StCompactRecord *record = calls->records;
	StCompactRecord *end = record + MIN(ST_LTTNG_RUN_CALLS, events->left / MAX_EVENT_BYTES);
	for (; record < end; record++) {
		__builtin_prefetch(at + ST_LTTNG_PREFETCH_BYTES);
		uint64_t header = load_word(at);
		uint64_t time = st_lttng_extend_time(now, header >> id_bits, time_bits);
		uint32_t id = header & id_mask;
		const uint8_t *context = at + header_bytes;
		if (id >= n_ids || !layouts[id].bytes || time > last_cycle ||
		    is_other_thread(calls, context))
			break;

		const StLttngCallLayout *layout = &layouts[id];
		*record = calls->model;
		record->time_ns = offset_ns + (int64_t)time;
		record->kind = layout->kind;
		record->address = load_field(context, layout->address);
		if (G_UNLIKELY(layout->has_sites)) {
			if (load_field(context, layout->stack_id))
				break;
			record->call_site = load_field(context, layout->call_site);
			record->frame_address = load_field(context, layout->frame_address);
			record->hook_site = load_field(context, layout->hook_site);
		}
		now = time;
		at = context + layout->bytes;
	}
	st_bytes_take(events, at - events->at);
	*cycles = now;
	return record - calls->records;
}

G_GNUC_NO_INLINE size_t st_lttng_calls_decode(StLttngCalls *calls, StBytes *events,
					      uint64_t *cycles, uint64_t last_cycle)
{
	/* Only a clock plugin counts in anything but nanoseconds. */
	if (events->big_endian || G_BYTE_ORDER != G_LITTLE_ENDIAN ||
	    calls->stream->metadata->clock.frequency != ST_SECOND_NS)
		return 0;
	if (calls->stream->class->header.is_large)
		return decode(calls, events, cycles, last_cycle, true);
	return decode(calls, events, cycles, last_cycle, false);
}
