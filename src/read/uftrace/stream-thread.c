/* TID.dat: a thread's entries, exits, events and losses. */
#include <inttypes.h>

#include "base/uftrace-format.h"
#include "read/uftrace/stream.h"

#define RECORD_BYTES ST_UFTRACE_RECORD_BYTES
#define ALIGNMENT 8
/* The recorder's limit; a longer payload is read again with more. */
#define USUAL_PAYLOAD_BYTES 1024
/* After bytes that cannot be decoded, only a record this soon is believed. */
#define LONGEST_SILENCE_NS (INT64_C(3600) * 1000000000)
#define UPPER_HALF (UINT64_C(1) << 47)

typedef struct {
	uint64_t time_ns, word;
} Raw;

static inline Raw read_raw(StBytes *bytes)
{
	uint64_t time_ns = st_bytes_u64(bytes);
	return (Raw){time_ns, st_bytes_u64(bytes)};
}

static inline bool is_record(Raw raw)
{
	return (raw.word & ST_UFTRACE_MAGIC_MASK) == ST_UFTRACE_MAGIC &&
	       raw.time_ns <= ST_TIME_LIMIT_NS;
}

static inline unsigned type_of(Raw raw)
{
	return raw.word & ST_UFTRACE_TYPE_MASK;
}

static void skip_to_record(StUftraceStream *stream)
{
	for (;; st_uftrace_cursor_skip(&stream->cursor, ALIGNMENT)) {
		StBytes bytes = st_uftrace_cursor_peek(&stream->cursor, RECORD_BYTES);
		if (bytes.left < RECORD_BYTES) {
			st_uftrace_cursor_skip(&stream->cursor, bytes.left);
			return;
		}
		Raw raw = read_raw(&bytes);
		if (is_record(raw) &&
		    (!stream->time_ns || raw.time_ns - stream->time_ns < LONGEST_SILENCE_NS))
			return;
	}
}

/* `is_short`: a record needs more than the file has left. */
static void skip_damage(StUftraceStream *stream, StUftraceRecording *recording, bool is_short)
{
	skip_to_record(stream);
	bool is_cut = is_short && !st_uftrace_cursor_peek(&stream->cursor, 1).left;
	st_notes_add(recording->notes,
		     is_cut ? ST_UFTRACE_CUT_NOTE : "%s is damaged: what is no record was skipped",
		     stream->cursor.path);
	st_uftrace_task_lose(stream->task, is_cut ? "the file is cut short" : "the file is damaged",
			     0);
}

static bool next(StUftraceStream *stream, StUftraceRecording *recording)
{
	for (;;) {
		StBytes bytes = st_uftrace_cursor_peek(&stream->cursor, RECORD_BYTES);
		size_t left = bytes.left;
		Raw raw = read_raw(&bytes);
		if (G_UNLIKELY(!is_record(raw))) {
			if (!left)
				return false;
			skip_damage(stream, recording, left < RECORD_BYTES);
		} else if (G_UNLIKELY(type_of(raw) == ST_UFTRACE_LOST)) {
			st_uftrace_task_lose(stream->task, "uftrace lost records",
					     raw.word >> ST_UFTRACE_ADDRESS_SHIFT);
			st_uftrace_cursor_skip(&stream->cursor, RECORD_BYTES);
		} else {
			/* Estimated returns can be out of order. */
			stream->time_ns = MAX(stream->time_ns, (int64_t)raw.time_ns);
			return true;
		}
	}
}

/* `specs` is NULL for an event. */
static void read_payload(StUftraceStream *stream, StUftraceRecording *recording,
			 const GArray *specs, uint64_t id, StRecord *record)
{
	StUftraceSpace *space = stream->task->process->space;
	for (size_t wanted = USUAL_PAYLOAD_BYTES;; wanted *= 4) {
		StBytes payload = st_uftrace_cursor_peek(&stream->cursor, wanted);
		size_t available = payload.left;
		if (specs)
			st_uftrace_values_read_call(&recording->values, specs, space, &payload,
						    record);
		else
			st_uftrace_values_read_event(&recording->values, id,
						     recording->info.word_bytes, space, &payload,
						     record);
		st_bytes_take(&payload, -(available - payload.left) % ALIGNMENT);
		if (payload.overrun && available >= wanted)
			continue;
		if (payload.overrun) {
			record->n_args = 0;
			stream->has_overrun = true;
		} else {
			st_uftrace_cursor_skip(&stream->cursor, available - payload.left);
		}
		return;
	}
}

