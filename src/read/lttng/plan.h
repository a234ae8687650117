/* A structure of the metadata, compiled into a flat list of fields that finds their bytes. */
#pragma once

#include "base/bytes.h"
#include "read/lttng/tsdl.h"

typedef enum {
	ST_LTTNG_UNSIGNED,
	ST_LTTNG_SIGNED,
	ST_LTTNG_REAL,
	ST_LTTNG_STRING,  /* Terminated. */
	ST_LTTNG_TEXT,	  /* A counted run of characters, which a zero may end early. */
	ST_LTTNG_ARRAY,	  /* A counted run of `parts[0]`, a number. */
	ST_LTTNG_VARIANT, /* One of `parts`: a number, a string or nothing. */
	ST_LTTNG_EMPTY,
} StLttngKind;

/* What function events are made of, in this machine's byte order. */
typedef enum { ST_LTTNG_ANY_SHAPE, ST_LTTNG_INT32, ST_LTTNG_UINT64 } StLttngShape;

typedef struct StLttngField {
	StLttngKind kind;
	StLttngShape shape;
	uint8_t size; /* In bytes: of a number, or of a run's element. */
	uint8_t align;
	uint8_t base;
	bool big_endian;
	uint32_t count;			   /* Of a run without a `source`; of a variant's parts. */
	const struct StLttngField *source; /* The earlier field that holds the count or the tag. */
	struct StLttngField *parts;
	const char *name;
	const char *label;	  /* The name as it is declared: with its leading underscore. */
	const StTsdlNode *labels; /* An enumeration's ranges. */
} StLttngField;

/* Where a field lies, from the start of its structure. */
typedef struct {
	size_t offset;
	size_t count; /* The length of a run; the part that a variant chose. */
} StLttngSpan;

typedef struct {
	StLttngField *fields;
	size_t count;
	size_t align;
	bool is_declared; /* If only as an empty structure. */
	/* When no field varies in size, which is so for function events: their spans and sum. */
	StLttngSpan *fixed;
	size_t fixed_size;
} StLttngPlan;

/* One structure in a packet. */
typedef struct {
	const uint8_t *start;
	const StLttngSpan *spans;
} StLttngValues;

/* The plan refers to `type`. It needs clearing even after a failure. */
bool st_lttng_plan_init(StLttngPlan *plan, const StTsdlNode *type, bool big_endian, GError **error);
void st_lttng_plan_clear(StLttngPlan *plan);
const StLttngField *st_lttng_plan_find(const StLttngPlan *plan, const char *name);
/* Fills a span for each field of a plan that is not fixed. Bad data is an overrun. */
void st_lttng_plan_walk(const StLttngPlan *plan, StBytes *bytes, const uint8_t *packet,
			StLttngSpan *spans);

/* Alignment counts from the start of the packet. */
static inline void st_lttng_align(StBytes *bytes, const uint8_t *packet, size_t align)
{
	if (G_UNLIKELY(align > 1))
		st_bytes_take(bytes, (size_t)(packet - bytes->at) & (align - 1));
}

/* Consumes one structure. The result is of no use after an overrun, and may refer to `scratch`. */
static inline StLttngValues st_lttng_plan_read(const StLttngPlan *plan, StBytes *bytes,
					       const uint8_t *packet, StLttngSpan *scratch)
{
	st_lttng_align(bytes, packet, plan->align);
	StLttngValues values = {bytes->at, plan->fixed ? plan->fixed : scratch};
	if (G_LIKELY(plan->fixed))
		st_bytes_take(bytes, plan->fixed_size);
	else
		st_lttng_plan_walk(plan, bytes, packet, scratch);
	return values;
}

/* The bits of the number at `at`; those of a signed one are extended. */
static inline uint64_t st_lttng_number(const StLttngField *field, const uint8_t *at)
{
	if (field->shape == ST_LTTNG_INT32) {
		int32_t value;
		memcpy(&value, at, sizeof(value));
		return (uint64_t)value;
	}
	if (G_LIKELY(field->shape == ST_LTTNG_UINT64)) {
		uint64_t value;
		memcpy(&value, at, sizeof(value));
		return value;
	}

	StBytes bytes = {at, sizeof(uint64_t), field->big_endian};
	bool is_signed = field->kind == ST_LTTNG_SIGNED;
	if (field->size == 8)
		return st_bytes_u64(&bytes);
	if (field->size == 4)
		return is_signed ? (uint64_t)(int32_t)st_bytes_u32(&bytes) : st_bytes_u32(&bytes);
	if (field->size == 2)
		return is_signed ? (uint64_t)(int16_t)st_bytes_u16(&bytes) : st_bytes_u16(&bytes);
	return is_signed ? (uint64_t)(int8_t)*at : *at;
}

static inline double st_lttng_real(const StLttngField *field, const uint8_t *at)
{
	union {
		uint64_t bits;
		double value;
	} wide = {st_lttng_number(field, at)};
	union {
		uint32_t bits;
		float value;
	} narrow = {wide.bits};
	return field->size == sizeof(float) ? narrow.value : wide.value;
}
