/*
 * A window is a mapped stretch of a stream file, filled with packets. Only stream.c uses it.
 *
 * A file must be a row of whole packets at every moment. So it grows by blocks that are each an
 * empty packet, and then one store makes the last packet in use swallow them. Writing the blocks
 * also claims their space, so that a full disk is an error here and not a SIGBUS later.
 */
#pragma once

#include "hooks/ctf/trace.h"

/* Unless the stream is a ring. Windows begin at multiples of their size. */
#define ST_CTF_WINDOW_BYTES (1 << 20)

typedef struct {
	uint8_t *base;
	size_t size;	       /* Of the mapping, ... */
	size_t filled;	       /* ... and of the part that the file has. */
	uint64_t offset;       /* In the file. */
	uint32_t stream, part; /* These name the file. */
	StCtfPacket *last;     /* It reaches to `filled`. */
} StCtfWindow;

/*
 * Finds a stream file that no process writes to, or makes one, and maps its last window. The file
 * is this process's until `*lock` is given to st_ctf_window_unlock(), or the process ends or execs.
 * A new file's first packet begins at `time`.
 */
bool st_ctf_window_claim(StCtfWindow *window, StCtfTrace *trace, size_t size, uint64_t time,
			 void **lock);
void st_ctf_window_unlock(void *lock);
/* Maps a window at the end of its file, given its size, offset, stream and part. */
bool st_ctf_window_open(StCtfWindow *window, const StCtfTrace *trace, uint64_t time);
void st_ctf_window_close(StCtfWindow *window);

/* Makes `filled` at least `bytes`, and perhaps more. No event so far may be later than `time`. */
bool st_ctf_window_grow(StCtfWindow *window, const StCtfTrace *trace, size_t bytes, uint64_t time);
/* Gives back the blocks that follow the last packet's content and `spare` more bytes. */
void st_ctf_window_trim(StCtfWindow *window, const StCtfTrace *trace, size_t spare, uint64_t time);
/* Makes `last` an empty packet that begins at `time`. Needs room for its header. */
void st_ctf_window_add_packet(StCtfWindow *window, uint64_t time);
/* The same, in place of all the window's packets. */
void st_ctf_window_wipe(StCtfWindow *window, uint64_t time);

/* The offset of the last packet's end of content. */
static inline size_t st_ctf_window_used(const StCtfWindow *window)
{
	return (uint8_t *)window->last - window->base + window->last->content_bits / 8;
}