static void read_arguments(StUftraceStream *stream, StUftraceRecording *recording,
			   StUftraceSymbol *symbol, StRecord *record)
{
	const GArray *specs = symbol ? st_uftrace_specs_find(recording->specs, symbol,
							     record->kind == ST_RECORD_EXIT)
				     : NULL;
	if (specs && specs->len) {
		read_payload(stream, recording, specs, 0, record);
		return;
	}
	st_notes_add(recording->notes,
		     "%s: the values recorded for %s were skipped: the directory does not declare "
		     "them; is a .sym or .dbg file missing?",
		     recording->info.directory, symbol ? symbol->name : "unnamed functions");
	skip_to_record(stream);
}

/* The word in one of our own sink's events, such as "exit:cut"; otherwise ST_SEEN. */
static StHow noted_how(const char *name, const char *prefix)
{
	for (StHow how = ST_SEEN + 1; g_str_has_prefix(name, prefix) && how < ST_HOWS; how++)
		if (g_str_equal(name + strlen(prefix), st_how_names[how]))
			return how;
	return ST_SEEN;
}

/* Takes what our own sink noted of this entry or exit. Returns false if it stands for a gap. */
static bool take_notes(StUftraceStream *stream, StUftraceRecording *recording, StRecord *record,
		       StCollector *collector)
{
	if (record->kind == ST_RECORD_EXIT) {
		if (stream->next_end)
			record->how = stream->next_end;
		else if (stream->is_sampled)
			record->how = ST_SAMPLED;
		stream->next_end = ST_SEEN;
		return true;
	}

	StBytes bytes = st_uftrace_cursor_peek(&stream->cursor, 2 * RECORD_BYTES);
	Raw next = read_raw(&bytes);
	const char *name = is_record(next) && type_of(next) == ST_UFTRACE_EVENT &&
					   !(next.word & ST_UFTRACE_HAS_PAYLOAD)
				   ? g_hash_table_lookup(recording->event_names,
							 GSIZE_TO_POINTER(next.word >>
									  ST_UFTRACE_ADDRESS_SHIFT))
				   : NULL;
	if (!g_strcmp0(name, ST_UFTRACE_GAP_EVENT) &&
	    type_of(read_raw(&bytes)) == ST_UFTRACE_EXIT && !bytes.overrun) {
		st_uftrace_cursor_skip(&stream->cursor, 2 * RECORD_BYTES);
		st_uftrace_task_lose(stream->task, "the trace that was converted had a gap", 0);
		st_uftrace_task_resume(stream->task, stream->time_ns, collector);
		return false;
	}

	StHow how = name ? noted_how(name, ST_UFTRACE_ENTRY_PROVIDER ":") : ST_SEEN;
	st_uftrace_cursor_skip(&stream->cursor, how ? RECORD_BYTES : 0);
	if (!stream->task->frames->len)
		stream->is_sampled = how == ST_SAMPLED;
	record->how = stream->is_sampled ? ST_SAMPLED : how;
	return true;
}

static void put_event(StUftraceStream *stream, StUftraceRecording *recording, Raw raw,
		      StCollector *collector)
{
	uint64_t id = raw.word >> ST_UFTRACE_ADDRESS_SHIFT;
	StRecord record = {ST_UFTRACE_RECORD(ST_RECORD_MARK, stream->time_ns, stream->task)};
	if (raw.word & ST_UFTRACE_HAS_PAYLOAD)
		read_payload(stream, recording, NULL, id, &record);
	if (id == ST_UFTRACE_SCHED_IN || id == ST_UFTRACE_SCHED_OUT || id == ST_UFTRACE_PREEMPTED ||
	    id == ST_UFTRACE_TASK_EXIT) {
		stream->task->is_read = !st_uftrace_cursor_peek(&stream->cursor, 1).left;
		st_uftrace_task_schedule(stream->task, id, stream->time_ns, collector);
		return;
	}

	char unlisted[32];
	const StUftraceCounters *counters = st_uftrace_counters(id);
	if (counters)
		record.name = counters->name;
	else if (id == ST_UFTRACE_WATCH_VARIABLE)
		record.name = "watch:var";
	else if (id == ST_UFTRACE_CALL_SITE)
		record.name = "callsite";
	else
		record.name = g_hash_table_lookup(recording->event_names, GSIZE_TO_POINTER(id));
	if (!record.name) {
		g_snprintf(unlisted, sizeof(unlisted), "user_event:%" PRIu64, id);
		record.name = unlisted;
	}
	stream->next_end = noted_how(record.name, ST_UFTRACE_EXIT_PROVIDER ":");
	if (stream->next_end)
		return;
	st_uftrace_task_resume(stream->task, stream->time_ns, collector);
	st_record_put(collector, &record);
}

