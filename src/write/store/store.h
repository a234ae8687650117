/*
 * The call store keeps a run's events on disk, for writers that need them again or in another
 * order. It keeps every kind of event with all its fields. Its memory grows with the tracks, their
 * depth and the functions, and never with the number of events.
 *
 * Put all events first. Then read one track with a cursor (cursor.h), or all tracks, one span of
 * time after another, with a sweep (sweep.h).
 */
#pragma once

#include "model/event.h"

typedef struct StStore StStore;

/* What a store is for, besides reading each track from its start. Each use costs a little. */
typedef struct {
	bool seeks;  /* Cursors will jump. */
	bool sweeps; /* There will be a sweep. */
} StStoreUses;

/* Its file in `directory` has no name, and is made only when memory is not enough. */
StStore *st_store_new(const char *directory, StStoreUses uses);
void st_store_free(StStore *store);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(StStore, st_store_free)

/* A mark may have no track, and then any time. Only a sweep gives such marks back. */
bool st_store_put(StStore *store, const StEvent *event, GError **error);
/* Of StTrack, in the order of their first events. */
const GPtrArray *st_store_borrow_tracks(const StStore *store);
/* Of StFunction, with holes: those of plain entries. */
const GPtrArray *st_store_borrow_functions(const StStore *store);
/* After an I/O error, cursors and sweeps end early. This returns false then. */
bool st_store_check(const StStore *store, GError **error);
