/* The messages in which a tracer's ring buffer speaks of itself: packets, losses and its end. */
#pragma once

#include "engine/engine.h"
#include "glue.h"

typedef struct {
	StFeed *feed;
	int64_t cpu; /* Of the current packet. */
	bool has_packets;
} StBuffer;

/* Of any message but an event; NULL if it has none. */
const bt_stream *st_buffer_stream_of(const bt_message *message);
/* `now_ns` serves for a message without a time. */
void st_buffer_put(StBuffer *buffer, const bt_message *message, int64_t now_ns);
