/*
 * Splits perf.data into its records, in the order of the file, and unpacks compressed ones. It does
 * not look inside a record. At a cut or at damage it ends as it does at the end of the file;
 * st_perf_records_damage() then tells which it was.
 */
#pragma once

#include "base/input.h"

/* Types that perf adds to the kernel's, and the kernel's that older headers lack. */
enum {
	ST_PERF_AUX_OUTPUT_HW_ID = 21,
	ST_PERF_ATTR = 64,
	ST_PERF_TRACING_DATA = 66,
	ST_PERF_BUILD_ID = 67,
	ST_PERF_FINISHED_ROUND = 68,
	ST_PERF_AUXTRACE_INFO = 70,
	ST_PERF_AUXTRACE = 71,
	ST_PERF_EVENT_UPDATE = 78,
	ST_PERF_TIME_CONV = 79,
	ST_PERF_FEATURE = 80,
	ST_PERF_COMPRESSED = 81,
	ST_PERF_COMPRESSED2 = 83,
};

typedef struct {
	uint32_t type;
	uint16_t misc;
	StBytes whole, body;
	bool lasts; /* As long as the input, rather than until the next record. */
} StPerfRecord;

/* Takes one record from `bytes`. Returns false if it is not all there. */
bool st_perf_record_take(StBytes *bytes, StPerfRecord *record);

typedef struct StPerfRecords StPerfRecords;

/* From the input's position up to the offset `end`; UINT64_MAX is wherever the input ends. */
StPerfRecords *st_perf_records_new(StInput *input, uint64_t end);
void st_perf_records_free(StPerfRecords *records);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(StPerfRecords, st_perf_records_free)

/*
 * Returns false at the end, with `error` set if the input could not be read. The record lasts
 * until the next call; the data that follows an AUXTRACE record is then at the input's position.
 */
bool st_perf_records_next(StPerfRecords *records, StPerfRecord *record, GError **error);
/* Whether the next record may be there without reading any input. */
bool st_perf_records_are_pending(const StPerfRecords *records);
/* After the end: "is cut short" or "is damaged"; NULL if it was whole. */
const char *st_perf_records_damage(const StPerfRecords *records);
