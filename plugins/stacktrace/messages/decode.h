/* Turns Babeltrace messages into records, and gives them to an engine. */
#pragma once

#include "engine/engine.h"
#include "messages/traces.h"

typedef struct StDecoder StDecoder;

typedef struct {
	StEngine *engine;
	StNotes *notes;
	const char *const *marks;
	/* It reads ahead of another decoder, and gives what it finds to st_engine_put_ahead(). */
	bool is_second_pass;
	/* As in StInputQueries; NULL if the input cannot be read twice. */
	int64_t (*read_ahead)(void *data);
	void *data;
} StDecoderInfo;

StDecoder *st_decoder_new(const StDecoderInfo *info);
void st_decoder_free(StDecoder *decoder);

typedef enum {
	ST_DECODED_CONSUMED, /* A function event, or part of a stream of ours. */
	ST_DECODED_OTHER,
	ST_DECODED_ERROR,
} StDecoded;

StDecoded st_decoder_put(StDecoder *decoder, const bt_message *message, GError **error);
/* After the last message: gives the engine what waited for other streams. */
void st_decoder_flush(StDecoder *decoder);

/* Of StTraceInfo, in the order in which they began. */
const GPtrArray *st_decoder_borrow_traces(const StDecoder *decoder);
/* Whether a filter before it, in this graph, tells the user what is missing or guessed. */
bool st_decoder_is_summarized(const StDecoder *decoder);
/* Fails, with the remedy, if there was nothing to make stacks from. */
bool st_decoder_check(const StDecoder *decoder, GError **error);
