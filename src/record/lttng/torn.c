#include "record/lttng/torn.h"

#define MAX_ID (1 << 22)
#define MAX_ADDRESS ((uint64_t)1 << 48)
#define LOWEST_CODE 4096
#define MAX_FRAME_BYTES (1 << 20)

typedef struct {
	const StLttngStreamClass *class;
	const StSubBuffer *part;
	uint64_t latest_cycles;
	StLttngSpan *spans; /* For a context, then for a payload. */
} Scan;

typedef struct {
	size_t end;
	uint64_t cycles;
	uint64_t tid;
	uint64_t frame_address; /* Only the exact hooks give it; otherwise 0. */
	bool has_sound_context, has_sound_payload;
	bool is_of_hooks; /* Any other event's payload cannot be judged. */
} Event;

/* Returns whether the structure has the field. */
static bool get(const StLttngPlan *plan, StLttngValues values, const char *name, uint64_t *number)
{
	const StLttngField *field = st_lttng_plan_find(plan, name);
	if (!field || (field->kind != ST_LTTNG_UNSIGNED && field->kind != ST_LTTNG_SIGNED))
		return false;
	*number = st_lttng_number(field, values.start + values.spans[field - plan->fields].offset);
	return true;
}

static bool is_code(uint64_t address)
{
	return address >= LOWEST_CODE && address < MAX_ADDRESS;
}

/* A name is followed by zeros alone. */
static bool has_sound_name(const StLttngPlan *plan, StLttngValues values)
{
	const StLttngField *field = st_lttng_plan_find(plan, "procname");
	if (!field)
		return false;
	StLttngSpan span = values.spans[field - plan->fields];
	const char *name = (const char *)values.start + span.offset;
	size_t length = strnlen(name, span.count);
	for (size_t i = length; i < span.count; i++)
		if (name[i])
			return false;
	return length && length < span.count;
}

/* A thread's frames lie close together. `before` is the event before, of whichever thread. */
static bool is_sound_frame(const Event *event, const Event *before)
{
	uint64_t frame = event->frame_address;
	if (before->tid != event->tid || !before->frame_address)
		return is_code(frame) && !(frame % sizeof(uint64_t));
	return frame - before->frame_address + MAX_FRAME_BYTES < 2 * (uint64_t)MAX_FRAME_BYTES;
}

/* Fields are written in order, so the last ones tell most. Only function events can be judged. */
static void judge_payload(const StLttngEventClass *class, StLttngValues values, uint64_t ip,
			  const Event *before, Event *event)
{
	const StLttngPlan *plan = &class->payload;
	uint64_t function, site;
	bool has_function = get(plan, values, "addr", &function);
	bool is_sound = true;
	if (has_function && g_str_has_prefix(class->name, "lttng_ust_cyg_profile")) {
		is_sound =
			function == ip && (!get(plan, values, "call_site", &site) || is_code(site));
	} else if (has_function && g_str_has_prefix(class->name, "bt2_stacktrace:")) {
		get(plan, values, "frame_address", &event->frame_address);
		is_sound = is_code(function) && is_sound_frame(event, before) &&
			   (!get(plan, values, "hook_site", &site) || is_code(site)) &&
			   (!get(plan, values, "stack", &site) || is_code(site));
	}
	event->has_sound_payload = is_sound;
	event->is_of_hooks = g_str_has_prefix(class->name, "lttng_ust_cyg_profile") ||
			     (has_function && g_str_has_prefix(class->name, "bt2_stacktrace:"));
}

/* Reads the event at `offset`, which follows `before`. Returns false if there is none. */
static bool read_event(const Scan *scan, size_t offset, const Event *before, Event *event)
{
	uint64_t cycles = before->cycles;
	*event = (Event){0};
	const uint8_t *packet = scan->part->start;
	StBytes bytes = st_bytes(packet + offset, scan->part->reserved_bytes - offset);
	uint32_t id = st_bytes_u16(&bytes);
	if (id == UINT16_MAX) {
		id = st_bytes_u32(&bytes);
		event->cycles = st_bytes_u64(&bytes);
	} else {
		event->cycles = cycles + (uint32_t)(st_bytes_u32(&bytes) - cycles);
	}
	const GPtrArray *classes = scan->class->events;
	const StLttngEventClass *class = id < classes->len ? classes->pdata[id] : NULL;
	if (!class || event->cycles < cycles || event->cycles > scan->latest_cycles)
		return false;

	const StLttngPlan *plan = &scan->class->context;
	StLttngValues context = st_lttng_plan_read(plan, &bytes, packet, scan->spans);
	StLttngValues payload =
		st_lttng_plan_read(&class->payload, &bytes, packet, scan->spans + plan->count);
	uint64_t pid, ip;
	if (bytes.overrun || !get(plan, context, "vpid", &pid) ||
	    !get(plan, context, "vtid", &event->tid) || !get(plan, context, "ip", &ip))
		return false;
	event->end = bytes.at - packet;
	event->has_sound_context = pid && pid <= MAX_ID && event->tid && event->tid <= MAX_ID &&
				   is_code(ip) && has_sound_name(plan, context);
	judge_payload(class, payload, ip, before, event);
	return true;
}

