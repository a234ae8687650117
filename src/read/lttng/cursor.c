#include "read/lttng/cursor.h"

#include <sys/mman.h>

/* Mapped pages count as resident memory. All cursors together keep about this many bytes. */
enum { RESIDENT_BYTES = 4 << 20, RELEASE_UNIT_BYTES = 64 << 10, MAX_RELEASE_BYTES = 1 << 20 };

struct StLttngCursor {
	StLttngItem item;
	StLttngClock clock;

	/* The current packet. */
	StBytes events;
	const uint8_t *packet_start;
	uint64_t last_cycle; /* The latest time that an event may have. */
	StLttngPacket packet;
	StLttngPacket previous; /* Its class is NULL until there is one. */
	StLttngSpan *context_spans;
	StLttngSpan *payload_spans;
	StLttngCalls *calls; /* NULL unless a run of calls may go on. */

	/* The current file. */
	GMappedFile *map;
	const char *path;
	StBytes rest; /* After the current packet. */
	const uint8_t *release_at;
	size_t released_bytes;
	size_t release_step_bytes;
	size_t next_file;
	bool may_repeat; /* No packet of this file has been used yet. */

	/* Damage that no item has told of yet. */
	bool has_gap;
	uint64_t gap_until_cycles;

	const StLttngRecording *recording;
	StNotes *notes;
};

StLttngCursor *st_lttng_cursor_new(const StLttngRecording *recording, const StLttngStream *stream,
				   StNotes *notes)
{
	StLttngCursor *cursor = g_new0(StLttngCursor, 1);
	cursor->item = (StLttngItem){ST_LTTNG_STREAM_BEGIN, stream};
	cursor->clock = stream->metadata->clock;
	cursor->context_spans = g_new(StLttngSpan, stream->class->context.count);
	cursor->payload_spans = g_new(StLttngSpan, stream->class->most_fields);
	cursor->release_step_bytes = CLAMP(RESIDENT_BYTES / recording->streams->len,
					   RELEASE_UNIT_BYTES, MAX_RELEASE_BYTES);
	cursor->recording = recording;
	cursor->notes = notes;
	return cursor;
}

void st_lttng_cursor_free(StLttngCursor *cursor)
{
	g_clear_pointer(&cursor->map, g_mapped_file_unref);
	g_free(cursor->context_spans);
	g_free(cursor->payload_spans);
	g_free(cursor);
}

StLttngItem *st_lttng_cursor_borrow_item(StLttngCursor *cursor)
{
	return &cursor->item;
}

void st_lttng_cursor_expect_calls(StLttngCursor *cursor, StLttngCalls *calls)
{
	cursor->calls = calls;
}

static size_t offset_of(const StLttngCursor *cursor, const uint8_t *at)
{
	return at - (const uint8_t *)g_mapped_file_get_contents(cursor->map);
}

/* Gives back the file's pages. Any that is read again is mapped again. */
G_GNUC_NO_INLINE static void release(StLttngCursor *cursor, const uint8_t *at)
{
	char *start = g_mapped_file_get_contents(cursor->map);
	size_t size = g_mapped_file_get_length(cursor->map), offset = offset_of(cursor, at);
	/* A fault maps its neighbours too, on both sides. */
	size_t from = cursor->released_bytes - MIN(cursor->released_bytes, RELEASE_UNIT_BYTES);
	madvise(start + from, MIN(offset + RELEASE_UNIT_BYTES, size) - from, MADV_DONTNEED);
	cursor->released_bytes = offset - offset % RELEASE_UNIT_BYTES;
	cursor->release_at = at + MIN(cursor->release_step_bytes, size - offset);
	/* This splits the mapping where reading stands, which a progress bar can see in /proc. */
	madvise(start, cursor->released_bytes, MADV_DONTDUMP);
}

