/* The items of all streams of a recording, in the order that filter.utils.muxer gives them. */
#pragma once

#include "read/lttng/cursor.h"

typedef struct StLttngMerge StLttngMerge;

StLttngMerge *st_lttng_merge_new(const StLttngRecording *recording, StNotes *notes);
void st_lttng_merge_free(StLttngMerge *merge);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(StLttngMerge, st_lttng_merge_free)

/* The item lasts until the next call. NULL at the end, or with an error, which is final. */
const StLttngItem *st_lttng_merge_next(StLttngMerge *merge, GError **error);

/* The last item was a function event, from which `calls` may go on. */
void st_lttng_merge_expect_calls(StLttngMerge *merge, StLttngCalls *calls);
/* After ST_LTTNG_CALLS: adds the calls of all streams, until the batch is full or another item is
 * next. */
void st_lttng_merge_take_calls(StLttngMerge *merge, StBatch *batch);
