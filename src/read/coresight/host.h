/*
 * What the CoreSight decoder needs from the reader that hosts it, whether that reads a snapshot, a
 * raw dump or a perf.data: which thread a unit is running, that thread's code, and how timestamps
 * become time.
 */
#pragma once

#include "read/coresight/unit.h"
#include "read/images.h"
#include "read/missing-code.h"

typedef struct {
	int64_t pid, tid;
	StSpace *space;
} StUnitThread;

/* Shared by all decoders of a recording. */
typedef struct {
	StImages *images; /* The code of all threads; or NULL, and then each one's space has it. */
	StMissingCode *missing;
	int64_t now; /* The time of the latest record. */
	uint64_t instructions, timestamps;
	bool lacks_start; /* An ETMv4's or ETE's trace begins between two of its A-sync packets. */
} StUnitRecording;

typedef struct StUnitHost StUnitHost;
struct StUnitHost {
	StUnitRecording *recording;
	/* `context` is the thread id that the trace gives, or ST_ID_NONE. */
	StUnitThread (*find_thread)(StUnitHost *host, const StUnit *unit, int64_t context);
	/* If NULL, timestamps only order the units, and time is the count of instructions. */
	int64_t (*to_ns)(StUnitHost *host, uint64_t ticks);
};
