/* What a trace's environment says of it. */
#pragma once

#include "engine/engine.h"
#include "glue.h"
#include "read/lttng/meaning/meaning.h"

typedef struct {
	const bt_trace *trace;
	StLttngTrace *foreign; /* NULL for a trace of stacktrace:* events. */
	StFeedInfo feed;       /* Of each of its streams, which must add its `channel`. */
	char *recording;
	char *fingerprint; /* Survives saving as CTF. */
	bool is_summarized;
	bool is_used_up; /* The filter has already made calls, marks and gaps of it. */
} StTraceInfo;

/* `ordinal` and `is_live` are as in StLttngTraceFacts. */
StTraceInfo *st_trace_info_new(const bt_trace *trace, StLttngMeaning *meaning, unsigned ordinal,
			       bool is_live, GError **error);
void st_trace_info_free(StTraceInfo *info);
/* Lets the engine look for binaries wherever the trace's source did. */
void st_trace_info_share_search(const StTraceInfo *info, StEngine *engine);
