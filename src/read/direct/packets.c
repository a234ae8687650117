#include "read/direct/packets.h"

#include <fcntl.h>
#include <unistd.h>

#define PIECE_BYTES 65536
/* The decoder may read a whole word for a field that ends sooner. */
#define SLACK_BYTES 8

size_t st_direct_packets_init(StDirectPackets *packets, const StDirectTrace *trace, size_t first)
{
	const StDirectFile *files = &g_array_index(trace->files, StDirectFile, first);
	size_t count = 1;
	while (first + count < trace->files->len && files[count].stream == files->stream)
		count++;
	*packets = (StDirectPackets){.place = {files, .header.flags = ST_CTF_SKIPPABLE},
				     .last_file = files + count - 1};
	return count;
}

void st_direct_packets_clear(StDirectPackets *packets)
{
	g_clear_pointer(&packets->buffer, g_free);
	g_clear_pointer(&packets->problem, g_free);
	packets->at = packets->end = NULL;
	packets->capacity = 0;
}

static ssize_t read_at(const StDirectFile *file, uint64_t offset, void *buffer, size_t bytes)
{
	int descriptor = open(file->path, O_RDONLY | O_CLOEXEC);
	if (descriptor < 0)
		return -1;
	ssize_t count = pread(descriptor, buffer, bytes, (off_t)offset);
	close(descriptor);
	return count;
}

void st_direct_packets_fail(StDirectPackets *packets, const char *what)
{
	g_autofree char *name = g_path_get_basename(packets->place.file->path);
	if (!packets->problem)
		packets->problem =
			g_strdup_printf("the file %s %s in its packet at byte %" G_GUINT64_FORMAT
					", and its later events are missing",
					name, what, packets->place.offset);
	packets->at = packets->end;
	packets->n_unread = 0;
}

/* Returns false at the end of the stream, and then sets `*problem` unless it is a proper end. */
static bool step(StDirectPlace *place, const StDirectFile *last_file, const char **problem)
{
	StCtfPacket *header = &place->header;
	place->offset += header->packet_bits / 8;
	ssize_t count;
	while (!(count = read_at(place->file, place->offset, header, sizeof *header))) {
		header->packet_bits = 0;
		if (place->file == last_file)
			return false;
		*place = (StDirectPlace){place->file + 1};
	}
	if (count < 0)
		*problem = "cannot be read";
	else if (count < (ssize_t)sizeof *header)
		*problem = "is cut short";
	else if (header->magic != ST_CTF_MAGIC || header->content_bits < 8 * sizeof *header ||
		 header->content_bits > header->packet_bits)
		*problem = "is damaged";
	return !*problem;
}

static void begin_packet(StDirectPackets *packets)
{
	packets->at = packets->end = packets->buffer;
	packets->n_unread = packets->place.header.content_bits / 8 - sizeof(StCtfPacket);
}

bool st_direct_packets_next(StDirectPackets *packets)
{
	const char *problem = NULL;
	while (!packets->problem && step(&packets->place, packets->last_file, &problem)) {
		begin_packet(packets);
		if (packets->n_unread)
			return true;
	}
	if (problem)
		st_direct_packets_fail(packets, problem);
	return false;
}

bool st_direct_packets_read_more(StDirectPackets *packets)
{
	if (!packets->n_unread)
		return false;
	size_t kept = packets->end - packets->at;
	if (kept)
		memmove(packets->buffer, packets->at, kept);
	/* What is kept is the start of one event, which may be long. */
	size_t wanted = MIN(packets->n_unread, MAX(PIECE_BYTES, kept));
	if (kept + wanted > packets->capacity) {
		packets->capacity = kept + wanted;
		packets->buffer = g_realloc(packets->buffer, packets->capacity + SLACK_BYTES);
	}
	const StDirectPlace *place = &packets->place;
	ssize_t count = read_at(place->file,
				place->offset + place->header.content_bits / 8 - packets->n_unread,
				packets->buffer + kept, wanted);
	packets->at = packets->buffer;
	packets->end = packets->buffer + kept + MAX(count, 0);
	if (count <= 0) {
		st_direct_packets_fail(packets, count ? "cannot be read" : "is cut short");
		return false;
	}
	packets->n_unread -= count;
	return true;
}

bool st_direct_packets_skip_to(StDirectPackets *packets, const StDirectTrace *trace,
			       int64_t time_ns)
{
	const char *problem = NULL;
	bool has_moved = false;
	for (StDirectPlace place = packets->place;
	     place.header.flags & ST_CTF_SKIPPABLE && step(&place, packets->last_file, &problem) &&
	     st_direct_trace_ns(trace, place.header.begin) < time_ns;) {
		if (place.header.flags & ST_CTF_RESTATES) {
			packets->place = place;
			has_moved = true;
		}
	}
	if (has_moved)
		begin_packet(packets);
	return has_moved;
}
