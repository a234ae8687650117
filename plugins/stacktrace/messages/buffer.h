/* The messages in which a tracer's ring buffer speaks of itself: packets, losses and its end. */
#pragma once

#include "glue.h"
#include "model/record.h"

/* Of any message but an event; NULL if it has none. */
const bt_stream *st_buffer_stream_of(const bt_message *message);
/*
 * Gives an ST_RECORD_BUFFER the message's news, and its time if it has one. Returns false for a
 * message that has no news.
 */
bool st_buffer_read(const bt_message *message, StRecord *record);
