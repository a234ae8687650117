/* Records to stacktrace:* events, on a trace and stream of their own. */
#pragma once

#include "glue.h"
#include "model/batch.h"
#include "model/feed.h"
#include "model/schema.h"

typedef struct StEncoder StEncoder;

typedef struct {
	bt_self_message_iterator *iterator;
	StQueue *queue;
	bt_clock_class *clock_class;
	const char *trace_name;
	StFeedInfo feed;	/* It `holds_calls` for the filter. */
	const StParams *search; /* With st_search_params; or NULL. */

} StEncoderInfo;

/* Queues the stream's beginning. */
StEncoder *st_encoder_new(const StEncoderInfo *info);
void st_encoder_free(StEncoder *encoder);

/* `cycles` must never go back. */
void st_encoder_put(StEncoder *encoder, uint64_t cycles, const StRecord *record,
		    const StExtras *extras);
/* One event for as many records as st_message_steps_count() gave. */
void st_encoder_put_steps(StEncoder *encoder, uint64_t cycles, const StCompactRecord *records,
			  size_t count);
/* No earlier than `cycles`. */
void st_encoder_end(StEncoder *encoder, uint64_t cycles);
