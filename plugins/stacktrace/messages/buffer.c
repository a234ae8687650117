#include "messages/buffer.h"

static void read_loss(const bt_message *message, StRecord *record)
{
	const bt_clock_snapshot *end = NULL;
	bool has_time = st_glue_snapshot(message) != NULL, has_count;
	if (bt_message_get_type(message) == BT_MESSAGE_TYPE_DISCARDED_PACKETS) {
		record->news = ST_BUFFER_LOST_PACKETS;
		has_count = bt_message_discarded_packets_get_count(message, &record->count);
		if (has_time)
			end = bt_message_discarded_packets_borrow_end_default_clock_snapshot_const(
				message);
	} else {
		bool has_packets = bt_stream_class_supports_packets(
			bt_stream_borrow_class_const(st_buffer_stream_of(message)));
		record->news = has_packets && has_time ? ST_BUFFER_PACKET_LOST_EVENTS
						       : ST_BUFFER_LOST_EVENTS;
		has_count = bt_message_discarded_events_get_count(message, &record->count);
		if (has_time)
			end = bt_message_discarded_events_borrow_end_default_clock_snapshot_const(
				message);
	}
	if (!has_count)
		record->count = 0;
	record->until_ns = end ? st_glue_ns(end) : ST_TIME_LIMIT_NS;
}

bool st_buffer_read(const bt_message *message, StRecord *record)
{
	const bt_clock_snapshot *snapshot = st_glue_snapshot(message);
	if (snapshot)
		record->time_ns = st_glue_ns(snapshot);
	switch (bt_message_get_type(message)) {
	case BT_MESSAGE_TYPE_PACKET_BEGINNING:
		record->news = ST_BUFFER_PACKET_BEGIN;
		return true;
	case BT_MESSAGE_TYPE_PACKET_END:
		record->news = ST_BUFFER_PACKET_END;
		return true;
	case BT_MESSAGE_TYPE_STREAM_END:
		record->news = ST_BUFFER_END;
		return true;
	case BT_MESSAGE_TYPE_DISCARDED_EVENTS:
	case BT_MESSAGE_TYPE_DISCARDED_PACKETS:
		read_loss(message, record);
		return true;
	default:
		return false;
	}
}

const bt_stream *st_buffer_stream_of(const bt_message *message)
{
	switch (bt_message_get_type(message)) {
	case BT_MESSAGE_TYPE_STREAM_BEGINNING:
		return bt_message_stream_beginning_borrow_stream_const(message);
	case BT_MESSAGE_TYPE_STREAM_END:
		return bt_message_stream_end_borrow_stream_const(message);
	case BT_MESSAGE_TYPE_PACKET_BEGINNING:
		return bt_packet_borrow_stream_const(
			bt_message_packet_beginning_borrow_packet_const(message));
	case BT_MESSAGE_TYPE_PACKET_END:
		return bt_packet_borrow_stream_const(
			bt_message_packet_end_borrow_packet_const(message));
	case BT_MESSAGE_TYPE_DISCARDED_EVENTS:
		return bt_message_discarded_events_borrow_stream_const(message);
	case BT_MESSAGE_TYPE_DISCARDED_PACKETS:
		return bt_message_discarded_packets_borrow_stream_const(message);
	default:
		return NULL;
	}
}
