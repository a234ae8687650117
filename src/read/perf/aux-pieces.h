/*
 * Cuts a stream of Arm trace into pieces, at the points where the hardware was stopped and started
 * again. The CoreSight and SPE decoders must start afresh at each piece. In a recording without a
 * clock, the time of the stop is all that places a piece.
 */
#pragma once

#include "read/perf/aux.h"

#define ST_PIECES_CHUNK_BYTES 16384

/* Starts as zeros. */
typedef struct {
	StBytes bytes; /* The caller consumes these. */
	/* Of the current piece: */
	uint64_t flags;	   /* PERF_AUX_FLAG_*. */
	int64_t time_ns;   /* When it ended, or ST_AUX_TIMELESS. */
	bool follows_hole; /* Bytes were lost between the last piece and this one. */
	bool begins_buffer;

	/* Private. */
	const StAuxBuffer *buffer;
	uint64_t offset, end; /* Of the next byte to read, and of the piece. */
	size_t next_fragment;
	uint8_t chunk[ST_PIECES_CHUNK_BYTES];
} StPieces;

/* Moves to the next piece and loads its first bytes. Returns false after the last. */
bool st_pieces_next(StPieces *pieces, StAuxStream *stream);
/* Appends to what is left of `bytes`. Returns false at the end of the piece. */
bool st_pieces_refill(StPieces *pieces, StAuxStream *stream);

/* Who runs on `cpu`, by the trace's `context` (or ST_ID_NONE) and else by perf's records. */
StAuxThread st_pieces_thread(StAuxHost *host, const StAuxStream *stream, int64_t cpu,
			     int64_t context);
