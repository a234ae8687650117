#include "hooks/ctf/window.h"

#include <errno.h>
#include <fcntl.h>
#include <sys/file.h>
#include <sys/mman.h>
#include <sys/param.h>
#include <sys/stat.h>
#include <sys/uio.h>

#include "hooks/ctf/system.h"

#define BLOCK_BYTES 4096
#define BLOCKS_AT_ONCE 32
#define MAX_STEP_BYTES (256 << 10)
#define EMPTY_BITS (8 * sizeof(StCtfPacket))

/* Other stores stay on their own side of this one. */
#define PUBLISH(place, value) \
	do { \
		__atomic_store_n(&(place), value, __ATOMIC_RELEASE); \
		__atomic_signal_fence(__ATOMIC_SEQ_CST); \
	} while (0)

static int open_file(const StCtfTrace *trace, uint32_t stream, uint32_t part, int flags)
{
	char name[32];
	StFixedText line = ST_LINE(name);
	st_line_add(&line, ST_CTF_STREAM_PREFIX);
	st_line_add_number(&line, stream, 0);
	if (part) {
		st_line_add(&line, ".");
		st_line_add_number(&line, part, 0);
	}
	return st_ctf_trace_open_file(trace, name, flags);
}

static StCtfPacket empty_packet(const StCtfWindow *window, size_t bytes, uint64_t time)
{
	return (StCtfPacket){ST_CTF_MAGIC, window->stream, time,      EMPTY_BITS,
			     8 * bytes,	   .pid = -1,	   .tid = -1, .flags = ST_CTF_SKIPPABLE};
}

static void stretch_last(StCtfWindow *window, size_t end)
{
	PUBLISH(window->last->packet_bits, 8 * (window->base + end - (uint8_t *)window->last));
}

/*
 * A signal that kills the process can end a write early: between two pages of the file, or where
 * reading the source faults. So the header lies in one page, and the zeroes are mapped beforehand.
 */
static void append_blocks(StCtfWindow *window, int file, size_t goal, uint64_t time)
{
	static _Alignas(BLOCK_BYTES) char zeroes[BLOCK_BYTES - sizeof(StCtfPacket)];
	(void)*(volatile char *)zeroes;
	_Alignas(64) StCtfPacket header = empty_packet(window, BLOCK_BYTES, time);
	struct iovec pieces[2 * BLOCKS_AT_ONCE];
	for (int i = 0; i < 2 * BLOCKS_AT_ONCE; i += 2) {
		pieces[i] = (struct iovec){&header, sizeof header};
		pieces[i + 1] = (struct iovec){zeroes, sizeof zeroes};
	}
	while (window->filled < goal && st_system_allows_size(window->offset + goal)) {
		size_t blocks = MIN((goal - window->filled) / BLOCK_BYTES, BLOCKS_AT_ONCE);
		long written = syscall(SYS_pwritev, file, pieces, 2 * blocks,
				       window->offset + window->filled, 0L);
		if (written <= 0)
			return;
		window->filled += written - written % BLOCK_BYTES;
		if (written % BLOCK_BYTES) {
			syscall(SYS_ftruncate, file, window->offset + window->filled);
			errno = ENOSPC;
			return;
		}
	}
}

/* A forked child must not hold the mapping, since that would hold the file's lock too. */
static void *map_unshared(int file, uint64_t offset, size_t bytes, int protection)
{
	void *memory = st_system_map(file, offset, bytes, protection);
	if (memory)
		madvise(memory, bytes, MADV_DONTFORK);
	return memory;
}

/* Maps the window, of which the file has `filled` bytes, and finds its last packet. */
static bool map(StCtfWindow *window, int file, uint64_t time)
{
	window->base = map_unshared(file, window->offset, window->size, PROT_READ | PROT_WRITE);
	if (window->base)
		append_blocks(window, file, BLOCK_BYTES, time);
	if (!window->base || !window->filled) {
		st_ctf_window_close(window);
		return false;
	}
	window->last = (StCtfPacket *)window->base;
	for (size_t at = 0; at + sizeof(StCtfPacket) <= window->filled;) {
		StCtfPacket *packet = (StCtfPacket *)(window->base + at);
		if (packet->content_bits > EMPTY_BITS)
			window->last = packet;
		at += MAX(packet->packet_bits, EMPTY_BITS) / 8;
	}
	stretch_last(window, window->filled);
	return true;
}

