/*
 * A cursor reads one track of a store. Callers that were learnt late are known by now, so they come
 * as ordinary entries before what they enclose: there is no ST_EVENT_ENCLOSE, and every depth is
 * final. The events of a track are numbered from 0 in that order.
 *
 * A cursor stands between two events, and knows the calls that are open there. An event that it
 * returns lasts until the cursor is next used. Check the store for I/O errors at the end.
 */
#pragma once

#include "write/store/store.h"

typedef struct StCursor StCursor;

/* At the track's start. A track that the store has never seen has no events. */
StCursor *st_cursor_new(StStore *store, const StTrack *track);
void st_cursor_free(StCursor *cursor);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(StCursor, st_cursor_free)

/* Moves past the next event and returns it; NULL at the end. */
const StEvent *st_cursor_next(StCursor *cursor);
/* The number of the next event. */
uint64_t st_cursor_tell(const StCursor *cursor);
uint64_t st_cursor_count_events(const StCursor *cursor);
/* How many calls are open. The outermost has depth 0. */
uint32_t st_cursor_depth(const StCursor *cursor);

/* The number of the entry of the call that is open at `depth`. */
uint64_t st_cursor_entry_number(StCursor *cursor, uint32_t depth);

/* Gives all of a track's events to `consumer`. */
bool st_store_replay(StStore *store, const StTrack *track, StConsumer *consumer, GError **error);

/* The rest needs a store that is for seeks. None of it reads more than a few thousand events. */

/* To just before the event that has this number, or to the end. */
void st_cursor_seek(StCursor *cursor, uint64_t number);
/* To just before the first event at or after `time_ns`, or to the end. */
void st_cursor_seek_time(StCursor *cursor, int64_t time_ns);

/*
 * The entry and the exit of the call that is open at `depth`, with their arguments. The cursor does
 * not move. `number` may be NULL. The result is NULL only after an I/O error.
 */
const StEvent *st_cursor_read_entry(StCursor *cursor, uint32_t depth, uint64_t *number);
const StEvent *st_cursor_read_exit(StCursor *cursor, uint32_t depth, uint64_t *number);
