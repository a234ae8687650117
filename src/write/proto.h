/* Protocol buffers, written into memory that the caller has reserved. Each returns the end. */
#pragma once

#include "base/text.h"

/* The most that a field takes, besides a string's text or a message's fields. */
#define ST_PROTO_FIELD_BYTES 12

enum { ST_PROTO_VARINT, ST_PROTO_FIXED64, ST_PROTO_DELIMITED };

static inline char *st_proto_varint(char *at, uint64_t value)
{
	for (; value > 0x7f; value >>= 7)
		*at++ = (char)(value | 0x80);
	*at++ = (char)value;
	return at;
}

static inline char *st_proto_uint(char *at, unsigned field, uint64_t value)
{
	return st_proto_varint(st_proto_varint(at, field << 3 | ST_PROTO_VARINT), value);
}

static inline char *st_proto_fixed64(char *at, unsigned field, uint64_t bits)
{
	bits = GUINT64_TO_LE(bits);
	return st_put_bytes(st_proto_varint(at, field << 3 | ST_PROTO_FIXED64), &bits,
			    sizeof(bits));
}

static inline char *st_proto_double(char *at, unsigned field, double value)
{
	uint64_t bits;
	memcpy(&bits, &value, sizeof(bits));
	return st_proto_fixed64(at, field, bits);
}

static inline char *st_proto_string(char *at, unsigned field, const char *text)
{
	size_t size = strlen(text);
	at = st_proto_varint(at, field << 3 | ST_PROTO_DELIMITED);
	return st_put_bytes(st_proto_varint(at, size), text, size);
}

/* Starts a message, guessing that its size fits one byte. Returns where its fields start. */
static inline char *st_proto_open(char *at, unsigned field)
{
	return st_proto_varint(at, field << 3 | ST_PROTO_DELIMITED) + 1;
}

static inline char *st_proto_close(char *start, char *end)
{
	size_t size = end - start;
	if (G_UNLIKELY(size > 0x7f)) {
		size_t more = (g_bit_storage(size) - 1) / 7;
		memmove(start + more, start, size);
		st_proto_varint(start - 1, size);
		return end + more;
	}
	start[-1] = (char)size;
	return end;
}
