/*
 * Writes one gzipped profile.proto. Strings, mappings, functions and locations are given their ids
 * as they are first needed, so the same calls in the same order give the same bytes.
 */
#pragma once

#include "base/output.h"
#include "write/names.h"
#include "write/pprof/places.h"

#define ST_PPROF_MAX_VALUES 4
#define ST_PPROF_NO_LOCATION 0

typedef struct StPprof StPprof;

StPprof *st_pprof_new(StOutput *output, StNamer *names);
/* Ends the message too. */
void st_pprof_free(StPprof *pprof);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(StPprof, st_pprof_free)

/* Each sample has one value for each type, in this order. */
void st_pprof_add_type(StPprof *pprof, const char *type, const char *unit);
/* The type that pprof shows first. */
void st_pprof_set_default(StPprof *pprof, const char *type, const char *unit);
/* `start_ns` counts from 1970; 0 is unknown. */
void st_pprof_set_times(StPprof *pprof, int64_t start_ns, int64_t duration_ns);
void st_pprof_add_comment(StPprof *pprof, const char *text);

/* The id of `place`, inlined into the location `host` unless that is ST_PPROF_NO_LOCATION. */
uint32_t st_pprof_locate(StPprof *pprof, uint32_t host, const StPprofPlace *place);

typedef struct {
	const uint32_t *locations; /* Outermost first. */
	size_t n_locations;
	int64_t values[ST_PPROF_MAX_VALUES];
	const StTrack *track; /* Or NULL. */
	bool has_untimed;
} StPprofSample;

void st_pprof_add_sample(StPprof *pprof, const StPprofSample *sample);
