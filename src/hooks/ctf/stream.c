#include "hooks/ctf/stream.h"

#include <errno.h>
#include <sys/param.h>

#include "hooks/ctf/system.h"

/* Every packet keeps this much free: for a header, a gap event, and another packet's start. */
#define SPARE_BYTES 192
#define WINDOW_UNIT_BYTES (64 << 10)
#define MAX_WINDOW_BYTES (256 << 20)
/* A stream that loses events tries for room again after this many. */
#define RETRY_EVENTS 4096

#define GAP_COUNT_OFFSET (ST_CTF_LONG_HEADER_BYTES + 4)

static StCtfWindow *current(StCtfStream *stream)
{
	return &stream->windows[stream->current];
}

static size_t window_bytes(const StCtfStream *stream)
{
	if (!stream->ring_bytes)
		return ST_CTF_WINDOW_BYTES;
	size_t bytes = MIN(stream->ring_bytes / ST_CTF_RING_PARTS, MAX_WINDOW_BYTES);
	return roundup(MAX(bytes, 1), WINDOW_UNIT_BYTES);
}

size_t st_ctf_max_event_bytes(const StCtfStream *stream)
{
	return window_bytes(stream) / 4;
}

static uint8_t *add_long_header(uint8_t *at, StCtfEvent id, uint64_t time)
{
	at[0] = ST_CTF_LONG;
	return st_ctf_add(st_ctf_add(at + 1, id, 2), time, 8);
}

/* Ends the window's last packet with a gap, in its spare bytes. */
static uint8_t *add_gap(StCtfWindow *window, uint64_t time, const char *reason)
{
	StCtfPacket *packet = window->last;
	uint8_t *gap = window->base + st_ctf_window_used(window);
	uint8_t *at = add_long_header(gap, ST_CTF_GAP, time);
	at = st_ctf_add(at, packet->tid, 4);
	at = st_ctf_add(at, 0, 8);
	at = st_ctf_add(at, packet->pid, 4);
	at = mempcpy(at, reason, strlen(reason) + 1);
	__atomic_store_n(&packet->content_bits, 8 * (at - (uint8_t *)packet), __ATOMIC_RELEASE);
	return gap;
}

/* Leaves the ring's files as they are for good, and goes on with an empty ring. */
static void save_ring(StCtfStream *stream)
{
	st_ctf_window_close(&stream->saved);
	stream->saved = *current(stream);
	stream->saved_gap = NULL;
	current(stream)->base = NULL;
	for (unsigned i = 0; i < ST_CTF_RING_PARTS; i++)
		st_ctf_window_close(&stream->windows[i]);
	stream->must_save = false;
}

/* The oldest part of the ring becomes the newest. What lay between it and a saved part is a gap. */
static void overwrite_oldest(StCtfStream *stream)
{
	stream->current = (stream->current + 1) % ST_CTF_RING_PARTS;
	const StCtfPacket *oldest = (StCtfPacket *)current(stream)->base;
	StCtfWindow *saved = &stream->saved;
	st_ctf_trace_note_overwrite(stream->trace);
	if (saved->base && !stream->saved_gap &&
	    st_ctf_window_used(saved) + SPARE_BYTES / 2 <= saved->filled)
		stream->saved_gap = add_gap(saved, oldest->begin, "the ring was overwritten");
	st_ctf_window_wipe(current(stream), stream->last);
	oldest = (StCtfPacket *)stream->windows[(stream->current + 1) % ST_CTF_RING_PARTS].base;
	if (stream->saved_gap)
		st_ctf_add(stream->saved_gap + ST_CTF_LONG_TIME_OFFSET, oldest->begin, 8);
}

