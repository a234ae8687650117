/*
 * Turns the kernel's records other than samples into ours: mappings, threads, forks, exits and
 * losses. It also keeps which process each thread belongs to and which thread runs on each CPU, for
 * the decoders of hardware traces. Records must come in time order.
 */
#pragma once

#include "read/perf/header.h"
#include "read/samples/machine.h"

typedef struct {
	const StPerfHeader *header;
	StMachine *machine;
	GHashTable *pids;    /* By tid. */
	GHashTable *running; /* Of StAuxThread, by CPU. */
	/* Private. */
	bool kernel_runs_here;
	char *vdso_build_id;
	uint64_t lost;
} StPerfWorld;

void st_perf_world_init(StPerfWorld *world, const StPerfHeader *header, StMachine *machine);
void st_perf_world_clear(StPerfWorld *world);

/* Puts what the record says, if anything, through the machine at `time_ns`. */
void st_perf_world_put(StPerfWorld *world, const StPerfRecord *record, const StPerfOrigin *origin,
		       int64_t time_ns);
