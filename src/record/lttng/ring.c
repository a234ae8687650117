#include "record/lttng/ring.h"

#include <fcntl.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

/* Version 0.0 of LTTng's crash record. Its offsets are from the start of the file or of a row. */
typedef struct __attribute__((packed)) {
	uint8_t magic[16];
	uint64_t file_bytes;
	uint16_t byte_order, major, minor;
	uint8_t word_bytes, tracer;
	uint32_t produced_at, consumed_at;
	uint32_t commits_at, commit_in_row;
	uint32_t ids_at, id_in_row;
	uint32_t pages_at, pages_in_row, data_in_pages;
	uint32_t content_size_in_packet, packet_size_in_packet;
	uint8_t field_sizes[8];
	uint32_t commit_row_bytes, id_row_bytes, pages_row_bytes;
	uint64_t ring_bytes, part_bytes, n_parts;
	uint32_t discards; /* Otherwise it overwrites, and an id's upper half holds flags. */
} Layout;

static const uint8_t magic[] = {0x17, 0x7b, 0xf1, 0x77, 0xbf, 0x17, 0x7b, 0xf1,
				0x77, 0xbf, 0x17, 0x7b, 0xf1, 0x77, 0xbf, 0x17};

struct StRing {
	Layout layout;
	const uint8_t *memory;
};

/* The record does not say where a sub-buffer's size is. In these pages it is 2 words earlier. */
#define WORDS_BEFORE_DATA 5

static bool is_known(const Layout *layout, off_t file_bytes)
{
	return !memcmp(layout->magic, magic, sizeof(magic)) && layout->byte_order == 0x1234 &&
	       !layout->major && !layout->minor && layout->word_bytes == sizeof(uint64_t) &&
	       layout->data_in_pages == WORDS_BEFORE_DATA * sizeof(uint64_t) &&
	       layout->file_bytes <= (uint64_t)file_bytes && layout->n_parts &&
	       layout->part_bytes && layout->part_bytes <= layout->file_bytes / layout->n_parts;
}

StRing *st_ring_open(const char *path)
{
	int fd = open(path, O_RDONLY | O_NOFOLLOW | O_NONBLOCK | O_CLOEXEC);
	if (fd < 0)
		return NULL;
	StRing ring = {.memory = MAP_FAILED};
	if (read(fd, &ring.layout, sizeof(Layout)) == sizeof(Layout) &&
	    is_known(&ring.layout, lseek(fd, 0, SEEK_END)))
		ring.memory = mmap(NULL, ring.layout.file_bytes, PROT_READ, MAP_SHARED, fd, 0);
	close(fd);
	return ring.memory == MAP_FAILED ? NULL : g_memdup2(&ring, sizeof(ring));
}

void st_ring_free(StRing *ring)
{
	munmap((void *)ring->memory, ring->layout.file_bytes);
	g_free(ring);
}

/* The program could write to the file too, so any offset may be wild. Then the word is too. */
static uint64_t word_at(const StRing *ring, uint64_t offset)
{
	uint64_t word = UINT64_MAX;
	if (offset <= ring->layout.file_bytes - sizeof(word))
		memcpy(&word, ring->memory + offset, sizeof(word));
	return word;
}

uint64_t st_ring_end(const StRing *ring)
{
	const Layout *layout = &ring->layout;
	return (word_at(ring, layout->produced_at) + layout->part_bytes - 1) / layout->part_bytes;
}

uint64_t st_ring_first(const StRing *ring)
{
	const Layout *layout = &ring->layout;
	uint64_t end = st_ring_end(ring);
	uint64_t oldest = end - MIN(end, layout->n_parts);
	return CLAMP(word_at(ring, layout->consumed_at) / layout->part_bytes, oldest, end);
}

bool st_ring_is_blocked_by(const StRing *ring, uint64_t number)
{
	return st_ring_end(ring) - number >= ring->layout.n_parts;
}

bool st_ring_borrow(const StRing *ring, uint64_t number, StSubBuffer *part)
{
	const Layout *layout = &ring->layout;
	uint64_t index = number % layout->n_parts;
	uint64_t id =
		word_at(ring, layout->ids_at + index * layout->id_row_bytes + layout->id_in_row);
	uint64_t pages =
		word_at(ring, layout->pages_at + (uint32_t)id * (uint64_t)layout->pages_row_bytes +
				      layout->pages_in_row);
	uint64_t data = word_at(ring, pages + layout->data_in_pages);
	if (data > layout->file_bytes - layout->part_bytes)
		return false;

	uint64_t reserved = word_at(ring, layout->produced_at) - number * layout->part_bytes;
	if (reserved >= layout->part_bytes)
		reserved = word_at(ring, pages + layout->data_in_pages - 2 * sizeof(uint64_t));
	/* The count goes on from one lap to the next. */
	uint64_t committed = word_at(ring, layout->commits_at + index * layout->commit_row_bytes +
						   layout->commit_in_row) -
			     number / layout->n_parts * layout->part_bytes;
	*part = (StSubBuffer){
		.start = ring->memory + data,
		.size_bytes = layout->part_bytes,
		.reserved_bytes = MIN(reserved, layout->part_bytes),
		.is_whole = committed == layout->part_bytes,
	};
	if (committed <= layout->part_bytes)
		part->committed_bytes = MIN(committed, part->reserved_bytes);
	return true;
}
