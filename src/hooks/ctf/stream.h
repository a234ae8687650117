/*
 * Writes events into one stream of a trace (trace.h), straight into its mapped file. A stream has
 * one writer at a time, and a signal handler must not write to the stream that it interrupted.
 *
 *	StCtfStream stream = {.trace = &trace};
 *	st_ctf_stream_start(&stream, pid, tid, st_ctf_now(&trace));
 *	ST_CTF_PUT(&stream, ST_CTF_INCOMPLETE, st_ctf_now(&trace), {.text = "a reason"});
 *	st_ctf_stream_close(&stream);
 *
 * Writing never fails and keeps errno: what cannot be written is counted, and shown as a gap.
 * Time never goes back in a stream: an early event gets the time of the one before it. Readers
 * merge streams by time alone. Put what must outlast a ring or a skip to a later time (maps,
 * symbols, names) in a stream of its own that is no ring.
 */
#pragma once

#include <string.h>

#include "hooks/ctf/window.h"

#define ST_CTF_RING_PARTS 4

typedef struct StCtfStream StCtfStream;
struct StCtfStream {
	uint8_t *at,
		*end;  /* Where the next event goes, and the limit. NULL while it has no room. */
	uint64_t last; /* The time of the last event. */
	StCtfPacket *packet;

	/* The owner sets these three before the first start, and zeroes the rest. */
	StCtfTrace *trace;
	size_t ring_bytes; /* If not 0, only about this much of the newest events is kept. */
	/*
	 * May be NULL. Called when a packet begins and after a gap, to write at time `last` what a
	 * reader that starts here must know: at most st_ctf_max_event_bytes(). It may set the
	 * packet's flags.
	 */
	void (*restate)(StCtfStream *stream);

	int32_t pid, tid;
	uint32_t epoch; /* Rises before each call of `restate`. */
	bool needs_packet, is_disk_full;
	void *lock;
	StCtfWindow windows[ST_CTF_RING_PARTS]; /* Only a ring uses more than the first. */
	unsigned current;
	uint64_t lost;	/* Events since the last that was written, ... */
	uint8_t *gap;	/* ... and the event that says so. */
	uint32_t saves; /* The trace's count, when the ring was last saved. */
	bool must_save;
	StCtfWindow saved; /* The newest part that was saved, and the gap at its end. */
	uint8_t *saved_gap;
};

/*
 * The following events are those of this thread; -1 is an unknown id. The first start takes a file,
 * if it can one that an ended process left. Start again to give the stream to another thread.
 */
void st_ctf_stream_start(StCtfStream *stream, int32_t pid, int32_t tid, uint64_t time);
/* Gives back the unused end of the file. The stream can still be written to. */
void st_ctf_stream_trim(StCtfStream *stream);
void st_ctf_stream_close(StCtfStream *stream);
/*
 * For a child that was forked in the middle of an event. That event goes nowhere, and later ones to
 * a file of the child's own.
 */
void st_ctf_stream_disown(StCtfStream *stream);

/* A larger event is lost. */
size_t st_ctf_max_event_bytes(const StCtfStream *stream);

typedef struct {
	uint64_t number;  /* With `addresses`, how many they are. */
	const char *text; /* NULL is "". */
	const uint64_t *addresses;
} StCtfValue;

/* `values` has one for each field that events.def lists. Returns false if the event was lost. */
bool st_ctf_put(StCtfStream *stream, StCtfEvent id, uint64_t time, const StCtfValue *values);
#define ST_CTF_PUT(stream, id, time, ...) \
	st_ctf_put(stream, id, time, (const StCtfValue[]){__VA_ARGS__})

/* The rest is for hot paths, which write an event's fields themselves between begin and commit. */

uint8_t *st_ctf_begin_slowly(StCtfStream *stream, StCtfEvent id, uint64_t time, size_t bytes);

/* Whether an event with `bytes` of fields needs no more than st_ctf_begin_short(). */
static inline bool st_ctf_fits(const StCtfStream *stream, uint64_t time, size_t bytes)
{
	return !((time - stream->last) >> ST_CTF_TIME_BITS) &&
	       (uintptr_t)stream->at + bytes < (uintptr_t)stream->end;
}

static inline uint8_t *st_ctf_begin_short(StCtfStream *stream, StCtfEvent id, uint64_t time)
{
	uint8_t *at = stream->at;
	uint32_t header = id | time << ST_CTF_ID_BITS;
	memcpy(at, &header, sizeof header);
	return at + sizeof header;
}

/* Returns where `bytes` of fields go, or NULL if the event is lost. */
static inline uint8_t *st_ctf_begin(StCtfStream *stream, StCtfEvent id, uint64_t time, size_t bytes)
{
	if (__builtin_expect(id < ST_CTF_WIDE && st_ctf_fits(stream, time, bytes), 1))
		return st_ctf_begin_short(stream, id, time);
	return st_ctf_begin_slowly(stream, id, time, bytes);
}

/* Writes a number of `bytes`, and returns its end. It may spoil the 7 bytes that follow. */
static inline uint8_t *st_ctf_add(uint8_t *at, uint64_t number, size_t bytes)
{
	memcpy(at, &number, sizeof number);
	return at + bytes;
}

/* As st_ctf_begin_short(), for any id. */
static inline uint8_t *st_ctf_begin_wide(StCtfStream *stream, unsigned id, uint64_t time)
{
	return st_ctf_add(st_ctf_begin_short(stream, ST_CTF_WIDE, time), id, 2);
}

/*
 * Makes `end` the end of the stream's events, and `last` the time of the last. To take back events
 * of this epoch, give what `at` and `last` were before them.
 */
static inline void st_ctf_set_end(StCtfStream *stream, uint8_t *end, uint64_t last)
{
	StCtfPacket *packet = stream->packet;
	__atomic_store_n(&packet->content_bits, 8 * (end - (uint8_t *)packet), __ATOMIC_RELEASE);
	__atomic_signal_fence(__ATOMIC_SEQ_CST);
	stream->at = end;
	stream->last = last;
}

/* Publishes the event whose fields end at `end`. */
static inline void st_ctf_commit(StCtfStream *stream, uint8_t *end, uint64_t time)
{
	st_ctf_set_end(stream, end, time > stream->last ? time : stream->last);
}

/*
 * Begins the next packet now if this one is nearly full. Call it when no event is left that you may
 * take back, so that a new epoch is unlikely to begin while there is one.
 */
void st_ctf_stream_look_ahead(StCtfStream *stream);