static void mark_gap(StLttngCursor *cursor, const uint8_t *at, const char *problem,
		     const char *extent, uint64_t until_cycles)
{
	st_notes_add(cursor->notes,
		     "%s: byte %zu: %s; the rest of the %s counts as lost events. Was the trace "
		     "copied whole, after its session had stopped?",
		     cursor->path, offset_of(cursor, at), problem, extent);
	cursor->has_gap = true;
	cursor->gap_until_cycles = MAX(cursor->gap_until_cycles, until_cycles);
}

/* What the rest of the file held is unknown: it may have run until the next file, or the end. */
static void abandon_file(StLttngCursor *cursor, const uint8_t *at, const char *problem)
{
	const StLttngStream *stream = cursor->item.stream;
	mark_gap(cursor, at, problem, "stream file",
		 cursor->next_file < stream->files->len
			 ? g_array_index(stream->files, StLttngFile, cursor->next_file).begin_cycles
			 : st_lttng_recording_find_end(cursor->recording, stream->metadata));
	cursor->rest.left = 0;
}

static bool open_next_file(StLttngCursor *cursor, GError **error)
{
	g_clear_pointer(&cursor->map, g_mapped_file_unref);
	cursor->path =
		g_array_index(cursor->item.stream->files, StLttngFile, cursor->next_file++).path;
	cursor->map = g_mapped_file_new(cursor->path, false, error);
	if (!cursor->map)
		return false;
	cursor->rest = st_bytes(g_mapped_file_get_contents(cursor->map),
				g_mapped_file_get_length(cursor->map));
	cursor->release_at = cursor->rest.at;
	cursor->released_bytes = 0;
	cursor->may_repeat = true;
	return true;
}

/* Snapshots that overlap hold the same packets. */
static bool is_repeated(const StLttngCursor *cursor, const StLttngPacket *packet)
{
	const StLttngPacket *last = &cursor->packet;
	return cursor->may_repeat && last->class &&
	       (packet->begin_cycles < last->begin_cycles ||
		(packet->begin_cycles == last->begin_cycles && packet->sequence == last->sequence));
}

/* Old tracers stamp a packet's end a moment after the next packet's beginning. */
static void trim_late_end(const StLttngMetadata *metadata, StLttngPacket *packet, StBytes rest)
{
	StLttngPacket next;
	if (metadata->has_late_events && !st_lttng_packet_read(&next, metadata, rest) &&
	    next.begin_cycles >= packet->begin_cycles)
		packet->end_cycles = MIN(packet->end_cycles, next.begin_cycles);
}

/* Consumes a packet of the file. Returns whether it has become the current one. */
static bool take_packet(StLttngCursor *cursor)
{
	const StLttngStream *stream = cursor->item.stream;
	const StLttngMetadata *metadata = stream->metadata;
	const uint8_t *start = cursor->rest.at;
	StLttngPacket packet;
	const char *problem = st_lttng_packet_read(&packet, metadata, cursor->rest);
	if (!problem && packet.class != stream->class)
		problem = "a packet belongs to another stream";
	if (problem) {
		abandon_file(cursor, start, problem);
		return false;
	}
	if (start >= cursor->release_at)
		release(cursor, start);

	size_t size_bytes = MIN(packet.size_bytes, cursor->rest.left);
	st_bytes_take(&cursor->rest, size_bytes);
	if (is_repeated(cursor, &packet))
		return false;
	if (size_bytes < packet.size_bytes)
		abandon_file(cursor, start + size_bytes, "the file ends inside a packet");
	else if (!cursor->rest.left &&
		 g_array_index(stream->files, StLttngFile, cursor->next_file - 1).lacks_packets)
		abandon_file(cursor, start + size_bytes,
			     "the file ends before the packets that its index lists");

	trim_late_end(metadata, &packet, cursor->rest);
	cursor->may_repeat = false;
	cursor->previous = cursor->packet;
	cursor->packet = packet;
	cursor->packet_start = start;
	cursor->events = (StBytes){start + packet.events_offset,
				   MIN(packet.content_bytes, size_bytes) - packet.events_offset,
				   metadata->big_endian};
	cursor->last_cycle = packet.end_cycles && !metadata->has_late_events
				     ? packet.end_cycles
				     : st_lttng_last_cycle(&metadata->clock);
	return true;
}

