/*
 * Decodes function events in bulk. Nearly every event of a large trace is an entry or an exit of
 * the same thread as the event before it. Such events need no meaning of their own: each is the
 * last one's record, with another kind, time and address. Any other event ends the run.
 */
#pragma once

#include "model/batch.h"
#include "read/lttng/meaning/meaning.h"
#include "read/lttng/recording.h"
#include "read/lttng/values.h"

enum { ST_LTTNG_RUN_CALLS = 64, ST_LTTNG_CONTEXT_WORDS = 6 };
/* How far ahead of an event its stream is fetched into the cache. */
enum { ST_LTTNG_PREFETCH_BYTES = 1024 };

/* Where the addresses lie in one class of event, from the start of its context. */
typedef struct {
	uint8_t bytes; /* Of the context and the payload. 0 for a class that is not decoded here. */
	uint8_t kind;
	bool has_sites; /* It has more than the first. */
	/* A field that the class lacks has ST_LTTNG_NO_FIELD. */
	uint8_t address, call_site, frame_address, hook_site, stack_id;
} StLttngCallLayout;

#define ST_LTTNG_NO_FIELD UINT8_MAX

/* Leaves `layout` as zeros unless the class is an entry or an exit of a fixed, plain form. */
void st_lttng_call_layout_init(StLttngCallLayout *layout, const StLttngStreamClass *channel,
			       const StLttngEventClass *class, StLttngRole role,
			       const StLttngCopies *context, const StLttngCopies *payload);

/* One stream's run. */
typedef struct {
	const StLttngStream *stream;
	const StLttngCallLayout *layouts; /* By id. */
	StCompactRecord model;		  /* Only its ids are set. */
	/* The model's context, and the bits of it that say which thread it is. */
	uint64_t context[ST_LTTNG_CONTEXT_WORDS], mask[ST_LTTNG_CONTEXT_WORDS];
	StCompactRecord records[ST_LTTNG_RUN_CALLS];
} StLttngCalls;

/* Free it with g_free(). */
StLttngCalls *st_lttng_calls_new(const StLttngStream *stream, const StLttngCallLayout *layouts);

/* `model` is the record of an event that has a layout, and `context` that event's context. */
void st_lttng_calls_follow(StLttngCalls *calls, const StCompactRecord *model,
			   const uint8_t *context);

/*
 * Consumes events that are like the model and no later than `last_cycle`, and moves `cycles` to the
 * last one's time. Returns how many of `calls->records` it has filled.
 */
size_t st_lttng_calls_decode(StLttngCalls *calls, StBytes *events, uint64_t *cycles,
			     uint64_t last_cycle);
