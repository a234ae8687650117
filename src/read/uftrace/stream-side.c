/* What others say of the traced threads: the kernel, in perf's records, and the user, in text. */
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

static bool next_perf(StUftraceStream *stream, StUftraceRecording *recording)
{
	PerfRecord record;
	if (!peek_perf(stream, &record)) {
		size_t left = st_uftrace_cursor_peek(&stream->cursor, 1).left;
		if (left)
			st_notes_add(
				recording->notes,
				left < MAX(record.size, sizeof(struct perf_event_header))
					? ST_UFTRACE_CUT_NOTE
					: "%s is damaged: its later times off the CPU are left out",
				stream->cursor.path);
		return false;
	}
	stream->time_ns = MAX(stream->time_ns, (int64_t)record.time_ns);
	return true;
}

static void rename_task(StUftraceTask *task, const char *name, int64_t time_ns,
			StRecorder *recorder)
{
	StRecord record = {ST_UFTRACE_RECORD(ST_RECORD_THREAD_NAME, time_ns, task), .name = name};
	st_record_put(recorder, &record);
	task->is_named = true;
	if (task->frames->len)
		st_record_put(recorder,
			      &(StRecord){ST_UFTRACE_RECORD(ST_RECORD_MARK, time_ns, task),
					  .name = ST_UFTRACE_TASK_NAME_NAME,
					  .args = &(StArg){"comm", ST_ARG_TEXT, .text = name},
					  .n_args = 1});
}

static void put_perf(StUftraceStream *stream, StUftraceRecording *recording, StRecorder *recorder)
{
	PerfRecord record;
	if (!peek_perf(stream, &record))
		return;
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
		uint64_t id = !(record.misc & PERF_RECORD_MISC_SWITCH_OUT) ? ST_UFTRACE_SCHED_IN
			      : record.misc & PERF_RECORD_MISC_SWITCH_OUT_PREEMPT
				      ? ST_UFTRACE_PREEMPTED
				      : ST_UFTRACE_SCHED_OUT;
		st_uftrace_task_schedule(task, id, stream->time_ns, recorder);
	} else if (record.type == PERF_RECORD_EXIT) {
		st_uftrace_task_schedule(task, ST_UFTRACE_TASK_EXIT, stream->time_ns, recorder);
	} else if (record.type == PERF_RECORD_COMM && !(record.misc & PERF_RECORD_MISC_COMM_EXEC)) {
		rename_task(task, st_bytes_string(&record.body), stream->time_ns, recorder);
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
			StRecorder *recorder)
{
	char line[MAX_MESSAGE_BYTES + 1];
	st_uftrace_cursor_skip(&stream->cursor, peek_line(stream, line));
	StArg message = {"msg", ST_ARG_TEXT, .text = g_strchug(line + strspn(line, "0123456789."))};
	st_record_put(recorder,
		      &(StRecord){ST_UFTRACE_RECORD(ST_RECORD_MARK, stream->time_ns,
						    recording->last_task),
				  .name = ST_UFTRACE_MESSAGE_NAME, .args = &message, .n_args = 1});
}

const StUftraceStreamClass st_uftrace_extern_stream = {next_message, put_message};
