/*
 * Passes what OpenCSD decodes of one trace unit on to that unit's flow. It also watches the raw
 * packets before OpenCSD decodes them, to catch those that OpenCSD would crash on (backlog.h) or
 * misread (implied.h). Include this only with ST_WITH_OPENCSD.
 */
#pragma once

#include <opencsd/c_api/opencsd_c_api.h>

#include "read/coresight/backlog.h"
#include "read/coresight/flow.h"
#include "read/coresight/implied.h"

#define ST_LOSS_DAMAGE "damaged trace"

void st_elements_take(StFlow *flow, StImplied *implied, const ocsd_generic_trace_elem *element);

typedef struct {
	StImplied implied;
	StBacklog backlog;
	enum { ST_WATCH_NO_SYNC, ST_WATCH_NO_INFO, ST_WATCH_DECODING } state;
	bool transactions_are_p0;
	bool has_synchronised;
	StUnitRecording *recording;
} StPacketWatch;

/* A packet monitor for ETMv4 and ETE. `context` is an StPacketWatch. */
void st_elements_watch(const void *context, ocsd_datapath_op_t operation, ocsd_trc_index_t index,
		       const void *packet, uint32_t size, const uint8_t *bytes);
