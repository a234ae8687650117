/* A recording's traces, classes and streams, made as source.ctf.fs makes them. */
#pragma once

#include "glue.h"
#include "read/lttng/recording.h"

typedef struct {
	bt_stream *stream;
	GPtrArray *event_classes; /* Of bt_event_class, by id. The stream's class owns them. */
} StLttngOutput;

/* An StLttngOutput for each of the recording's streams, in the same order. */
GArray *st_lttng_outputs_new(bt_self_component *self, const StLttngRecording *recording);
