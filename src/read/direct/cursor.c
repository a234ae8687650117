#include "read/direct/cursor.h"

#include "base/bytes.h"

#define ID_MASK ((1 << ST_CTF_ID_BITS) - 1)
#define TIME_MASK ((1 << ST_CTF_TIME_BITS) - 1)
#define MASK_48 (((uint64_t)1 << 48) - 1)
#define ENTRY_BYTES 12
#define RECORDS_AT_ONCE 512

static void cursor_free(StDirectCursor *cursor)
{
	st_direct_packets_clear(&cursor->packets);
	g_array_unref(cursor->frames);
	g_free(cursor);
}

GPtrArray *st_direct_cursors_new(const StDirectTrace *trace)
{
	GPtrArray *cursors = g_ptr_array_new_with_free_func((GDestroyNotify)cursor_free);
	for (size_t file = 0; file < trace->files->len;) {
		StDirectCursor *cursor = g_new0(StDirectCursor, 1);
		file += st_direct_packets_init(&cursor->packets, trace, file);
		cursor->trace = trace;
		cursor->time_ns = trace->origin_ns;
		cursor->frames = g_array_new(FALSE, TRUE, sizeof(StLocation));
		g_ptr_array_add(cursors, cursor);
	}
	return cursors;
}

/* The first time from `ticks` on that has the low bits in a short header. */
static inline uint64_t advance(uint64_t ticks, uint32_t header)
{
	return ticks + (((header >> ST_CTF_ID_BITS) - ticks) & TIME_MASK);
}

static void read_header(StDirectCursor *cursor)
{
	StDirectPackets *packets = &cursor->packets;
	cursor->has_event = false;
	do {
		StBytes bytes = st_bytes(packets->at, packets->end - packets->at);
		uint64_t ticks;
		if (bytes.left && (*bytes.at & ID_MASK) == ST_CTF_LONG) {
			st_bytes_u8(&bytes);
			cursor->id = st_bytes_u16(&bytes);
			ticks = st_bytes_u64(&bytes);
		} else {
			uint32_t header = st_bytes_u32(&bytes);
			cursor->id = header & ID_MASK;
			if (cursor->id == ST_CTF_WIDE)
				cursor->id = st_bytes_u16(&bytes);
			ticks = advance(cursor->ticks, header);
		}
		if (!bytes.overrun) {
			packets->at = bytes.at;
			cursor->ticks = MAX(cursor->ticks, ticks);
			cursor->time_ns = st_direct_trace_ns(cursor->trace, cursor->ticks);
			cursor->has_event = true;
			return;
		}
	} while (st_direct_packets_read_more(packets));
	if (packets->at < packets->end)
		st_direct_packets_fail(packets, "is damaged");
}

static void begin_packet(StDirectCursor *cursor)
{
	cursor->ticks = MAX(cursor->ticks, cursor->packets.place.header.begin);
	read_header(cursor);
}

bool st_direct_cursor_next_packet(StDirectCursor *cursor, StBatch *batch)
{
	StDirectPackets *packets = &cursor->packets;
	cursor->has_event = false;
	while (!cursor->has_event && st_direct_packets_next(packets))
		begin_packet(cursor);
	if (cursor->has_event)
		return true;
	if (packets->problem)
		st_record_incomplete(&batch->collector, cursor->time_ns, "%s", packets->problem);
	st_direct_packets_clear(packets);
	return false;
}

static uint64_t read_number(StBytes *bytes, StCtfType type)
{
	uint64_t number = st_bytes_uint(bytes, st_ctf_fixed_bytes(type));
	if (type == ST_CTF_ID)
		return (int32_t)number;
	return type == ST_CTF_SIGNED48 ? (uint64_t)((int64_t)(number << 16) >> 16) : number;
}

