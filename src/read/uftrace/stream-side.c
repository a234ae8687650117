/* perf-cpuN.dat, the kernel's records of the traced threads; and extern.dat, the user's messages.
 */
#include <linux/perf_event.h>

#include "base/text.h"
#include "base/uftrace-format.h"
#include "read/uftrace/stream.h"

/* Every record ends with a pid, a tid and a time. */
#define SAMPLE_ID_BYTES 16
#define MAX_MESSAGE_BYTES 4096

typedef struct {
	uint32_t type, tid;
	uint16_t misc, size;
	uint64_t time_ns;
	StBytes body;
} PerfRecord;

static bool peek_perf(StUftraceStream *stream, PerfRecord *record)
{
	StBytes bytes = st_uftrace_cursor_peek(&stream->cursor, sizeof(struct perf_event_header));
	record->type = st_bytes_u32(&bytes);
	record->misc = st_bytes_u16(&bytes);
	record->size = st_bytes_u16(&bytes);
	if (record->size < sizeof(struct perf_event_header) + SAMPLE_ID_BYTES)
		return false;

	bytes = st_uftrace_cursor_peek(&stream->cursor, record->size);
	st_bytes_take(&bytes, sizeof(struct perf_event_header));
	record->body = st_bytes_slice(&bytes, record->size - sizeof(struct perf_event_header) -
						      SAMPLE_ID_BYTES);
	st_bytes_u32(&bytes);
	record->tid = st_bytes_u32(&bytes);
	record->time_ns = st_bytes_u64(&bytes);
	return !bytes.overrun && record->time_ns <= ST_TIME_LIMIT_NS;
}

bool st_uftrace_perf_has_switches(const StUftraceStream *stream)
{
	StUftraceStream copy = {.cursor = {g_strdup(stream->cursor.path), stream->cursor.big_endian,
					   stream->cursor.read_bytes}};
	PerfRecord record;
	bool is_found = false;
	for (; !is_found && peek_perf(&copy, &record);
	     st_uftrace_cursor_skip(&copy.cursor, record.size))
		is_found = record.type == PERF_RECORD_SWITCH;
	st_uftrace_cursor_clear(&copy.cursor);
	return is_found;
}

/* A loss, or damage that ends the file, is put where it began: at the time of the record before. */
static bool next_perf(StUftraceStream *stream, StUftraceRecording *recording G_GNUC_UNUSED)
{
	PerfRecord record;
	if (!peek_perf(stream, &record))
		return !stream->has_overrun && st_uftrace_cursor_peek(&stream->cursor, 1).left;
	if (record.type != PERF_RECORD_LOST)
		stream->time_ns = MAX(stream->time_ns, (int64_t)record.time_ns);
	return true;
}

static uint64_t event_of_switch(uint16_t misc)
{
	if (!(misc & PERF_RECORD_MISC_SWITCH_OUT))
		return ST_UFTRACE_SCHED_IN;
	return misc & PERF_RECORD_MISC_SWITCH_OUT_PREEMPT ? ST_UFTRACE_PREEMPTED
							  : ST_UFTRACE_SCHED_OUT;
}

static void rename_task(StUftraceTask *task, const char *name, int64_t time_ns,
			StCollector *collector)
{
	StRecord record = {ST_UFTRACE_RECORD(ST_RECORD_THREAD_NAME, time_ns, task), .name = name};
	st_record_put(collector, &record);
	task->is_named = true;
	if (task->frames->len)
		st_record_put(collector,
			      &(StRecord){ST_UFTRACE_RECORD(ST_RECORD_MARK, time_ns, task),
					  .name = ST_UFTRACE_TASK_NAME_NAME,
					  .args = &(StArg){"comm", ST_ARG_TEXT, .text = name},
					  .n_args = 1});
}

static void put_perf(StUftraceStream *stream, StUftraceRecording *recording, StCollector *collector)
{
	PerfRecord record;
	bool is_whole = peek_perf(stream, &record);
	if (!is_whole || record.type == PERF_RECORD_LOST)
		st_uftrace_history_lose_switches(recording->history, stream->time_ns,
						 is_whole ? (int64_t)record.time_ns : INT64_MAX,
						 collector);
	if (!is_whole) {
		stream->has_overrun = true;
		st_record_incomplete(
			collector, stream->time_ns,
			"%s is cut short or damaged: its later times off the CPU are missing",
			st_text_basename(stream->cursor.path));
		return;
	}
	st_uftrace_cursor_skip(&stream->cursor, record.size);
	/* One thread can name another. */
	if (record.type == PERF_RECORD_COMM) {
		st_bytes_u32(&record.body);
		record.tid = st_bytes_u32(&record.body);
	}
	StUftraceTask *task = st_uftrace_history_find_task(recording->history, record.tid);
	if (!task)
		return;

	if (record.type == PERF_RECORD_SWITCH) {
		st_uftrace_task_schedule(task, event_of_switch(record.misc), stream->time_ns,
					 collector);
	} else if (record.type == PERF_RECORD_EXIT) {
		st_uftrace_task_schedule(task, ST_UFTRACE_TASK_EXIT, stream->time_ns, collector);
	} else if (record.type == PERF_RECORD_COMM && !(record.misc & PERF_RECORD_MISC_COMM_EXEC)) {
		rename_task(task, st_bytes_string(&record.body), stream->time_ns, collector);
	}
}

const StUftraceStreamClass st_uftrace_perf_stream = {next_perf, put_perf};

/* Copies the next line, and returns how many bytes it takes in the file. */
static size_t peek_line(StUftraceStream *stream, char line[static MAX_MESSAGE_BYTES + 1])
{
	StBytes bytes = st_uftrace_cursor_peek(&stream->cursor, MAX_MESSAGE_BYTES);
	size_t length = MIN(bytes.left, MAX_MESSAGE_BYTES);
	const uint8_t *newline = memchr(bytes.at, '\n', length);
	length = newline ? (size_t)(newline - bytes.at) + 1 : length;
	*st_put_bytes(line, bytes.at, length) = '\0';
	g_strstrip(line);
	return length;
}

/* SECONDS.NANOSECONDS MESSAGE */
static bool next_message(StUftraceStream *stream, StUftraceRecording *recording G_GNUC_UNUSED)
{
	char line[MAX_MESSAGE_BYTES + 1];
	for (size_t size; (size = peek_line(stream, line));) {
		int64_t time_ns;
		if (st_text_parse_decimal(line, 1000000000, &time_ns)) {
			stream->time_ns = CLAMP(time_ns, stream->time_ns, ST_TIME_LIMIT_NS);
			return true;
		}
		st_uftrace_cursor_skip(&stream->cursor, size);
	}
	return false;
}

/* As in uftrace, a message goes with the thread that was active last. */
static void put_message(StUftraceStream *stream, StUftraceRecording *recording,
			StCollector *collector)
{
	char line[MAX_MESSAGE_BYTES + 1];
	st_uftrace_cursor_skip(&stream->cursor, peek_line(stream, line));
	StArg message = {"msg", ST_ARG_TEXT, .text = g_strchug(line + strspn(line, "0123456789."))};
	st_record_put(collector,
		      &(StRecord){ST_UFTRACE_RECORD(ST_RECORD_MARK, stream->time_ns,
						    recording->last_task),
				  .name = ST_UFTRACE_MESSAGE_NAME, .args = &message, .n_args = 1});
}

const StUftraceStreamClass st_uftrace_extern_stream = {next_message, put_message};