static bool is_whole(const Scan *scan, size_t offset, const Event *event)
{
	if (offset < scan->part->committed_bytes)
		return event->end <= scan->part->committed_bytes;
	/*
	 * The mark of what is committed moves only when all that is reserved is. So the event at
	 * the mark is torn if it is the last; otherwise its writer may have finished after a
	 * pre-emption.
	 */
	if (offset == scan->part->committed_bytes &&
	    (event->end >= scan->part->reserved_bytes || !event->is_of_hooks))
		return false;
	/* An event is whole if its thread went on to write the next one. */
	Event next;
	return event->has_sound_context &&
	       (event->has_sound_payload || (read_event(scan, event->end, event, &next) &&
					     next.has_sound_context && next.tid == event->tid));
}

/* Returns the time of the last. */
static uint64_t append_events(GByteArray *out, const Scan *scan, size_t offset, uint64_t cycles)
{
	Event last = {.cycles = cycles};
	while (offset < scan->part->reserved_bytes) {
		Event event;
		if (!read_event(scan, offset, &last, &event) || !is_whole(scan, offset, &event)) {
			offset++;
			continue;
		}
		g_byte_array_append(out, scan->part->start + offset, event.end - offset);
		offset = event.end;
		last = event;
	}
	return last.cycles;
}

/* A packet's context follows its header, and its fields have no padding between them. */
static size_t offset_of(const StLttngMetadata *metadata, const StLttngStreamClass *class,
			const StLttngField *field)
{
	const StLttngPlan *plan = &class->packet_context;
	return metadata->packet_header.fixed_size + plan->fixed[field - plan->fields].offset;
}

static size_t header_bytes_of(const StLttngMetadata *metadata, const StLttngStreamClass *class)
{
	return metadata->packet_header.fixed_size + class->packet_context.fixed_size;
}

/* NULL if the header is torn, or events could not be moved because they are aligned. */
static const StLttngStreamClass *find_class(const StLttngMetadata *metadata, StBytes packet)
{
	StLttngPacket head = {0};
	st_lttng_packet_read(&head, metadata, packet);
	const StLttngStreamClass *class = head.class;
	if (!class || !class->header.is_large || class->header.time_align != 1 ||
	    head.events_offset != header_bytes_of(metadata, class))
		return NULL;
	const StLttngField *fields[] = {class->begin,	    class->end,	     class->content_size,
					class->packet_size, class->sequence, class->discarded};
	for (size_t i = 0; i < G_N_ELEMENTS(fields); i++)
		if (!fields[i] || fields[i]->shape != ST_LTTNG_UINT64)
			return NULL;
	return class;
}

bool st_torn_make_packet(GByteArray *out, const StLttngMetadata *metadata, const StSubBuffer *part,
			 const uint8_t *previous, const StPacketPlace *place)
{
	const uint8_t *header = part->start;
	const StLttngStreamClass *class = find_class(metadata, st_bytes(header, part->size_bytes));
	if (!class && previous) {
		header = previous;
		class = find_class(metadata, st_bytes(header, ST_LTTNG_PACKET_HEAD_BYTES));
	}
	if (!class)
		return false;

	uint64_t begin;
	memcpy(&begin, header + offset_of(metadata, class, class->begin), sizeof(begin));
	if (begin < place->earliest_cycles || begin > place->latest_cycles)
		begin = place->earliest_cycles;

	size_t start = out->len;
	size_t header_bytes = header_bytes_of(metadata, class);
	g_byte_array_append(out, header, header_bytes);
	g_autofree StLttngSpan *spans =
		g_new(StLttngSpan, class->context.count + class->most_fields);
	uint64_t last = append_events(out, &(Scan){class, part, place->latest_cycles, spans},
				      header_bytes, begin);

	uint64_t bits = 8 * (uint64_t)(out->len - start);
	const struct {
		const StLttngField *field;
		uint64_t value;
	} values[] = {
		{class->begin, begin},
		{class->end, MAX(last, place->end_cycles)},
		{class->content_size, bits},
		{class->packet_size, bits},
		{class->sequence, place->sequence},
		{class->discarded, place->discarded},
	};
	for (size_t i = 0; i < G_N_ELEMENTS(values); i++)
		memcpy(out->data + start + offset_of(metadata, class, values[i].field),
		       &values[i].value, sizeof(uint64_t));
	return true;
}
