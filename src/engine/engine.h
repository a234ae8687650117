/* The engine: records in, events out. */
#pragma once

#include "model/event.h"
#include "model/feed.h"

typedef struct StEngine StEngine;

/* One stream of records, in time order: a file, or one CPU's ring buffer. */
typedef struct StFeed StFeed;

/* What the engine may ask of its caller while it handles a record. Each part may be NULL. */
typedef struct StOracle StOracle;
struct StOracle {
	/* The name of that record's thread, or NULL. */
	const char *(*thread_name)(StOracle *oracle);
	/* A last resort for the name of that record's function. */
	bool (*name_function)(StOracle *oracle, StLocation *location);
	/*
	 * Reads a little more of a second pass over the input, giving its records to
	 * st_engine_foresee(). Returns the time reached, or INT64_MAX when there is no more.
	 */
	int64_t (*read_ahead)(StOracle *oracle);
};

/* `params` has st_search_params and st_naming_params. Every argument outlives the engine. */
StEngine *st_engine_new(const StParams *params, StNotes *notes, StRun *run, StConsumer *consumer,
			GError **error);
void st_engine_free(StEngine *engine);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(StEngine, st_engine_free)
/* As st_symbols_add_search(). */
void st_engine_add_search(StEngine *engine, const StImageSearch *search);

/* The engine owns the result. */
StFeed *st_engine_add_feed(StEngine *engine, const StFeedInfo *info);
void st_feed_set_oracle(StFeed *feed, StOracle *oracle);
void st_engine_put(StFeed *feed, const StRecord *record);
void st_engine_foresee(StEngine *engine, const char *recording, const StRecord *record);

/* What a ring buffer says of itself. A loss may lie anywhere from `start_ns` to `end_ns`. */
void st_feed_begin_packet(StFeed *feed, int64_t time_ns, int64_t cpu);
void st_feed_end_packet(StFeed *feed, int64_t time_ns);
void st_feed_end(StFeed *feed);
/* `count` is modulo 2^64. `in_next_packet`: as LTTng counts, once for each packet. */
void st_feed_lose_events(StFeed *feed, uint64_t count, bool in_next_packet, int64_t start_ns,
			 int64_t end_ns);
void st_feed_lose_packets(StFeed *feed, uint64_t count, int64_t start_ns, int64_t end_ns);

/* False once a limit is passed; later records are ignored. */
bool st_engine_check(const StEngine *engine, GError **error);
/* Cuts the calls that are still open. */
void st_engine_finish(StEngine *engine);
/* Adds to the notes what was lost or guessed. */
void st_engine_summarize(StEngine *engine);
