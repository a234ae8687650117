/*
 * Keeps events on disk, to give them back one track after another. By then the callers that were
 * learnt late are known, so they come first, as entries, and every depth is final.
 */
#pragma once

#include "model/event.h"

typedef struct StSpool StSpool;

/* Its file in `directory` is made only when memory is not enough, and has no name. */
StSpool *st_spool_new(const char *directory);
void st_spool_free(StSpool *spool);

bool st_spool_put(StSpool *spool, const StEvent *event, GError **error);
/* Of StTrack, in the order of their first events. */
const GPtrArray *st_spool_borrow_tracks(const StSpool *spool);
/* There is no ST_EVENT_ENCLOSE among these. `self_ns` is not kept. */
bool st_spool_replay(StSpool *spool, const StTrack *track, StConsumer *consumer, GError **error);