/* ctf.fs wants the packets of a file in order, so each part of a ring is a file of its own. */
static bool turn_ring(StCtfStream *stream)
{
	uint32_t saves = stream->trace->state->saves;
	stream->must_save |= saves != stream->saves;
	stream->saves = saves;
	unsigned following = (stream->current + 1) % ST_CTF_RING_PARTS;
	if (stream->windows[following].base && !stream->must_save) {
		overwrite_oldest(stream);
		return true;
	}

	StCtfWindow next = {.size = current(stream)->size, .stream = current(stream)->stream};
	for (unsigned i = 0; i < ST_CTF_RING_PARTS; i++)
		next.part = MAX(next.part, stream->windows[i].part + 1);
	if (!st_ctf_window_open(&next, stream->trace, stream->last))
		return false;
	if (stream->must_save)
		save_ring(stream);
	stream->current = following;
	*current(stream) = next;
	return true;
}

static bool turn(StCtfStream *stream)
{
	if (stream->ring_bytes)
		return turn_ring(stream);
	StCtfWindow *window = current(stream), next = *window;
	next.offset += window->size;
	if (!st_ctf_window_grow(window, stream->trace, window->size, stream->last) ||
	    !st_ctf_window_open(&next, stream->trace, stream->last))
		return false;
	st_ctf_window_close(window);
	*window = next;
	return true;
}

static bool claim(StCtfStream *stream)
{
	StCtfTrace *trace = stream->trace;
	StCtfWindow *window = current(stream);
	if (!st_ctf_window_claim(window, trace, window_bytes(stream), stream->last, &stream->lock))
		return false;
	stream->saves = trace->state->saves;
	/* The last calls of the process that had this file may be the ones that explain a crash. */
	stream->must_save = st_ctf_window_used(window) > sizeof(StCtfPacket);
	if (stream->must_save || window->offset)
		stream->last = MAX(stream->last, st_ctf_now(trace));
	return true;
}

static void resume(StCtfStream *stream)
{
	StCtfWindow *window = current(stream);
	stream->packet = window->last;
	stream->at = window->base + st_ctf_window_used(window);
	stream->end = window->base + window->filled - SPARE_BYTES;
}

/* Finds room for `bytes`, in the next window if this one could not take `ahead` more. */
static bool make_room(StCtfStream *stream, size_t bytes, size_t ahead)
{
	ST_SHIELDED;
	stream->end = NULL;
	bool has_window = stream->lock || claim(stream);
	size_t needed = bytes + sizeof(StCtfPacket) + 8 + SPARE_BYTES;
	if (has_window &&
	    st_ctf_window_used(current(stream)) + needed + ahead > current(stream)->size) {
		has_window = turn(stream);
		stream->needs_packet |= has_window;
	}
	StCtfWindow *window = current(stream);
	bool has_room =
		has_window && st_ctf_window_grow(window, stream->trace,
						 st_ctf_window_used(window) + needed, stream->last);
	stream->is_disk_full = errno == ENOSPC || errno == EDQUOT || errno == EFBIG;
	if (!has_room)
		return false;

	bool must_restate = stream->needs_packet || stream->lost;
	if (stream->needs_packet) {
		st_ctf_window_add_packet(window, stream->last);
		window->last->pid = stream->pid;
		window->last->tid = stream->tid;
		window->last->pid_namespace = stream->trace->pid_namespace;
		window->last->flags = 0;
	}
	stream->needs_packet = false;
	stream->lost = 0;
	stream->gap = NULL;
	resume(stream);
	stream->epoch += must_restate;
	if (must_restate && stream->restate)
		stream->restate(stream);
	return !stream->lost;
}

/* The gap event is written for the first lost event, and brought up to date for the others. */
static void lose(StCtfStream *stream, uint64_t time)
{
	stream->end = NULL;
	stream->last = time;
	if (!stream->lost++) {
		stream->epoch++;
		if (!stream->needs_packet)
			stream->gap = add_gap(current(stream), time,
					      stream->is_disk_full ? "the disk was full"
								   : "the trace was out of reach");
	}
	if (stream->gap) {
		stream->trace->state->n_lost++;
		st_ctf_add(stream->gap + ST_CTF_LONG_TIME_OFFSET, time, 8);
		st_ctf_add(stream->gap + GAP_COUNT_OFFSET, stream->lost, 8);
	} else {
		st_ctf_trace_count_loss(stream->trace, stream->pid, stream->tid, time);
	}
}

