#include "read/perf/aux-pieces.h"

#include <linux/perf_event.h>

#include "symbols/ranges.h"

static uint64_t fragment_end(const StAuxFragment *fragment)
{
	return st_ranges_end(fragment->offset, fragment->size);
}

bool st_pieces_refill(StPieces *pieces, StAuxStream *stream)
{
	size_t kept = pieces->bytes.left;
	if (kept)
		memmove(pieces->chunk, pieces->bytes.at, kept);
	size_t wanted = MIN(sizeof(pieces->chunk) - kept, pieces->end - pieces->offset);
	size_t got = st_aux_read(stream, pieces->chunk + kept, wanted);
	pieces->offset = got < wanted ? pieces->end : pieces->offset + got;
	pieces->bytes = st_bytes(pieces->chunk, kept + got);
	return got;
}

/*
 * In a snapshot (`perf record -S`), only a TRBE's fragments are known to describe what the buffers
 * hold: older drivers of other sinks moved the ring's head by other amounts.
 */
static bool is_reliable(const StAuxFragment *fragment)
{
	return !(fragment->flags & PERF_AUX_FLAG_OVERWRITE) || fragment->flags & ST_AUX_UNFRAMED;
}

static const StAuxFragment *take_fragment(StPieces *pieces)
{
	const StAuxBuffer *buffer = pieces->buffer;
	while (pieces->next_fragment < buffer->n_fragments) {
		const StAuxFragment *fragment = &buffer->fragments[pieces->next_fragment++];
		if (fragment_end(fragment) > pieces->offset && is_reliable(fragment))
			return fragment;
		pieces->follows_hole |=
			!fragment->size && fragment->flags & PERF_AUX_FLAG_TRUNCATED;
	}
	return NULL;
}

/* perf pads a buffer to 8 bytes, which the offsets do not count. */
static bool next_buffer(StPieces *pieces, StAuxStream *stream)
{
	bool is_first = !pieces->buffer;
	if (!(pieces->buffer = st_aux_next_buffer(stream)))
		return false;
	pieces->follows_hole |= !is_first && pieces->buffer->offset - pieces->end + 7 > 14;
	pieces->offset = pieces->buffer->offset;
	pieces->next_fragment = 0;
	pieces->begins_buffer = true;
	return true;
}

static uint64_t buffer_end(const StPieces *pieces)
{
	return st_ranges_end(pieces->buffer->offset, pieces->buffer->size);
}

bool st_pieces_next(StPieces *pieces, StAuxStream *stream)
{
	pieces->follows_hole = pieces->begins_buffer = false;
	pieces->flags = stream->format;
	const StAuxFragment *fragment = pieces->buffer ? take_fragment(pieces) : NULL;
	/* Bytes that no fragment describes are still trace, unless they are only the padding. */
	if (!fragment && (!pieces->buffer || buffer_end(pieces) - pieces->offset < 8)) {
		if (!next_buffer(pieces, stream))
			return false;
		fragment = take_fragment(pieces);
	}

	pieces->end = buffer_end(pieces);
	pieces->time_ns = ST_AUX_TIMELESS;
	if (fragment) {
		pieces->end = MIN(pieces->end, fragment_end(fragment));
		pieces->flags = fragment->flags;
		pieces->time_ns = fragment->time_ns ? fragment->time_ns : ST_AUX_TIMELESS;
	}
	pieces->bytes = st_bytes(NULL, 0);
	st_pieces_refill(pieces, stream);
	return true;
}

StAuxThread st_pieces_thread(StAuxHost *host, const StAuxStream *stream, int64_t cpu,
			     int64_t context)
{
	int64_t tid = stream->cpu == ST_ID_NONE && stream->tid >= 0 ? stream->tid : context;
	if (tid == ST_ID_NONE)
		return st_aux_thread_on(host, cpu);
	return (StAuxThread){tid ? st_aux_pid_of(host, tid) : 0, tid};
}
