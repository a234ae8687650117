/* What a trace's environment says of it. */
#pragma once

#include "engine/engine.h"
#include "glue.h"

typedef struct {
	const bt_trace *trace;
	char *recording;   /* The same for the traces of one LTTng session. */
	char *fingerprint; /* Survives saving as CTF. */
	int64_t pid;	   /* Of a per-PID trace; or ST_ID_NONE. */
	StTimeUnit time_unit;
	bool is_ours, holds_calls, is_summarized;
	bool is_ring_buffer, opens_early; /* As in StFeedInfo. */
	bool is_used_up; /* The filter has already made calls, marks and gaps of it. */
} StTraceInfo;

/* `ordinal` tells apart traces that say nothing of where they come from. */
StTraceInfo *st_trace_info_new(const bt_trace *trace, unsigned ordinal, GError **error);
void st_trace_info_free(StTraceInfo *info);
/* Lets the engine look for binaries wherever the trace's source did. */
void st_trace_info_share_search(const StTraceInfo *info, StEngine *engine);
