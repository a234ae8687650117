/* Records to stacktrace:* events, on a trace and stream of their own. */
#pragma once

#include "glue.h"
#include "model/schema.h"

typedef struct StEncoder StEncoder;

typedef struct {
	bt_self_message_iterator *iterator;
	StQueue *queue;
	bt_clock_class *clock_class;
	const char *trace_name;
	StTimeUnit time_unit;
	bool holds_calls;	/* The filter's events, rather than a source's. */
	const StParams *search; /* With st_search_params; or NULL. */
	bool makes_runs;	/* It may hold records back, for stacktrace:calls. */
} StEncoderInfo;

/* Queues the stream's beginning. */
StEncoder *st_encoder_new(const StEncoderInfo *info);
void st_encoder_free(StEncoder *encoder);

/* `cycles` must never go back. */
void st_encoder_put(StEncoder *encoder, uint64_t cycles, const StRecord *record,
		    const StExtras *extras);
/* No earlier than `cycles`. */
void st_encoder_end(StEncoder *encoder, uint64_t cycles);
