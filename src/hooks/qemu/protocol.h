/* What QEMU's plugin and `record --emulate` tell each other, besides the plugin's arguments. */
#pragma once

#include <stdint.h>

/* Without a `directory`, the plugin checks all else, prints this line and ends QEMU. */
#define ST_EMULATION_READY "bt2-stacktrace: ready"
/* The start of the line on standard error that says why it cannot work. */
#define ST_EMULATION_REFUSAL "bt2-stacktrace: "

/* A hidden file beside the trace. Every emulated process maps it, so it survives a crash. */
#define ST_EMULATION_TALLY_FILE ".tally"
#define ST_EMULATION_TALLY_ROWS 4096

typedef struct {
	_Alignas(64) uint64_t events;
	uint64_t returns, unmatched_returns; /* Those that ran, whether or not they were kept. */
} StEmulationCounts;

/* Each new thread takes the next row, round and round. */
typedef struct {
	_Atomic uint32_t threads, untraced_programs;
	StEmulationCounts rows[ST_EMULATION_TALLY_ROWS];
} StEmulationTally;
