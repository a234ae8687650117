#include "record/lttng/stream.h"

#include <fcntl.h>
#include <unistd.h>

#include "record/lttng/torn.h"

/* The start of a file that is to stay. */
typedef struct {
	size_t bytes, file_bytes;
	size_t largest_bytes; /* Of a packet. */
	StLttngPacket last;   /* Zeros if there is none. */
	uint8_t last_head[ST_LTTNG_PACKET_HEAD_BYTES];
	uint64_t missing; /* The first of the ring's sub-buffers that it lacks. */
} Kept;

static void keep_packet(Kept *kept, const StLttngPacket *packet, const uint8_t *start)
{
	kept->last = *packet;
	kept->bytes += packet->size_bytes;
	kept->largest_bytes = MAX(kept->largest_bytes, packet->size_bytes);
	memcpy(kept->last_head, start, packet->events_offset);
}

/*
 * Reads only the packets' heads, since LTTng has dropped the file from memory. A snapshot passes
 * over a torn sub-buffer and has the later ones: those do not stay.
 */
static void find_kept(Kept *kept, const char *path, const StLttngMetadata *metadata,
		      const StRing *ring)
{
	*kept = (Kept){.missing = ring ? st_ring_first(ring) : UINT64_MAX};
	int fd = open(path, O_RDONLY | O_CLOEXEC);
	if (fd < 0)
		return;
	posix_fadvise(fd, 0, 0, POSIX_FADV_RANDOM);
	kept->file_bytes = MAX(lseek(fd, 0, SEEK_END), 0);

	uint8_t head[sizeof(kept->last_head)];
	for (ssize_t size; (size = pread(fd, head, sizeof(head), (off_t)kept->bytes)) > 0;) {
		/* Odd times are for the readers to judge. Only a bad size ends the search. */
		StLttngPacket packet = {0};
		st_lttng_packet_read(&packet, metadata, st_bytes(head, size));
		if (packet.size_bytes < MAX(packet.events_offset, 1) ||
		    packet.size_bytes > kept->file_bytes - kept->bytes ||
		    packet.sequence > kept->missing)
			break;
		kept->missing += packet.sequence == kept->missing;
		keep_packet(kept, &packet, head);
	}
	close(fd);
}

StLttngPacket st_stream_find_last(const char *path, const StLttngMetadata *metadata)
{
	Kept kept;
	find_kept(&kept, path, metadata, NULL);
	return kept.last;
}

static bool is_blocked(const StRing *ring)
{
	StSubBuffer part;
	uint64_t first = st_ring_first(ring);
	return st_ring_is_blocked_by(ring, first) && st_ring_borrow(ring, first, &part) &&
	       !part.is_whole;
}

/* When the sub-buffer after `number` begins, if it can tell. */
static uint64_t find_latest_cycles(const StStreamSource *source, uint64_t number)
{
	StSubBuffer next;
	StLttngPacket packet = {0};
	if (number + 1 < st_ring_end(source->ring) &&
	    st_ring_borrow(source->ring, number + 1, &next))
		st_lttng_packet_read(&packet, source->metadata,
				     st_bytes(next.start, next.committed_bytes));
	return packet.sequence == number + 1 ? packet.begin_cycles : source->latest_cycles;
}

static bool make_packet(GByteArray *out, const StStreamSource *source, const Kept *kept)
{
	StSubBuffer part;
	StLttngPacket packet;
	if (!st_ring_borrow(source->ring, kept->missing, &part))
		return false;
	if (part.is_whole &&
	    !st_lttng_packet_read(&packet, source->metadata,
				  st_bytes(part.start, part.size_bytes)) &&
	    packet.size_bytes <= part.size_bytes) {
		g_byte_array_append(out, part.start, packet.content_bytes);
		g_byte_array_set_size(out, packet.size_bytes);
		memset(out->data + packet.content_bytes, 0,
		       packet.size_bytes - packet.content_bytes);
		return true;
	}

	bool is_last = kept->missing + 1 == st_ring_end(source->ring) && !is_blocked(source->ring);
	StPacketPlace place = {
		.sequence = kept->missing,
		.earliest_cycles = kept->last.end_cycles,
		.latest_cycles = find_latest_cycles(source, kept->missing),
		.end_cycles = is_last ? source->end_cycles : 0,
		.discarded = kept->last.discarded,
	};
	return st_torn_make_packet(out, source->metadata, &part,
				   kept->bytes ? kept->last_head : NULL, &place);
}

static bool append_packet(int fd, const StStreamSource *source, Kept *kept)
{
	g_autoptr(GByteArray) bytes = g_byte_array_new();
	StLttngPacket packet;
	if (!make_packet(bytes, source, kept) ||
	    st_lttng_packet_read(&packet, source->metadata, st_bytes(bytes->data, bytes->len)) ||
	    pwrite(fd, bytes->data, bytes->len, (off_t)kept->bytes) != bytes->len)
		return false;
	keep_packet(kept, &packet, bytes->data);
	kept->missing++;
	return true;
}

/* Readers make their own index of a file that has none. */
static void remove_index(const char *path)
{
	g_autofree char *directory = g_path_get_dirname(path);
	g_autofree char *index =
		g_strdup_printf("%s/index/%s.idx", directory, st_text_basename(path));
	unlink(index);
}

static bool rewrite(const char *path, const StStreamSource *source, Kept *kept)
{
	remove_index(path);
	int fd = open(path, O_WRONLY | O_NOFOLLOW | O_CLOEXEC);
	if (fd < 0)
		return false;
	bool ok = true;
	while (ok && source->ring && kept->missing < st_ring_end(source->ring))
		ok = append_packet(fd, source, kept);
	ok &= !ftruncate(fd, (off_t)kept->bytes);
	return !close(fd) && ok;
}

StStreamFate st_stream_mend(const char *path, const StStreamSource *source)
{
	const StRing *ring = source->ring;
	Kept kept;
	find_kept(&kept, path, source->metadata, ring);
	bool lacks_packets = ring && kept.missing < st_ring_end(ring);
	bool has_stump = kept.bytes < kept.file_bytes;
	if ((lacks_packets || has_stump) && !rewrite(path, source, &kept))
		return ST_STREAM_CUT;
	if (lacks_packets)
		return is_blocked(ring) ? ST_STREAM_BLOCKED : ST_STREAM_WHOLE;
	if (has_stump)
		return ST_STREAM_CUT;
	if (ring)
		return kept.last.sequence + 1 < st_ring_end(ring) ? ST_STREAM_CUT : ST_STREAM_WHOLE;
	if (source->was_emptied)
		return ST_STREAM_WHOLE;

	/* With no ring to ask: LTTng ends each stream that still flows with a packet that has room.
	 */
	enum { EVENT_BYTES = 128 };
	bool ends_full = kept.last.content_bytes + EVENT_BYTES > kept.largest_bytes;
	return ends_full && kept.last.end_cycles < source->end_cycles ? ST_STREAM_CUT
								      : ST_STREAM_WHOLE;
}
