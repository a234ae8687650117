/* Perfetto's packets: sequences, interning and delta times. Which track and order is not its job.
 */
#pragma once

#include "base/output.h"
#include "model/event.h"
#include "write/names.h"

typedef struct StPackets StPackets;

/* `shift_ns` is added to every time. */
StPackets *st_packets_new(StOutput *output, int64_t shift_ns, StNamer *names);
void st_packets_free(StPackets *packets);

/* A track must be described before its events; describing it again renames it. A uuid is not 0. */
void st_packets_describe_process(StPackets *packets, uint64_t uuid, const StProcess *process);
void st_packets_describe_thread(StPackets *packets, uint64_t uuid, const StTrack *track);
/* With a `parent_uuid` of 0, it belongs to the trace as a whole. */
void st_packets_describe_track(StPackets *packets, uint64_t uuid, uint64_t parent_uuid,
			       const char *name);

/* Any event but a sample. Tracks numbered from 1 take the least room. `event->track` is unused. */
void st_packets_put(StPackets *packets, uint64_t uuid, const StEvent *event);

/* An instant at which the arrow `id` from a waker starts, or at which its head lies. */
void st_packets_put_arrow_end(StPackets *packets, uint64_t uuid, int64_t time_ns, uint64_t id,
			      bool is_head);

/* How many times were negative even when shifted, and were written as 0. */
uint64_t st_packets_count_clamped(const StPackets *packets);