static bool emit(StLttngCursor *cursor, StLttngItemKind kind)
{
	cursor->item.kind = kind;
	return true;
}

static bool emit_loss(StLttngCursor *cursor, StLttngItemKind kind, uint64_t until_cycles,
		      uint64_t count)
{
	cursor->item.until_cycles = MAX(until_cycles, cursor->item.cycles);
	cursor->item.count = count;
	return emit(cursor, kind);
}

/* The next of the items that open the current packet, given the kind of the last one. */
static bool announce_packet(StLttngCursor *cursor, StLttngItemKind last)
{
	const StLttngPacket *packet = &cursor->packet, *previous = &cursor->previous;
	/* What a first packet counts may have been lost long before it, as in a snapshot. */
	if (!previous->class)
		cursor->item.cycles = packet->begin_cycles;
	if (last < ST_LTTNG_LOST_EVENTS && packet->discarded != previous->discarded)
		return emit_loss(cursor, ST_LTTNG_LOST_EVENTS, packet->end_cycles,
				 previous->class ? packet->discarded - previous->discarded : 0);
	if (last < ST_LTTNG_LOST_PACKETS && previous->class &&
	    packet->sequence - previous->sequence > 1)
		return emit_loss(cursor, ST_LTTNG_LOST_PACKETS, packet->begin_cycles,
				 packet->sequence - previous->sequence - 1);
	cursor->item.cycles = packet->begin_cycles;
	cursor->item.cpu = packet->cpu;
	return emit(cursor, ST_LTTNG_PACKET_BEGIN);
}

G_GNUC_NO_INLINE static bool leave_packet(StLttngCursor *cursor, GError **error)
{
	cursor->packet_start = NULL;
	do {
		if (cursor->has_gap) {
			cursor->has_gap = false;
			return emit_loss(cursor, ST_LTTNG_LOST_EVENTS, cursor->gap_until_cycles, 0);
		}
		if (cursor->rest.left)
			continue;
		if (cursor->next_file == cursor->item.stream->files->len)
			return emit(cursor, ST_LTTNG_STREAM_END);
		if (!open_next_file(cursor, error))
			return false;
	} while (!cursor->rest.left || !take_packet(cursor));

	if (cursor->packet.begin_cycles < cursor->item.cycles)
		return st_fail(error, ST_ERROR_FORMAT,
			       "%s: byte %zu: a packet begins before the one before it has ended; "
			       "the file is damaged: move it away to read the rest of the trace",
			       cursor->path, offset_of(cursor, cursor->packet_start));
	return announce_packet(cursor, ST_LTTNG_STREAM_BEGIN);
}

/* Returns the event's id, and moves `cycles` to its time. */
static inline uint32_t read_event_header(const StLttngEventHeader *header, StBytes *bytes,
					 const uint8_t *packet, uint64_t *cycles)
{
	st_lttng_align(bytes, packet, header->align);
	if (header->is_large) {
		uint32_t id = st_bytes_u16(bytes);
		if (G_LIKELY(id != UINT16_MAX)) {
			st_lttng_align(bytes, packet, header->time_align);
			*cycles = st_lttng_extend_time(*cycles, st_bytes_u32(bytes), 32);
			return id;
		}
	} else {
		StBytes after = *bytes;
		uint32_t word = st_bytes_u32(&after);
		uint32_t id = bytes->big_endian ? word >> 27 : word & 31;
		if (G_LIKELY(id != 31)) {
			*cycles = st_lttng_extend_time(*cycles,
						       bytes->big_endian ? word : word >> 5, 27);
			*bytes = after;
			return id;
		}
		st_bytes_u8(bytes);
	}
	st_lttng_align(bytes, packet, header->extended_align);
	uint32_t id = st_bytes_u32(bytes);
	st_lttng_align(bytes, packet, header->extended_time_align);
	*cycles = st_bytes_u64(bytes);
	return id;
}