static void read_addresses(StDirectCursor *cursor, StBytes *bytes, StRecord *record)
{
	uint64_t count = st_bytes_u32(bytes);
	StBytes list = st_bytes_slice(bytes, count * sizeof(uint64_t));
	record->n_frames = MIN(list.left / sizeof(uint64_t), ST_MAX_DEPTH);
	g_array_set_size(cursor->frames, record->n_frames);
	record->frames = (StLocation *)cursor->frames->data;
	for (size_t i = 0; i < record->n_frames; i++)
		g_array_index(cursor->frames, StLocation, i).address = st_bytes_u64(&list);
}

/* `row` says where in the record the field goes, or is NULL. */
static void read_field(StDirectCursor *cursor, StBytes *bytes, StCtfType type, const StField *row,
		       StRecord *record)
{
	uint64_t nowhere;
	void *member = row ? (char *)record + row->offset : (void *)&nowhere;
	if (type == ST_CTF_ADDRESSES) {
		read_addresses(cursor, bytes, record);
	} else if (type == ST_CTF_STRING) {
		*(const char **)member = st_bytes_string(bytes);
	} else if (row && row->names) {
		uint64_t word = read_number(bytes, type);
		*(unsigned *)member = word < row->n_names ? word : 0;
	} else {
		*(uint64_t *)member = read_number(bytes, type);
	}
}

static StRecord start_record(const StDirectCursor *cursor, StCtfEvent id)
{
	const StCtfPacket *packet = &cursor->packets.place.header;
	StRecord record = cursor->trace->classes[id].blank;
	record.time_ns = cursor->time_ns;
	record.pid = packet->pid;
	record.tid = packet->tid;
	record.pid_namespace = packet->pid_namespace;
	return record;
}

/* Returns false if the event's end is not in memory. */
static bool try_any_event(StDirectCursor *cursor, StBatch *batch, const StCallClass *call)
{
	StDirectPackets *packets = &cursor->packets;
	StCtfEvent id = call ? call->base : cursor->id;
	const struct StCtfField *fields = st_ctf_classes[id].fields;
	StRecord record = start_record(cursor, id);
	StBytes bytes = st_bytes(packets->at, packets->end - packets->at);
	for (size_t i = 0; fields[i].name; i++)
		read_field(cursor, &bytes, fields[i].type, cursor->trace->classes[id].fields[i],
			   &record);
	StArg args[ST_PLAN_MAX_VALUES];
	if (call) {
		record.args = args;
		record.n_args = st_call_class_read(call, &bytes, args);
	}
	if (bytes.overrun)
		return false;
	if (record.kind == ST_RECORD_OPEN_CALLS) {
		record.count = cursor->has_skipped;
		cursor->has_skipped = false;
	}
	packets->at = bytes.at;
	st_record_put(&batch->collector, &record);
	return true;
}

static void read_any_event(StDirectCursor *cursor, StBatch *batch)
{
	const StCallClass *call = st_call_classes_find(cursor->trace->call_classes, cursor->id);
	bool is_known = call || cursor->id < ST_CTF_EVENTS;
	while (!is_known || !try_any_event(cursor, batch, call)) {
		if (!is_known || !st_direct_packets_read_more(&cursor->packets)) {
			st_direct_packets_fail(&cursor->packets, "is damaged");
			break;
		}
	}
	read_header(cursor);
}

static inline uint64_t load(const uint8_t *at)
{
	uint64_t word;
	memcpy(&word, at, sizeof word);
	return GUINT64_FROM_LE(word);
}

/*
 * Reads plain entries and exits, which are nearly all of a trace of calls, without a branch on
 * which of the two each is. Returns false if the cursor is at none.
 */