/* Whether the exit that was just consumed is the first of those that empty the stack at once. */
static bool drops_stack(StUftraceStream *stream, Raw first)
{
	size_t others = stream->task->frames->len - 1;
	StBytes bytes = st_uftrace_cursor_peek(&stream->cursor, others * RECORD_BYTES);
	for (size_t i = 0; i < others; i++) {
		Raw raw = read_raw(&bytes);
		if (raw.time_ns != first.time_ns || type_of(raw) != ST_UFTRACE_EXIT)
			return false;
	}
	return true;
}

/*
 * QEMU follows the frame pointer. When that jumps, or the privilege level changes, it ends every
 * call and begins those that it then finds on the stack, all at one time: nothing returned or was
 * called there. Its records are balanced, but some versions get the depth of an exit wrong.
 */
static void interpret_qemu(StUftraceStream *stream, Raw raw, StUftraceFrame *frame,
			   StRecord *record)
{
	StUftraceTask *task = stream->task;
	frame->depth = (int32_t)task->frames->len;
	if (record->kind == ST_RECORD_ENTRY) {
		if (!frame->depth)
			task->rebuilt_ns = record->time_ns;
		task->dropped_ns = -1;
		record->how = task->rebuilt_ns == record->time_ns ? ST_INFERRED : ST_SEEN;
	} else if (frame->depth--) {
		if (task->dropped_ns != record->time_ns && drops_stack(stream, raw))
			task->dropped_ns = record->time_ns;
		task->rebuilt_ns = -1;
		record->how = task->dropped_ns == record->time_ns ? ST_CUT : ST_SEEN;
	}
	frame->depth &= ST_UFTRACE_DEPTHS - 1;
}

static void put_call(StUftraceStream *stream, StUftraceRecording *recording, Raw raw,
		     StCollector *collector)
{
	StUftraceTask *task = stream->task;
	bool is_exit = type_of(raw) == ST_UFTRACE_EXIT;
	/* Firmware can begin at 0, which to the engine is no address. */
	StUftraceFrame frame = {
		.address = MAX(raw.word >> ST_UFTRACE_ADDRESS_SHIFT, 1),
		.depth = (int32_t)((raw.word >> ST_UFTRACE_DEPTH_SHIFT) % ST_UFTRACE_DEPTHS),
	};
	StRecord *record = &recording->call;
	record->kind = is_exit ? ST_RECORD_EXIT : ST_RECORD_ENTRY;
	record->time_ns = stream->time_ns;
	record->pid = task->process->pid;
	record->tid = task->tid;
	record->cpu = task->cpu;
	record->location.address = frame.address;
	record->how = is_exit && recording->info.estimated_returns ? ST_INFERRED : ST_SEEN;
	record->n_args = 0;

	st_uftrace_task_resume(task, stream->time_ns, collector);
	const StUftraceFrame *top = st_uftrace_task_top(task);
	frame.symbol = top && top->address == frame.address
			       ? top->symbol
			       : st_uftrace_space_declare(task->process->space, record, collector);
	/* A record has 48 bits; a `symbol-map` has all of a kernel's address. */
	if (G_UNLIKELY(task->is_kernel) && !frame.symbol && frame.address & UPPER_HALF)
		record->location.address = frame.address |= -UPPER_HALF;

	if (raw.word & ST_UFTRACE_HAS_PAYLOAD)
		read_arguments(stream, recording, frame.symbol, record);
	if (recording->is_qemu)
		interpret_qemu(stream, raw, &frame, record);
	else if (G_UNLIKELY(recording->has_notes) &&
		 !take_notes(stream, recording, record, collector))
		return;
	st_uftrace_task_put(task, &frame, record, collector);
}

static void put(StUftraceStream *stream, StUftraceRecording *recording, StCollector *collector)
{
	StBytes bytes = st_uftrace_cursor_peek(&stream->cursor, RECORD_BYTES);
	Raw raw = read_raw(&bytes);
	st_uftrace_cursor_skip(&stream->cursor, RECORD_BYTES);
	recording->last_task = stream->task;
	if (G_UNLIKELY(type_of(raw) == ST_UFTRACE_EVENT))
		put_event(stream, recording, raw, collector);
	else
		put_call(stream, recording, raw, collector);
	if (G_UNLIKELY(stream->has_overrun)) {
		stream->has_overrun = false;
		skip_damage(stream, recording, true);
	}
}

const StUftraceStreamClass st_uftrace_thread_stream = {next, put};
