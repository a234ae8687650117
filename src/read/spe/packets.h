/*
 * Parses the records of Arm's Statistical Profiling Extension, and turns them into samples. Each
 * record describes one sampled instruction. The parser keeps its place between calls, so the bytes
 * may come in chunks of any size.
 */
#pragma once

#include "read/reader.h"

typedef struct {
	uint64_t pc;
	uint64_t target; /* Of a branch that was taken; otherwise 0. */
	uint64_t ticks;	 /* 0 without a timestamp. */
	int64_t context; /* The thread under Linux, the process under hwt(8); or ST_ID_NONE. */
} StSpeRecord;

/* Starts as zeros. */
typedef struct {
	StSpeRecord record;
	bool has_pc, has_operation, is_not_taken;
	bool is_begun, is_damaged;
	uint64_t records, damaged_records;
} StSpeParser;

/*
 * Takes packets from `bytes` up to the end of the next sound record, and returns it; or NULL, and
 * then leaves at most a part of a packet. The record lasts until the next call.
 */
const StSpeRecord *st_spe_parse(StSpeParser *parser, StBytes *bytes);
/* The bytes end here, with `rest` of them not taken. A record that is not whole is damaged. */
void st_spe_end(StSpeParser *parser, size_t rest);

/* Puts the sample, and a mark for a taken branch. `like` gives their time, track and period. */
void st_spe_put(const StSpeRecord *sampled, const StRecord *like, StSpace *space,
		StCollector *collector);
/* Says that the input `name` is incomplete, unless no record was damaged. */
void st_spe_put_damage(uint64_t damaged_records, const char *name, StCollector *collector,
		       int64_t time_ns);
