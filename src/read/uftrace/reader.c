/* source.stacktrace.uftrace: merges the streams of a directory by time. */
#include <stdio.h>
#include <sys/wait.h>

#include "base/heap.h"
#include "base/text.h"
#include "base/uftrace-format.h"
#include "read/reader.h"
#include "read/uftrace/stream.h"

#define RECORDS_PER_READ 256
/* For the buffers of all streams together, unless there are thousands. */
#define BUFFER_BYTES (8 << 20)
#define LEAST_READ_BYTES (2 << 10)
#define MOST_READ_BYTES (128 << 10)

typedef struct {
	StReader reader;
	StUftraceRecording recording;
	GPtrArray *streams;
	StHeap unread; /* The streams that have a next record. */
	int64_t next_change_ns, last_ns;
} Reader;

static void stream_free(StUftraceStream *stream)
{
	st_uftrace_cursor_clear(&stream->cursor);
	g_free(stream);
}

static bool comes_before(const StUftraceStream *a, const StUftraceStream *b)
{
	return a->time_ns != b->time_ns ? a->time_ns < b->time_ns : a->order < b->order;
}

static void add_stream(Reader *reader, const char *name)
{
	StUftraceRecording *recording = &reader->recording;
	g_autofree char *path = g_build_filename(recording->info.directory, name, NULL);
	if (!g_str_has_suffix(name, ".dat") || !g_file_test(path, G_FILE_TEST_IS_REGULAR))
		return;

	/* At one time a thread's own records come first, whatever order the directory has. */
	StUftraceStream stream = {.cursor.big_endian = recording->info.big_endian};
	unsigned number;
	int end = 0;
	if (g_ascii_isdigit(*name) && sscanf(name, "%9u.dat%n", &number, &end) && end &&
	    !name[end]) {
		stream.class = &st_uftrace_thread_stream;
		stream.task = st_uftrace_history_add_task(recording->history, number);
		stream.task->has_file = true;
		stream.order = number;
	} else if (sscanf(name, "perf-cpu%9u.dat", &number) == 1) {
		stream.class = &st_uftrace_perf_stream;
		stream.order = (size_t)INT32_MAX + number;
	} else if (g_str_equal(name, "extern.dat")) {
		stream.class = &st_uftrace_extern_stream;
		stream.order = SIZE_MAX;
	} else {
		return;
	}
	stream.cursor.path = g_steal_pointer(&path);
	g_ptr_array_add(reader->streams, g_memdup2(&stream, sizeof(stream)));
}

/* Returns false if reading it failed. */
static bool end_stream(StUftraceStream *stream, GError **error)
{
	if (stream->task)
		stream->task->is_read = true;
	GError *failure = g_steal_pointer(&stream->cursor.error);
	st_uftrace_cursor_clear(&stream->cursor);
	if (failure)
		g_propagate_error(error, failure);
	return !failure;
}

/* The kernel follows every thread from its start, so where it recorded switches, all are known. */
static void find_switches(const GPtrArray *streams)
{
	StUftraceStream **all = (StUftraceStream **)streams->pdata;
	bool has_switches = false;
	for (size_t i = 0; i < streams->len && !has_switches; i++)
		has_switches = all[i]->class == &st_uftrace_perf_stream &&
			       st_uftrace_perf_has_switches(all[i]);
	for (size_t i = 0; i < streams->len && has_switches; i++)
		if (all[i]->task)
			all[i]->task->states_from_ns = 0;
}

static bool open_streams(Reader *reader, GError **error)
{
	StUftraceRecording *recording = &reader->recording;
	GPtrArray *streams = reader->streams;
	g_autoptr(GDir) directory = g_dir_open(recording->info.directory, 0, error);
	if (!directory)
		return false;
	for (const char *name; (name = g_dir_read_name(directory));)
		add_stream(reader, name);

	size_t read_bytes =
		CLAMP(BUFFER_BYTES / MAX(streams->len, 1), LEAST_READ_BYTES, MOST_READ_BYTES);
	for (size_t i = 0; i < streams->len; i++)
		((StUftraceStream *)streams->pdata[i])->cursor.read_bytes = read_bytes;
	find_switches(streams);

	const StUftraceStream *first = NULL;
	for (size_t i = 0; i < streams->len; i++) {
		StUftraceStream *stream = streams->pdata[i];
		if (!stream->class->next(stream, recording)) {
			if (!end_stream(stream, error))
				return false;
			continue;
		}
		st_heap_add(&reader->unread, stream->time_ns, stream->order, stream);
		if (stream->task) {
			StUftraceProcess *process = stream->task->process;
			stream->task->has_records = true;
			process->first_ns = MIN(process->first_ns, stream->time_ns);
			if (!first || comes_before(stream, first))
				first = stream;
		}
	}
	if (!first)
		return st_fail(error, ST_ERROR_FORMAT,
			       "%s holds no calls: no TID.dat file has a record; was the program "
			       "built with -pg or -finstrument-functions?",
			       recording->info.directory);

	recording->last_task = first->task;
	st_uftrace_history_settle(recording->history);
	return true;
}

