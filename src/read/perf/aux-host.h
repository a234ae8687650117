/*
 * The perf reader's side of aux.h. It indexes the buffers of a hardware trace, opens the decoder
 * for their type, and steps that decoder so that its records fall in time order among the reader's
 * own. Before each of those, the reader calls st_aux_host_catch_up() until it returns END.
 */
#pragma once

#include "read/perf/world.h"

/*
 * Indexes the buffers that follow the AUXTRACE_INFO record `info`, and opens their decoder. It
 * returns NULL with no error when the type has none. `input` is left where it was.
 */
StAuxHost *st_aux_host_new(const StPerfRecord *info, StInput *input, StPerfHeader *header,
			   StPerfWorld *world, const StParams *params, StNotes *notes,
			   GError **error);
void st_aux_host_free(StAuxHost *host);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(StAuxHost, st_aux_host_free)

StTimeUnit st_aux_host_time_unit(const StAuxHost *host);
/*
 * Does one step of the decoding that must come before a record of `time_ns`, in which thread
 * `exiting_tid` (or ST_ID_NONE) exits. END means that there is none. INT64_MAX finishes all.
 */
StReadStatus st_aux_host_catch_up(StAuxHost *host, int64_t time_ns, int64_t exiting_tid,
				  GError **error);
/* Whether a stream of this thread has more to decode. */
bool st_aux_host_is_tracing(const StAuxHost *host, int64_t tid);
/* Once all streams have ended: puts what the hardware trace lacks, besides its gaps. */
void st_aux_host_put_lacks(StAuxHost *host);