static bool read_calls(StDirectCursor *cursor, StBatch *batch, int64_t until_ns)
{
	G_STATIC_ASSERT(ST_CTF_EXIT == 0 && ST_CTF_ENTRY == 1);
	enum { LONGEST = ENTRY_BYTES + ST_CTF_SHORT_HEADER_BYTES };
	StDirectPackets *packets = &cursor->packets;
	const StCtfPacket packet = packets->place.header;
	const uint8_t *at = packets->at;
	unsigned id = cursor->id;
	if (id > ST_CTF_ENTRY || packets->end - at < LONGEST || packet.pid_namespace)
		return false;

	const StDirectTrace *trace = cursor->trace;
	const uint8_t *last = packets->end - LONGEST;
	uint64_t ticks = cursor->ticks;
	int64_t time_ns = cursor->time_ns;
	do {
		uint64_t mask = -(uint64_t)id & MASK_48;
		*st_batch_add(batch) = (StCompactRecord){
			time_ns,
			id ? ST_RECORD_ENTRY : ST_RECORD_EXIT,
			.feed = batch->feed,
			.pid = packet.pid,
			.tid = packet.tid,
			.cpu = ST_ID_NONE,
			.address = load(at) & mask,
			.hook_site = load(at + 6) & mask,
		};
		at += id * ENTRY_BYTES;
		uint32_t header = load(at);
		if ((id = header & ID_MASK) > ST_CTF_ENTRY)
			break;
		at += ST_CTF_SHORT_HEADER_BYTES;
		ticks = advance(ticks, header);
		time_ns = st_direct_trace_ns(trace, ticks);
	} while (time_ns < until_ns && at <= last && batch->count < RECORDS_AT_ONCE);

	packets->at = at;
	cursor->id = id;
	cursor->ticks = ticks;
	cursor->time_ns = time_ns;
	if (id > ST_CTF_ENTRY)
		read_header(cursor);
	return true;
}

static inline uint64_t load_signed_48(const uint8_t *at)
{
	return (int64_t)(load(at) << 16) >> 16;
}

/* Reads one of an emulator's two short forms of branch. Returns false if the cursor is at none. */
static bool read_branch(StDirectCursor *cursor, StBatch *batch)
{
	enum { BRANCH_BYTES = 14, BRANCH_TO_BYTES = 7 };
	StDirectPackets *packets = &cursor->packets;
	const StCtfPacket *packet = &packets->place.header;
	const uint8_t *at = packets->at;
	bool has_origin = cursor->id == ST_CTF_BRANCH;
	if ((!has_origin && cursor->id != ST_CTF_BRANCH_TO) ||
	    packets->end - at < BRANCH_BYTES + ST_CTF_SHORT_HEADER_BYTES ||
	    *at >= ST_BRANCH_KINDS || packet->pid_namespace)
		return false;

	uint64_t from = has_origin ? load_signed_48(at + 2) : 0;
	packets->at += has_origin ? BRANCH_BYTES : BRANCH_TO_BYTES;
	*st_batch_add(batch) = (StCompactRecord){
		cursor->time_ns,
		ST_RECORD_BRANCH,
		.branch = at[0],
		.feed = batch->feed,
		.pid = packet->pid,
		.tid = packet->tid,
		.cpu = ST_ID_NONE,
		.address = from,
		.target = load_signed_48(packets->at - 6),
		.return_address = has_origin && at[1] ? from + at[1] : 0,
	};
	read_header(cursor);
	return true;
}

void st_direct_cursor_read(StDirectCursor *cursor, StBatch *batch, int64_t until_ns)
{
	g_assert(cursor->has_event);
	do
		if (!read_calls(cursor, batch, until_ns) && !read_branch(cursor, batch))
			read_any_event(cursor, batch);
	while (cursor->has_event && cursor->time_ns < until_ns && !st_batch_is_full(batch));
}

void st_direct_cursor_skip_to(StDirectCursor *cursor, StBatch *batch, int64_t time_ns)
{
	StRecord farewell = start_record(cursor, ST_CTF_OPEN_CALLS);
	farewell.count = 1;
	if (!st_direct_packets_skip_to(&cursor->packets, cursor->trace, time_ns))
		return;
	const StCtfPacket *packet = &cursor->packets.place.header;
	if (packet->pid != farewell.pid || packet->tid != farewell.tid)
		st_record_put(&batch->collector, &farewell);
	cursor->has_skipped = true;
	begin_packet(cursor);
}
