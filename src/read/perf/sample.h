/*
 * Reads the stack of a PERF_RECORD_SAMPLE, in whichever form it was recorded: a call chain that the
 * kernel walked, registers and a copy of the stack to unwind, or the processor's last branches
 * (LBR).
 */
#pragma once

#include "read/perf/header.h"
#include "read/samples/chain.h"
#include "read/samples/machine.h"

/* Fills `chain`. `origin->rest` starts after the period and the counters. */
void st_perf_sample_read_stack(const StPerfHeader *header, const StPerfRecord *record,
			       const StPerfOrigin *origin, StChain *chain, StMachine *machine);