G_GNUC_NO_INLINE static void read_any_fields(StLttngCursor *cursor)
{
	StLttngItem *item = &cursor->item;
	item->context = st_lttng_plan_read(&cursor->packet.class->context, &cursor->events,
					   cursor->packet_start, cursor->context_spans);
	item->payload = st_lttng_plan_read(&item->class->payload, &cursor->events,
					   cursor->packet_start, cursor->payload_spans);
}

/* Returns what is wrong with the event, or NULL. */
static inline const char *read_event(StLttngCursor *cursor)
{
	StLttngItem *item = &cursor->item;
	const StLttngStreamClass *stream = cursor->packet.class;
	StBytes bytes = cursor->events;
	uint64_t cycles = item->cycles;
	uint32_t id = read_event_header(&stream->header, &bytes, cursor->packet_start, &cycles);
	if (G_UNLIKELY(bytes.overrun))
		return "an event does not fit in its packet";
	if (G_UNLIKELY(id >= stream->events->len || !stream->events->pdata[id]))
		return "an event has an id that the metadata lacks";
	if (G_UNLIKELY(cycles < item->cycles || cycles > cursor->last_cycle))
		return "an event's time lies outside its packet";

	const StLttngEventClass *class = item->class = stream->events->pdata[id];
	item->id = id;
	bool is_packed = class->packed_bytes <= bytes.left;
	const uint8_t *start = st_bytes_take(&bytes, is_packed ? class->packed_bytes : 0);
	cursor->events.at = bytes.at;
	cursor->events.left = bytes.left;
	if (G_LIKELY(is_packed)) {
		item->context = (StLttngValues){start, stream->context.fixed};
		item->payload =
			(StLttngValues){start + stream->context.fixed_size, class->payload.fixed};
	} else {
		read_any_fields(cursor);
		if (cursor->events.overrun)
			return "an event does not fit in its packet";
	}
	item->cycles = cycles;
	return NULL;
}

static bool read_calls(StLttngCursor *cursor)
{
	StLttngItem *item = &cursor->item;
	if (cursor->events.at >= cursor->release_at)
		release(cursor, cursor->events.at);
	size_t count = st_lttng_calls_decode(cursor->calls, &cursor->events, &item->cycles,
					     cursor->last_cycle);
	if (!count) {
		cursor->calls = NULL;
		return false;
	}
	item->calls = cursor->calls->records;
	item->calls_end = item->calls + count;
	item->time_ns = item->calls->time_ns;
	return emit(cursor, ST_LTTNG_CALLS);
}

static inline bool continue_packet(StLttngCursor *cursor)
{
	const uint8_t *start = cursor->events.at;
	if (G_LIKELY(cursor->events.left)) {
		__builtin_prefetch(start + ST_LTTNG_PREFETCH_BYTES);
		if (G_UNLIKELY(start >= cursor->release_at))
			release(cursor, start);
		const char *problem = read_event(cursor);
		if (G_LIKELY(!problem))
			return emit(cursor, ST_LTTNG_EVENT);
		if (!cursor->has_gap)
			mark_gap(cursor, start, problem, "packet", cursor->packet.end_cycles);
	}
	/* A gap begins at the last good event. */
	if (!cursor->has_gap)
		cursor->item.cycles = MAX(cursor->item.cycles, cursor->packet.end_cycles);
	return emit(cursor, ST_LTTNG_PACKET_END);
}

bool st_lttng_cursor_advance(StLttngCursor *cursor, GError **error)
{
	StLttngItem *item = &cursor->item;
	if (cursor->calls && read_calls(cursor))
		return true;
	if (G_LIKELY(item->kind == ST_LTTNG_EVENT || item->kind == ST_LTTNG_CALLS ||
		     item->kind == ST_LTTNG_PACKET_BEGIN))
		continue_packet(cursor);
	else if (item->kind != ST_LTTNG_PACKET_END && cursor->packet_start)
		announce_packet(cursor, item->kind);
	else if (!leave_packet(cursor, error))
		return false;
	item->time_ns = st_lttng_time_ns(&cursor->clock, item->cycles);
	return true;
}
