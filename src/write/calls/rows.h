/* The rows of sink.stacktrace.calls. A call's row is written when it ends. */
#pragma once

#include "write/writer.h"

typedef struct StCallRows StCallRows;

/* Writes the heading, if the format has one. The run is over. */
StCallRows *st_call_rows_new(const StWriterContext *context);
void st_call_rows_free(StCallRows *rows);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(StCallRows, st_call_rows_free)

/* It takes the events of this track, as the call store replays them. */
StConsumer *st_call_rows_begin_track(StCallRows *rows, const StTrack *track);