bool st_ctf_window_open(StCtfWindow *window, const StCtfTrace *trace, uint64_t time)
{
	ST_DESCRIPTOR file = open_file(trace, window->stream, window->part, O_RDWR | O_CREAT);
	window->filled = 0;
	/* A long stream's blocks are cheaper to take all at once. If this fails, writing will tell.
	 */
	if (file >= 0 && window->offset && st_system_allows_size(window->offset + window->size))
		syscall(SYS_fallocate, file, FALLOC_FL_KEEP_SIZE, window->offset, window->size);
	return file >= 0 && map(window, file, time);
}

void st_ctf_window_close(StCtfWindow *window)
{
	st_system_unmap(window->base, window->size);
	window->base = NULL;
}

/*
 * A stream goes on only where time has surely gone on, and a file that began a ring is not the
 * ring's newest.
 */
static bool can_go_on(const StCtfTrace *trace, uint32_t stream)
{
	ST_DESCRIPTOR second_part = open_file(trace, stream, 1, O_PATH);
	return second_part < 0 && trace->state->clock <= ST_CTF_CLOCK_MONOTONIC;
}

bool st_ctf_window_claim(StCtfWindow *window, StCtfTrace *trace, size_t size, uint64_t time,
			 void **lock)
{
	for (;;) {
		*window = (StCtfWindow){.size = size, .stream = trace->next_stream++};
		ST_DESCRIPTOR file = open_file(trace, window->stream, 0, O_RDWR | O_CREAT);
		if (file < 0)
			return false;
		struct stat status;
		if (flock(file, LOCK_EX | LOCK_NB) || fstat(file, &status)) {
			if (errno == EWOULDBLOCK)
				continue;
			return false;
		}
		if (status.st_size % BLOCK_BYTES ||
		    (status.st_size && !can_go_on(trace, window->stream)))
			continue;
		/* Packets of another size of window may straddle the start of ours. */
		if (status.st_size > (off_t)size && size != ST_CTF_WINDOW_BYTES)
			continue;

		window->offset = status.st_size ? (status.st_size - 1) / size * size : 0;
		window->filled = status.st_size - window->offset;
		if (!map(window, file, time))
			return false;
		/* A lock lasts as long as a mapping of the descriptor that took it. */
		if (!(*lock = map_unshared(file, 0, BLOCK_BYTES, PROT_NONE)))
			st_ctf_window_close(window);
		return *lock;
	}
}

void st_ctf_window_unlock(void *lock)
{
	st_system_unmap(lock, BLOCK_BYTES);
}

bool st_ctf_window_grow(StCtfWindow *window, const StCtfTrace *trace, size_t bytes, uint64_t time)
{
	if (bytes <= window->filled)
		return true;
	ST_DESCRIPTOR file = open_file(trace, window->stream, window->part, O_WRONLY);
	if (file < 0)
		return false;
	size_t step = window->offset ? MAX_STEP_BYTES : MIN(window->filled, MAX_STEP_BYTES);
	size_t before = window->filled;
	size_t goal = MAX(roundup(bytes, BLOCK_BYTES), (before + step) / step * step);
	append_blocks(window, file, MIN(goal, window->size), time);
	stretch_last(window, window->filled);
	return bytes <= window->filled;
}

/* Ends the last packet at `end`, and returns the empty packet that takes the rest. */
static StCtfPacket *split(StCtfWindow *window, size_t end, uint64_t time)
{
	StCtfPacket *rest = (StCtfPacket *)(window->base + end);
	*rest = empty_packet(window, window->filled - end, time);
	stretch_last(window, end);
	return rest;
}

void st_ctf_window_trim(StCtfWindow *window, const StCtfTrace *trace, size_t spare, uint64_t time)
{
	size_t end = roundup(st_ctf_window_used(window) + spare, BLOCK_BYTES);
	if (end >= window->filled)
		return;
	ST_DESCRIPTOR file = open_file(trace, window->stream, window->part, O_WRONLY);
	split(window, end, time);
	if (file >= 0 && !syscall(SYS_ftruncate, file, window->offset + end))
		window->filled = end;
	stretch_last(window, window->filled);
}

void st_ctf_window_add_packet(StCtfWindow *window, uint64_t time)
{
	if (window->last->content_bits > EMPTY_BITS)
		window->last = split(window, roundup(st_ctf_window_used(window), 8), time);
	PUBLISH(window->last->begin, time);
}

void st_ctf_window_wipe(StCtfWindow *window, uint64_t time)
{
	window->last = (StCtfPacket *)window->base;
	PUBLISH(window->last->content_bits, EMPTY_BITS);
	stretch_last(window, window->filled);
	PUBLISH(window->last->begin, time);
}
