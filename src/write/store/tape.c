#include "write/store/tape.h"

#include <errno.h>
#include <fcntl.h>
#include <string.h>
#include <unistd.h>

#define FIRST_EXTENT_BYTES 4096

/* Busy tapes divide this much memory among them, within the two bounds. */
#define SHARED_BYTES (2 << 20)
#define MIN_SHARE_BYTES 1024
#define MAX_SHARE_BYTES (64 << 10)

void st_scratch_init(StScratch *scratch, const char *directory)
{
	*scratch = (StScratch){g_strdup(directory), .fd = -1};
}

void st_scratch_clear(StScratch *scratch)
{
	if (scratch->fd >= 0)
		close(scratch->fd);
	g_free(scratch->directory);
	g_clear_error(&scratch->error);
}

bool st_scratch_check(const StScratch *scratch, GError **error)
{
	if (scratch->error)
		g_propagate_error(error, g_error_copy(scratch->error));
	return !scratch->error;
}

static size_t share_bytes(const StScratch *scratch)
{
	size_t share = SHARED_BYTES / MAX(scratch->n_busy, 1);
	return CLAMP(share, MIN_SHARE_BYTES, MAX_SHARE_BYTES);
}

static void fail(StScratch *scratch, const char *verb)
{
	st_fail_errno(&scratch->error, "cannot %s a scratch file in %s", verb, scratch->directory);
}

static void open_file(StScratch *scratch)
{
	g_autofree char *path = g_build_filename(scratch->directory, "calls-XXXXXX", NULL);
	scratch->fd = g_mkstemp_full(path, O_RDWR | O_CLOEXEC, 0600);
	if (scratch->fd < 0)
		fail(scratch, "write");
	else
		unlink(path);
}

/* Where extent number `extent` starts in its tape. */
static uint64_t extent_start(unsigned extent)
{
	return FIRST_EXTENT_BYTES * ((UINT64_C(1) << extent) - 1);
}

/* Reads or writes bytes that lie in the tape's extents. */
static void transfer(const StTape *tape, StScratch *scratch, uint64_t offset, char *bytes,
		     size_t size, bool is_write)
{
	while (size && !scratch->error) {
		unsigned extent = g_bit_storage(offset / FIRST_EXTENT_BYTES + 1) - 1;
		off_t place = (off_t)(tape->extents[extent] + offset - extent_start(extent));
		size_t wanted = MIN(size, extent_start(extent + 1) - offset);
		errno = EIO;
		ssize_t count = is_write ? pwrite(scratch->fd, bytes, wanted, place)
					 : pread(scratch->fd, bytes, wanted, place);
		if (count > 0) {
			offset += count;
			bytes += count;
			size -= count;
		} else if (errno != EINTR) {
			fail(scratch, is_write ? "write" : "read");
		}
	}
}

void st_tape_clear(StTape *tape)
{
	g_free(tape->buffer);
	g_free(tape->extents);
}

/* The unused end of an extent is a hole in the file, and takes no room on the disk. */
static void file_buffer(StTape *tape, StScratch *scratch)
{
	if (scratch->fd < 0 && !scratch->error)
		open_file(scratch);
	while (extent_start(tape->n_extents) < st_tape_size(tape)) {
		tape->extents = g_renew(uint64_t, tape->extents, tape->n_extents + 1);
		tape->extents[tape->n_extents] = scratch->size_bytes;
		scratch->size_bytes += (uint64_t)FIRST_EXTENT_BYTES << tape->n_extents++;
	}
	transfer(tape, scratch, tape->filed_bytes, tape->buffer, tape->buffered_bytes, true);
	tape->filed_bytes += tape->buffered_bytes;
	tape->buffered_bytes = 0;
}

void st_tape_make_room(StTape *tape, StScratch *scratch, size_t size)
{
	if (!tape->is_busy && tape->buffered_bytes + size > MIN_SHARE_BYTES) {
		tape->is_busy = true;
		scratch->n_busy++;
	}
	size_t share = share_bytes(scratch);
	if (tape->buffered_bytes && tape->buffered_bytes + size > share)
		file_buffer(tape, scratch);
	tape->capacity_bytes =
		MAX(MIN(2 * tape->capacity_bytes, share), tape->buffered_bytes + size);
	tape->buffer = g_realloc(tape->buffer, tape->capacity_bytes);
}

/* How many of `size` bytes at `offset` are in the file. The others are in the buffer. */
static size_t count_filed(const StTape *tape, uint64_t offset, size_t size)
{
	g_assert(offset + size <= st_tape_size(tape));
	return offset < tape->filed_bytes ? MIN(size, tape->filed_bytes - offset) : 0;
}

void st_tape_read(const StTape *tape, StScratch *scratch, uint64_t offset, void *bytes, size_t size)
{
	size_t filed = scratch->error ? 0 : count_filed(tape, offset, size);
	transfer(tape, scratch, offset, bytes, filed, false);
	if (scratch->error)
		memset(bytes, 0, size);
	else if (filed < size)
		memcpy((char *)bytes + filed, tape->buffer + (offset + filed - tape->filed_bytes),
		       size - filed);
}

void st_tape_overwrite(StTape *tape, StScratch *scratch, uint64_t offset, const void *bytes,
		       size_t size)
{
	size_t filed = count_filed(tape, offset, size);
	transfer(tape, scratch, offset, (char *)bytes, filed, true);
	if (filed < size)
		memcpy(tape->buffer + (offset + filed - tape->filed_bytes),
		       (const char *)bytes + filed, size - filed);
}

void st_window_clear(StWindow *window)
{
	g_clear_pointer(&window->bytes, g_free);
	window->size_bytes = 0;
}

/* A window is small after a jump, and grows while the reading goes straight on. */
void st_window_move(StWindow *window, uint64_t offset, size_t size)
{
	bool goes_on = offset >= window->offset && offset <= window->offset + window->size_bytes;
	size_t wanted = goes_on ? 2 * window->size_bytes : 0;
	wanted = CLAMP(wanted, MIN_SHARE_BYTES, share_bytes(window->scratch));
	window->offset = offset;
	window->size_bytes = MAX(size, MIN(wanted, st_tape_size(window->tape) - offset));
	window->bytes = g_realloc(window->bytes, window->size_bytes);
	st_tape_read(window->tape, window->scratch, offset, window->bytes, window->size_bytes);
}
