/*
 * The bytes of the CTF traces that our recorders write, for the writer and the reader to share.
 *
 * A trace is a folder with `metadata` and stream files. A stream file is a row of packets, each an
 * StCtfPacket, then events, then padding. An event is a header, then the fields that events.def
 * lists, little-endian and unaligned. A short header is 32 bits: the id in the low 5, and the low
 * 27 bits of the time. A long header is the byte ST_CTF_LONG, 16 bits of id and 64 of time.
 * A short header with the id ST_CTF_WIDE is followed by 16 bits of the true one.
 */
#pragma once

#include <stddef.h>
#include <stdint.h>

/* The metadata's first lines, up to the version. A change that old readers misread raises it. */
#define ST_CTF_SIGNATURE "/* CTF 1.8 */\n/* bt2-stacktrace stream layout "
#define ST_CTF_VERSION 1

#define ST_CTF_STREAM_PREFIX "stream-"
#define ST_CTF_LOSSES_FILE "losses"

#define ST_CTF_MAGIC 0xc1fc1fc1
#define ST_CTF_ID_BITS 5
#define ST_CTF_TIME_BITS 27
#define ST_CTF_WIDE 30
#define ST_CTF_LONG 31
#define ST_CTF_SHORT_HEADER_BYTES 4
#define ST_CTF_LONG_TIME_OFFSET 3
#define ST_CTF_LONG_HEADER_BYTES 11

/* The packet begins by stating all that the earlier packets of its thread have left open. */
#define ST_CTF_RESTATES 1
/* The packet holds nothing that matters after a later packet that restates. */
#define ST_CTF_SKIPPABLE 2

typedef struct {
	uint32_t magic;
	uint32_t stream; /* The files of one ring share it, and `begin` gives their order. */
	uint64_t begin;
	uint32_t content_bits, packet_bits; /* Both count this structure too. */
	int32_t pid, tid;
	uint32_t pid_namespace; /* 0 is that of the process that began the trace. */
	uint32_t flags;
} StCtfPacket;

typedef enum {
	ST_CTF_U8,
	ST_CTF_U32,
	ST_CTF_U64,
	ST_CTF_ID, /* Signed, of 32 bits. */
	ST_CTF_ADDRESS48,
	ST_CTF_SIGNED48, /* For the addresses of a kernel too. */
	ST_CTF_ADDRESS,
	ST_CTF_STRING,
	ST_CTF_ADDRESSES, /* A count of 32 bits, then that many of 64. */
} StCtfType;

typedef enum {
#define ST_CTF_EVENT(id, name, fields) ST_CTF_##id,
#include "hooks/ctf/events.def"
#undef ST_CTF_EVENT
	ST_CTF_EVENTS
} StCtfEvent;

/* The classes from this id on are a trace's own: calls with their arguments (hooks/direct/plan.h).
 */
#define ST_CTF_FIRST_OWN_ID 256

#define ST_CTF_MAX_FIELDS 10

typedef struct {
	const char *name;
	struct StCtfField {
		StCtfType type;
		const char *name;  /* NULL after the last. */
		const char *words; /* If not NULL, the labels of its values. */
	} fields[ST_CTF_MAX_FIELDS + 1];
} StCtfClass;

extern const StCtfClass st_ctf_classes[ST_CTF_EVENTS];

/* The size of a number, or of what every value of another type has. */
static inline size_t st_ctf_fixed_bytes(StCtfType type)
{
	switch (type) {
	case ST_CTF_U8:
	case ST_CTF_STRING:
		return 1;
	case ST_CTF_U32:
	case ST_CTF_ID:
	case ST_CTF_ADDRESSES:
		return 4;
	case ST_CTF_ADDRESS48:
	case ST_CTF_SIGNED48:
		return 6;
	case ST_CTF_U64:
	case ST_CTF_ADDRESS:
		break;
	}
	return 8;
}
