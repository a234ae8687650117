/* Reads one stream, an item at a time. The items are the messages that source.ctf.fs emits. */
#pragma once

#include "base/notes.h"
#include "read/lttng/calls.h"

typedef enum {
	ST_LTTNG_STREAM_BEGIN,
	ST_LTTNG_LOST_EVENTS, /* By the tracer, or because the file is damaged. */
	ST_LTTNG_LOST_PACKETS,
	ST_LTTNG_PACKET_BEGIN,
	ST_LTTNG_EVENT,
	ST_LTTNG_CALLS, /* Several events. Only after st_lttng_cursor_expect_calls(). */

	ST_LTTNG_PACKET_END,
	ST_LTTNG_STREAM_END,
} StLttngItemKind;

typedef struct {
	StLttngItemKind kind;
	const StLttngStream *stream;
	uint64_t cycles; /* Never decreases. */
	int64_t time_ns; /* The same time, from the clock's origin. */
	/* An event. Its values last until the cursor advances. */
	uint32_t id;
	const StLttngEventClass *class;
	StLttngValues context;
	StLttngValues payload;
	/* Those calls that are not yet taken. The item's time is that of the first. */
	const StCompactRecord *calls, *calls_end;
	/* A loss. */
	uint64_t until_cycles;
	uint64_t count; /* 0 if unknown. */
	/* A packet's beginning. */
	uint64_t cpu;
} StLttngItem;

typedef struct StLttngCursor StLttngCursor;

/* The first item is the stream's beginning. Damage is described in `notes`. */
StLttngCursor *st_lttng_cursor_new(const StLttngRecording *recording, const StLttngStream *stream,
				   StNotes *notes);
void st_lttng_cursor_free(StLttngCursor *cursor);

/* The same address for the cursor's whole life. */
StLttngItem *st_lttng_cursor_borrow_item(StLttngCursor *cursor);
/* From the present event on, and for as long as it can, `calls` decodes the stream. */
void st_lttng_cursor_expect_calls(StLttngCursor *cursor, StLttngCalls *calls);
/* Not to be called at the stream's end, or after a failure. */
bool st_lttng_cursor_advance(StLttngCursor *cursor, GError **error);
