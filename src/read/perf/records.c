#include "read/perf/records.h"

#if ST_WITH_ZSTD
#include <zstd.h>
#endif

#define HEADER_BYTES 8
#define MAX_RECORD_BYTES (1 << 16)
#define UNPACKED_BYTES (4 * MAX_RECORD_BYTES)
/* Far above every type so far, and below what text or noise gives. */
#define MAX_TYPE 1023

static const char cut[] = "is cut short", damaged[] = "is damaged";

struct StPerfRecords {
	StInput *input;
	uint64_t end;
	uint64_t trailing_bytes; /* Of the last record, beyond its size. */
	const char *damage;
	bool is_mapped;
	/* All compressed records form one stream, in which a record can span two of them. */
	void *stream;
	uint8_t *packed_buffer, *unpacked_buffer;
	StBytes packed, unpacked;
	bool may_have_more; /* The stream filled the buffer. */
};

bool st_perf_record_take(StBytes *bytes, StPerfRecord *record)
{
	StBytes header = *bytes;
	record->type = st_bytes_u32(&header);
	record->misc = st_bytes_u16(&header);
	size_t size = st_bytes_u16(&header);
	if (header.overrun || size < HEADER_BYTES || size > bytes->left)
		return false;
	record->lasts = false;
	record->whole = st_bytes_slice(bytes, size);
	record->body = st_bytes_slice(&header, size - HEADER_BYTES);
	return true;
}

StPerfRecords *st_perf_records_new(StInput *input, uint64_t end)
{
	StPerfRecords *records = g_new0(StPerfRecords, 1);
	records->input = input;
	records->end = end;
	records->is_mapped = st_input_map(input);
	return records;
}

void st_perf_records_free(StPerfRecords *records)
{
#if ST_WITH_ZSTD
	ZSTD_freeDStream(records->stream);
#endif
	g_free(records->packed_buffer);
	g_free(records->unpacked_buffer);
	g_free(records);
}

static bool stop(StPerfRecords *records, const char *damage)
{
	records->damage = damage;
	return false;
}

#if ST_WITH_ZSTD
static bool unpack(StPerfRecords *records, GError **error G_GNUC_UNUSED)
{
	if (!records->stream) {
		records->stream = ZSTD_createDStream();
		records->unpacked_buffer = g_malloc(UNPACKED_BYTES);
	}
	/* This much would hold a whole record, which the caller would have taken. */
	if (records->unpacked.left >= MAX_RECORD_BYTES)
		return stop(records, damaged);
	if (records->unpacked.left)
		memmove(records->unpacked_buffer, records->unpacked.at, records->unpacked.left);

	ZSTD_inBuffer in = {records->packed.at, records->packed.left, 0};
	ZSTD_outBuffer out = {records->unpacked_buffer, UNPACKED_BYTES, records->unpacked.left};
	if (ZSTD_isError(ZSTD_decompressStream(records->stream, &out, &in)))
		return stop(records, damaged);
	st_bytes_take(&records->packed, in.pos);
	records->unpacked = st_bytes(out.dst, out.pos);
	records->may_have_more = out.pos == out.size;
	return true;
}
#else
static bool unpack(StPerfRecords *records, GError **error)
{
	return st_fail(
		error, ST_ERROR_UNSUPPORTED,
		"%s is compressed, and this build has no zstd; install libzstd-dev and build "
		"with -DST_WITH_ZSTD=ON",
		st_input_name(records->input));
}
#endif

static bool read_outer(StPerfRecords *records, StPerfRecord *record)
{
	StInput *input = records->input;
	if (!st_input_skip(input, records->trailing_bytes))
		return stop(records, cut);
	records->trailing_bytes = 0;

	bool is_at_end = st_input_offset(input) >= records->end;
	StBytes header = st_input_peek(input, is_at_end ? 0 : HEADER_BYTES);
	if (!header.left) {
		bool is_whole =
			(is_at_end || records->end == UINT64_MAX) && !records->unpacked.left;
		return stop(records, is_whole ? NULL : cut);
	}
	uint32_t type = st_bytes_u32(&header);
	size_t size = st_bytes_u32(&header) >> 16;
	if (header.overrun)
		return stop(records, cut);
	if (!type || type > MAX_TYPE || size < HEADER_BYTES)
		return stop(records, damaged);

	StBytes bytes = st_input_peek(input, size);
	if (!st_perf_record_take(&bytes, record))
		return stop(records, cut);
	record->lasts = records->is_mapped;
	/* Samples with raw stacks are too far apart for the processor's own prefetching. */
	StBytes ahead = st_input_peek(input, records->is_mapped ? 2 * size : 0);
	__builtin_prefetch(ahead.at + ahead.left);
	st_input_skip(input, size);
	StBytes body = record->body;
	if (type == ST_PERF_AUXTRACE || type == ST_PERF_TRACING_DATA)
		records->trailing_bytes = st_bytes_uint(&body, type == ST_PERF_AUXTRACE ? 8 : 4);
	return true;
}

static void hold_packed(StPerfRecords *records, const StPerfRecord *record)
{
	StBytes data = record->body;
	if (record->type == ST_PERF_COMPRESSED2) {
		uint64_t size = st_bytes_u64(&data);
		data.left = MIN(data.left, size);
	}
	if (!data.at || !data.left)
		return;
	if (!records->packed_buffer)
		records->packed_buffer = g_malloc(MAX_RECORD_BYTES);
	records->packed = st_bytes(memcpy(records->packed_buffer, data.at, data.left), data.left);
}

bool st_perf_records_next(StPerfRecords *records, StPerfRecord *record, GError **error)
{
	for (;;) {
		if (records->unpacked.left && st_perf_record_take(&records->unpacked, record))
			return record->type != ST_PERF_AUXTRACE || stop(records, damaged);
		if (records->packed.left || records->may_have_more) {
			if (!unpack(records, error))
				return false;
		} else if (!read_outer(records, record)) {
			st_input_check(records->input, error);
			return false;
		} else if (record->type == ST_PERF_COMPRESSED ||
			   record->type == ST_PERF_COMPRESSED2) {
			hold_packed(records, record);
		} else {
			return true;
		}
	}
}

bool st_perf_records_are_pending(const StPerfRecords *records)
{
	return records->unpacked.left || records->packed.left || records->may_have_more;
}

const char *st_perf_records_damage(const StPerfRecords *records)
{
	return records->damage;
}