/* EVENT: NUMBER PROVIDER:NAME */
static void load_event_names(StUftraceRecording *recording)
{
	static const char *const notes[] = {ST_UFTRACE_ENTRY_PROVIDER ":*",
					    ST_UFTRACE_EXIT_PROVIDER ":*", ST_UFTRACE_GAP_EVENT,
					    NULL};
	g_autoptr(StInput) input = st_uftrace_info_open(&recording->info, "events.txt", NULL);
	for (const char *line; input && (line = st_input_line(input));) {
		unsigned id;
		int name = 0;
		if (sscanf(line, "EVENT: %9u %n", &id, &name) != 1 || !name)
			continue;
		g_hash_table_insert(recording->event_names, GUINT_TO_POINTER(id),
				    g_strdup(line + name));
		recording->has_notes |= st_text_matches(notes, line + name);
	}
}

static void reader_free(StReader *base)
{
	Reader *reader = (Reader *)base;
	StUftraceRecording *recording = &reader->recording;
	g_ptr_array_unref(reader->streams);
	st_heap_clear(&reader->unread);
	g_clear_pointer(&recording->history, st_uftrace_history_free);
	g_clear_pointer(&recording->specs, st_uftrace_specs_free);
	g_hash_table_unref(recording->event_names);
	st_uftrace_values_clear(&recording->values);
	st_uftrace_info_clear(&recording->info);
	g_free(reader);
}

static bool load(Reader *reader, const char *path, GError **error)
{
	StUftraceRecording *recording = &reader->recording;
	if (!st_uftrace_info_load(&recording->info, path, error))
		return false;
	recording->history = st_uftrace_history_load(&recording->info, error);
	if (!recording->history)
		return false;

	recording->is_qemu = st_uftrace_history_is_qemu(recording->history);
	recording->specs = st_uftrace_specs_new(&recording->info);
	load_event_names(recording);
	if (recording->info.has_kernel_files)
		st_notes_add(
			recording->notes,
			"%s: the kernel's functions and events (kernel-cpuN.dat) are left out; "
			"only user space is read",
			path);
	return open_streams(reader, error);
}

static StReader *reader_open(const char *path, const StParams *params G_GNUC_UNUSED, StNotes *notes,
			     GError **error)
{
	Reader *reader = g_new0(Reader, 1);
	reader->streams = g_ptr_array_new_with_free_func((GDestroyNotify)stream_free);
	reader->recording.notes = notes;
	reader->recording.event_names = g_hash_table_new_full(NULL, NULL, NULL, g_free);
	st_uftrace_values_init(&reader->recording.values);
	if (load(reader, path, error))
		return &reader->reader;
	reader_free(&reader->reader);
	return NULL;
}

/* uftrace keeps the status that wait() gave it. Its own codes, such as for `finish`, are larger. */
static void check_exit_status(const Reader *reader, StCollector *collector)
{
	int64_t status = g_ascii_strtoll(
		st_uftrace_info_value(&reader->recording.info, "exit_status"), NULL, 10);
	if (status > 0 && status <= UINT8_MAX && WIFSIGNALED((int)status))
		st_record_incomplete(
			collector, reader->last_ns,
			"the program was ended by signal %d, so its last calls may be missing",
			WTERMSIG((int)status));
}

static StReadStatus reader_read(StReader *base, StBatch *batch, GError **error)
{
	Reader *reader = (Reader *)base;
	StUftraceRecording *recording = &reader->recording;
	for (size_t i = 0; i < RECORDS_PER_READ && reader->unread.count; i++) {
		StUftraceStream *stream = st_heap_first(&reader->unread);
		if (G_UNLIKELY(stream->time_ns >= reader->next_change_ns))
			reader->next_change_ns = st_uftrace_history_advance(
				recording->history, stream->time_ns, &batch->collector);
		stream->class->put(stream, recording, &batch->collector);
		if (G_LIKELY(stream->class->next(stream, recording))) {
			st_heap_move_first(&reader->unread, stream->time_ns);
			continue;
		}
		if (stream->task && stream->task->loss)
			st_uftrace_task_resume(stream->task, stream->time_ns, &batch->collector);
		reader->last_ns = stream->time_ns;
		st_heap_remove_first(&reader->unread);
		if (!end_stream(stream, error))
			return ST_READ_ERROR;
	}
	if (reader->unread.count)
		return ST_READ_MORE;
	check_exit_status(reader, &batch->collector);
	st_uftrace_history_summarize(recording->history, recording->info.directory,
				     recording->notes);
	return ST_READ_END;
}

static double recognize(const char *path, const char *head, size_t head_bytes G_GNUC_UNUSED)
{
	return !head && st_uftrace_info_is_in(path) ? 1 : 0;
}

const StReaderClass st_uftrace_reader = {
	.name = "uftrace",
	.description = "Read a directory from `uftrace record` or from QEMU's uftrace plugin",
	.help = "Gives the calls of each thread with their arguments and return values, events, "
		"times off the CPU and losses. Names and source lines come from the directory's "
		".sym and .dbg files, or else from the binaries. In QEMU's directories, each "
		"virtual CPU and privilege level is a track.",
	.recognize = recognize,
	.open = reader_open,
	.read = reader_read,
	.free = reader_free,
};
