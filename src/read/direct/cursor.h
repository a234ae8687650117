/* Turns the events of one stream into records. A cursor stands at an event whose header it has
 * read. */
#pragma once

#include "model/batch.h"
#include "read/direct/packets.h"

typedef struct {
	StDirectPackets packets;
	const StDirectTrace *trace;
	bool has_event;
	unsigned id;
	uint64_t ticks;
	int64_t time_ns;
	bool has_skipped; /* The next list of open calls follows a skip, and no loss. */
	GArray *frames;
} StDirectCursor;

/* A cursor for each stream, before its first packet. Free the array to free them. */
GPtrArray *st_direct_cursors_new(const StDirectTrace *trace);

/*
 * Goes to the first event of the next packet. At the stream's end it returns false, and says in
 * `batch` if that end came too soon.
 */
bool st_direct_cursor_next_packet(StDirectCursor *cursor, StBatch *batch);
/*
 * Puts its event, and those that follow in the packet while they are before `until_ns` and the
 * batch has room. Afterwards `has_event` says whether the packet has more.
 */
void st_direct_cursor_read(StDirectCursor *cursor, StBatch *batch, int64_t until_ns);
/* As StReaderClass's `skip_to`. */
void st_direct_cursor_skip_to(StDirectCursor *cursor, StBatch *batch, int64_t time_ns);
