/*
 * Makes a packet of a sub-buffer in which threads died halfway through their events.
 *
 * The first torn event begins where the committed part ends, and the whole events of other threads
 * follow it. Nothing marks its length, nor any further torn event: the bytes that a thread did not
 * write are zeros, or are left from the ring's last lap. So the search goes on byte by byte, and
 * judges each event by its content: its class, its time, the contexts that `record` adds and, if it
 * is its thread's last in a row, its addresses.
 */
#pragma once

#include "read/lttng/packet.h"
#include "record/lttng/ring.h"

/* What the packet's header is to say, since LTTng completes that last. */
typedef struct {
	uint64_t sequence;
	uint64_t earliest_cycles; /* The end of the packet before. */
	uint64_t latest_cycles;	  /* No event is later. */
	uint64_t end_cycles;	  /* The packet ends no earlier. */
	uint64_t discarded;
} StPacketPlace;

/*
 * Appends the packet to `out`, and returns false if it cannot be made. `previous` is the stream's
 * last packet or NULL: it stands in for a torn header.
 */
bool st_torn_make_packet(GByteArray *out, const StLttngMetadata *metadata, const StSubBuffer *part,
			 const uint8_t *previous, const StPacketPlace *place);