uint8_t *st_ctf_begin_slowly(StCtfStream *stream, StCtfEvent id, uint64_t time, size_t bytes)
{
	time = MAX(time, stream->last);
	/* This goes round again when `restate` has used the room. */
	while ((uintptr_t)stream->at + bytes >= (uintptr_t)stream->end) {
		if (stream->lost % RETRY_EVENTS || bytes > st_ctf_max_event_bytes(stream) ||
		    !make_room(stream, bytes, 0)) {
			lose(stream, MAX(time, stream->last));
			return NULL;
		}
	}
	time = MAX(time, stream->last);
	if (id < ST_CTF_WIDE && st_ctf_fits(stream, time, bytes))
		return st_ctf_begin_short(stream, id, time);
	return add_long_header(stream->at, id, time);
}

void st_ctf_stream_look_ahead(StCtfStream *stream)
{
	const StCtfWindow *window = current(stream);
	size_t ahead = window->size / 8;
	if (stream->end && stream->at + ahead > window->base + window->size &&
	    !make_room(stream, 0, ahead) && !stream->lost && !stream->needs_packet)
		resume(stream);
}

void st_ctf_stream_start(StCtfStream *stream, int32_t pid, int32_t tid, uint64_t time)
{
	stream->pid = pid;
	stream->tid = tid;
	stream->last = MAX(stream->last, time);
	stream->needs_packet = true;
	stream->lost = 0;
	stream->gap = NULL;
	make_room(stream, 0, 0);
}

void st_ctf_stream_trim(StCtfStream *stream)
{
	ST_SHIELDED;
	if (!stream->end)
		return;
	st_ctf_window_trim(current(stream), stream->trace, SPARE_BYTES, stream->last);
	resume(stream);
}

void st_ctf_stream_close(StCtfStream *stream)
{
	ST_SHIELDED;
	st_ctf_stream_trim(stream);
	for (unsigned i = 0; i < ST_CTF_RING_PARTS; i++)
		st_ctf_window_close(&stream->windows[i]);
	st_ctf_window_close(&stream->saved);
	st_ctf_window_unlock(stream->lock);
	*stream = (StCtfStream){0};
}

void st_ctf_stream_disown(StCtfStream *stream)
{
	const StCtfWindow *window = current(stream);
	if (window->base)
		st_system_wipe(window->base, window->size);
	*stream = (StCtfStream){.at = stream->at,
				.last = stream->last,
				.packet = stream->packet,
				.trace = stream->trace,
				.pid = getpid(),
				.tid = gettid(),
				.needs_packet = true};
}

/* What a value has after its fixed bytes, or for a string before them. */
static size_t variable_bytes(StCtfType type, const StCtfValue *value)
{
	if (type == ST_CTF_ADDRESSES)
		return value->number * sizeof(uint64_t);
	return type == ST_CTF_STRING && value->text ? strlen(value->text) : 0;
}

bool st_ctf_put(StCtfStream *stream, StCtfEvent id, uint64_t time, const StCtfValue *values)
{
	const struct StCtfField *fields = st_ctf_classes[id].fields;
	size_t bytes = 0;
	for (size_t i = 0; fields[i].name; i++)
		bytes += st_ctf_fixed_bytes(fields[i].type) +
			 variable_bytes(fields[i].type, &values[i]);
	uint8_t *at = st_ctf_begin(stream, id, time, bytes);
	if (!at)
		return false;
	for (size_t i = 0; fields[i].name; i++) {
		StCtfType type = fields[i].type;
		size_t more = variable_bytes(type, &values[i]);
		if (type == ST_CTF_STRING && more)
			at = mempcpy(at, values[i].text, more);
		at = st_ctf_add(at, type == ST_CTF_STRING ? 0 : values[i].number,
				st_ctf_fixed_bytes(type));
		if (type == ST_CTF_ADDRESSES && more)
			at = mempcpy(at, values[i].addresses, more);
	}
	st_ctf_commit(stream, at, time);
	return true;
}
