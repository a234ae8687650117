/* One stream file of a new LTTng trace: how far its packets go, and appending those of its ring. */
#pragma once

#include "read/lttng/packet.h"
#include "record/lttng/ring.h"

typedef enum {
	ST_STREAM_WHOLE,
	ST_STREAM_BLOCKED, /* Its ring filled up behind a torn event, so later events were dropped.
			    */
	ST_STREAM_CUT,
} StStreamFate;

/* Its last readable packet, or zeros. */
StLttngPacket st_stream_find_last(const char *path, const StLttngMetadata *metadata);

typedef struct {
	const StLttngMetadata *metadata;
	const StRing *ring;	/* NULL if it was never seen, or has an unknown layout. */
	bool was_emptied;	/* The ring is gone, and LTTng had taken all that it held. */
	uint64_t end_cycles;	/* When the trace's whole streams end. */
	uint64_t latest_cycles; /* No event is later. */
} StStreamSource;

/* Cuts off a packet that is only partly written, and appends those that the file lacks. */
StStreamFate st_stream_mend(const char *path, const StStreamSource *source);
