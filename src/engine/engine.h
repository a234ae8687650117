/*
 * The engine: records in, events out. It keeps each thread's open calls, and does no I/O.
 *
 * The caller declares each feed, gives the records of all feeds merged by time, and finishes.
 */
#pragma once

#include "model/batch.h"
#include "model/event.h"
#include "model/feed.h"

typedef struct StEngine StEngine;
typedef struct StFeed StFeed;

/* What the engine may ask of an input while it handles one of its records. */
typedef struct StInputQueries StInputQueries;
struct StInputQueries {
	/* A last resort for the name of that record's function. May be NULL. */
	bool (*name_function)(StInputQueries *queries, StLocation *location);
	/*
	 * Reads a little more of a second pass over the input, and gives its records to
	 * st_engine_put_ahead(). Returns the time reached, or INT64_MAX when there is no more.
	 * NULL for an input that cannot be read twice.
	 */
	int64_t (*read_ahead)(StInputQueries *queries);
	bool has_read_ahead; /* These two are the engine's, and start as zeros. */
	int64_t read_ahead_ns;
};

/* `params` has st_search_params and st_naming_params. Every argument outlives the engine. */
StEngine *st_engine_new(const StParams *params, StNotes *notes, StRun *run, StConsumer *consumer,
			GError **error);
void st_engine_free(StEngine *engine);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(StEngine, st_engine_free)
/* As st_symbols_add_search(). */
void st_engine_add_search(StEngine *engine, const StImageSearch *search);
/* For a writer on another thread: `wait` is called before a name that it may read is changed. */
void st_engine_guard_names(StEngine *engine, void (*wait)(void *data), void *data);

/* The engine owns the result. `queries` may be NULL, and must outlive the last record. */
StFeed *st_engine_add_feed(StEngine *engine, const StFeedInfo *info, StInputQueries *queries);
/* Each record names its feed by a place in `feeds`. */
void st_engine_put_batch(StFeed *const *feeds, const StCompactRecord *records, size_t count);
void st_engine_put(StFeed *feed, const StRecord *record);
/* A record of the second pass. `recording` is the name that its feed has, or will have. */
void st_engine_put_ahead(StEngine *engine, const char *recording, const StRecord *record);

/* The time of the latest record, and how many there were. */
int64_t st_engine_now_ns(const StEngine *engine);
uint64_t st_engine_count_records(const StEngine *engine);
/* False once a limit is passed; later records are ignored. */
bool st_engine_check(const StEngine *engine, GError **error);
/* Fails, with the remedy, if there was nothing to make stacks from. */
bool st_engine_check_input(const StEngine *engine, GError **error);

/*
 * Cuts the calls that are still open, and completes the StRun. If the reading `was_stopped` on
 * purpose before the input's end, they are cut at the latest record rather than at their own last.
 */
void st_engine_finish(StEngine *engine, bool was_stopped);
/* Adds to the notes what is missing or was guessed. */
void st_engine_summarize(StEngine *engine);
