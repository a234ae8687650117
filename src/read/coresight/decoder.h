/*
 * Decodes one buffer of CoreSight trace into branch records. A buffer may hold the trace of several
 * units, which is merged by time.
 *
 * Bytes go to OpenCSD (opencsd.h). What it decodes (elements.h) drives one flow for each unit
 * (flow.h), which finds the branches. Those wait for a timestamp (steps.h), and are then put from
 * here. The caller feeds bytes in pieces, and ends each piece.
 */
#pragma once

#include "read/coresight/opencsd.h"

typedef struct StCoresight StCoresight;

/* `host` outlives the result. */
StCoresight *st_coresight_new(StUnitHost *host, StFraming framing, const StUnit *units,
			      size_t n_units, GError **error);
void st_coresight_free(StCoresight *decoder);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(StCoresight, st_coresight_free)

/*
 * Where the decoder stands, in the host's nanoseconds or else in ticks: at the record that it
 * would put next, or at its latest timestamp.
 */
int64_t st_coresight_time(const StCoresight *decoder);

/*
 * Puts some records whose time is at most `until`, or else decodes a little of `bytes`, which it
 * consumes. Returns false when it needs more bytes, or an end, to go on.
 */
bool st_coresight_step(StCoresight *decoder, StBytes *bytes, int64_t until, StCollector *collector);

/* Dates the next piece by the first timestamp in `bytes`, its start, if they have one. */
void st_coresight_look_ahead(StCoresight *decoder, StBytes bytes);
/* Says that trace was lost before the next piece. `reason` must be a constant. */
void st_coresight_doubt(StCoresight *decoder, const char *reason);
/* Ends a piece, after which trace was lost unless `loss` is NULL. Step on for its records. */
void st_coresight_end(StCoresight *decoder, const char *loss);
