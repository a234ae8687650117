/* What the metadata of an LTTng-UST trace declares. Any other layout is declined, by name. */
#pragma once

#include "base/text.h"
#include "read/lttng/plan.h"

enum { ST_LTTNG_UUID_BYTES = 16 };

typedef struct {
	const char *name;
	const char *description; /* Or NULL. */
	bool has_uuid;
	uint8_t uuid[ST_LTTNG_UUID_BYTES];
	uint64_t frequency;
	uint64_t precision;
	int64_t offset_s;
	int64_t offset_ns;	/* Both parts together. */
	uint64_t offset_cycles; /* Less than the frequency. */
	bool is_absolute;
} StLttngClock;

/* Nanoseconds from the clock's origin, rounded as Babeltrace rounds them. */
static inline int64_t st_lttng_time_ns(const StLttngClock *clock, uint64_t cycles)
{
	if (G_UNLIKELY(clock->frequency != ST_SECOND_NS))
		cycles = (uint64_t)(1e9 * (double)cycles / (double)clock->frequency);
	return clock->offset_ns + (int64_t)cycles;
}

/* The time whose low `bits` are those of `low`: they have wrapped at most once since `cycles`. */
static inline uint64_t st_lttng_extend_time(uint64_t cycles, uint64_t low, unsigned bits)
{
	return cycles + ((low - cycles) & ((UINT64_C(1) << bits) - 1));
}

typedef struct {
	StLttngPlan payload;
	/* Of the context and payload, if they are fixed and need no alignment; else SIZE_MAX. */
	size_t packed_bytes;
	uint32_t id;
	const char *name;
	const char *emf_uri; /* Or NULL. */
	uint64_t log_level;  /* UINT64_MAX without one. */
} StLttngEventClass;

/* An id and the low bits of the time, or an escape and then both in full. */
typedef struct {
	bool is_large; /* 16 and 32 bits, not 5 and 27. */
	size_t align;
	size_t time_align;
	size_t extended_align;
	size_t extended_time_align;
} StLttngEventHeader;

/* A channel. */
typedef struct {
	uint64_t id;
	StLttngEventHeader header;
	StLttngPlan context;
	StLttngPlan packet_context;
	/* In `packet_context`. Old versions have no sequence number. `cpu` may be NULL too. */
	const StLttngField *begin, *end, *content_size, *packet_size, *discarded, *sequence, *cpu;
	GPtrArray *events;  /* Of StLttngEventClass, by id, with NULL for an unused one. */
	size_t most_fields; /* In a payload. */
} StLttngStreamClass;

typedef struct {
	StTsdl *tsdl;
	uint8_t uuid[ST_LTTNG_UUID_BYTES];
	bool big_endian;
	const StTsdlNode *environment; /* Its entries are numbers and texts. */
	StLttngClock clock;
	StLttngPlan packet_header;
	/* In `packet_header`. Old versions have no instance. */
	const StLttngField *magic, *packet_uuid, *stream_class, *instance;
	GPtrArray *stream_classes;
	size_t block_count; /* Grows as a session declares more events. */
	/* Before LTTng 2.11, a packet's last events could be later than its end. */
	bool has_late_events;
} StLttngMetadata;

/* `file` holds text, or packets of it. */
StLttngMetadata *st_lttng_metadata_new(StBytes file, GError **error);
void st_lttng_metadata_free(StLttngMetadata *metadata);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(StLttngMetadata, st_lttng_metadata_free)

/* The text of any CTF 1.8 metadata file. Fails only if its packets are damaged. */
char *st_lttng_metadata_unpack(StBytes file, GError **error);

/* Each fragment of CTF 2 begins with a record separator. */
static inline bool st_lttng_metadata_is_ctf_2(const char *text)
{
	return text[0] == '\x1e';
}

const StLttngStreamClass *st_lttng_metadata_find(const StLttngMetadata *metadata, uint64_t id);
