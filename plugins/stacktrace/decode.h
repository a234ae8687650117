/* Messages to records. */
#pragma once

#include "engine/engine.h"
#include "lttng/streams.h"
#include "read/lttng/cursor.h"
#include "traces.h"

typedef struct StDecoder StDecoder;

typedef struct {
	StEngine *engine;
	StRun *run;
	StNotes *notes;
	const char *const *marks;
	/* It reads ahead of another decoder, and gives what it finds to st_engine_foresee(). */
	bool is_scout;
	/* As in StOracle; NULL if the input cannot be read twice. */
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
/* Gives the engine what waits for other streams to reach `time_ns`. At the end: INT64_MAX. */
void st_decoder_release(StDecoder *decoder, int64_t time_ns);

/*
 * Making a message and reading it back costs more than all the rest of a sink's work. So a program
 * that connects source.stacktrace.lttng straight to one of our sinks may give both the address of
 * one null pointer, as their initialization data. The sink puts its decoder there, and the source
 * offers it each event first. Returns true for a function event, which then needs no message.
 */
bool st_decoder_take_item(StDecoder *decoder, const StLttngOutput *output, const StLttngItem *item);

/* Of StTraceInfo, in the order in which they began. */
const GPtrArray *st_decoder_borrow_traces(const StDecoder *decoder);
/* Fails, with the remedy, if there was nothing to make stacks from. */
bool st_decoder_check(const StDecoder *decoder, GError **error);
