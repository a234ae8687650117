/*
 * Walks the packets of one stream, through its files, and reads their bytes a piece at a time.
 * A trace may have thousands of streams, so no file stays open.
 */
#pragma once

#include "read/direct/trace.h"

/* A packet, and where it lies. */
typedef struct {
	const StDirectFile *file;
	uint64_t offset;
	StCtfPacket header;
} StDirectPlace;

typedef struct {
	const uint8_t *at, *end; /* The part of the packet's content that is in memory. */
	StDirectPlace place;
	const StDirectFile *last_file;
	uint8_t *buffer;
	size_t capacity;
	uint64_t n_unread; /* Bytes of content after `end`. */
	char *problem;	   /* A sentence, once the stream could not be read to its end. */
} StDirectPackets;

/* It stands before the first packet of the stream whose files begin at `first`. Returns how many.
 */
size_t st_direct_packets_init(StDirectPackets *packets, const StDirectTrace *trace, size_t first);
void st_direct_packets_clear(StDirectPackets *packets);

/* Goes to the next packet that has events. Returns false at the end, or with a `problem`. */
bool st_direct_packets_next(StDirectPackets *packets);
/* Keeps the bytes from `at` on, and reads more. Returns false if the packet has no more. */
bool st_direct_packets_read_more(StDirectPackets *packets);
/* Ends the stream with a `problem`: what is wrong at `at`. */
void st_direct_packets_fail(StDirectPackets *packets, const char *what);

/*
 * Goes to the last packet that restates and begins by `time_ns`, if all before it can be skipped.
 * Returns false, and stays, if there is no such packet after this one.
 */
bool st_direct_packets_skip_to(StDirectPackets *packets, const StDirectTrace *trace,
			       int64_t time_ns);
