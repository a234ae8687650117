/* source.stacktrace.coresight: snapshot directories and raw dumps. */
#include "base/text.h"
#include "read/coresight/decoder.h"
#include "read/coresight/snapshot.h"
#include "read/counter.h"

#define CHUNK_BYTES 65536
#define DSTREAM_BLOCK_BYTES 512
#define DSTREAM_FOOTER_BYTES 8

static const StParamSpec own_params[] = {
	{"tracks", ST_PARAM_CHOICE, "context", .choices = "context|cpu|thread",
	 .help = "context: a thread for each context id, and the CPU where there is none. cpu: "
		 "always the CPU. thread: each trace id is a thread, as hwt(8) has it without -s."},
	ST_COUNTER_PARAM,
	{"protocol", ST_PARAM_CHOICE, "etm4", .choices = "etm4|ete|etm3|ptm",
	 .help = "Of a raw dump."},
	{"framing", ST_PARAM_CHOICE, "auto", .choices = "auto|memory|port|dstream|none",
	 .help = "Of a raw dump. memory: frames from an ETB, ETF or ETR. port: from a TPIU. none: "
		 "one unit's own bytes. auto: none if it starts with an A-sync packet, else "
		 "memory."},
	{"profile", ST_PARAM_CHOICE, "A", .choices = "A|R|M",
	 .help = "Of the cores behind a raw dump."},
	{"registers", ST_PARAM_STRINGS,
	 .help = "Of the trace units behind a raw dump, such as \"TRCIDR2=0x20001088\". The others "
		 "are those of a Cortex-A53 under hwt(8)."},
	{0},
};

typedef struct {
	StInput *input;
	StFraming framing;
	StCoresight *decoder;
	StBytes bytes;	    /* What is left of the chunk... */
	size_t chunk_bytes; /* ...of this size, which `input` still holds. */
	bool is_exhausted;
	int64_t time;
} Buffer;

typedef struct {
	StReader reader;
	StUnitHost host;
	StUnitRecording recording;
	char *name;
	StNotes *notes;
	uint64_t hertz;
	bool uses_contexts, ids_are_threads;
	bool has_begun;
	GPtrArray *buffers; /* Those that have more to give. */
} Reader;

static Reader *reader_of(StUnitHost *host)
{
	return (Reader *)((char *)host - offsetof(Reader, host));
}

static StUnitThread find_thread(StUnitHost *host, const StUnit *unit, int64_t context)
{
	Reader *reader = reader_of(host);
	int64_t tid = ST_ID_NONE;
	if (reader->ids_are_threads)
		tid = st_unit_id(unit);
	else if (reader->uses_contexts && context > 0)
		tid = context;
	return (StUnitThread){ST_ID_NONE, tid, st_images_borrow_space(reader->recording.images)};
}

static int64_t to_ns(StUnitHost *host, uint64_t ticks)
{
	return st_counter_ns(ticks, reader_of(host)->hertz);
}

static void buffer_free(Buffer *buffer)
{
	g_clear_pointer(&buffer->decoder, st_coresight_free);
	g_clear_pointer(&buffer->input, st_input_free);
	g_free(buffer);
}

static void reader_free(Reader *reader)
{
	g_ptr_array_unref(reader->buffers);
	g_clear_pointer(&reader->recording.images, st_images_free);
	st_missing_code_free(reader->recording.missing);
	g_free(reader->name);
	g_free(reader);
}
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Reader, reader_free)

/* An ETMv4 or ETE stream begins with an A-sync packet and then a Trace Info packet. */
static bool starts_stream(const void *bytes, size_t size)
{
	static const uint8_t start[] = {[11] = 0x80, 0x01};
	return size >= sizeof(start) && !memcmp(bytes, start, sizeof(start));
}

static double recognize(const char *path, const char *head, size_t head_bytes)
{
	if (!head)
		return st_snapshot_is_at(path) ? 0.9 : 0;
	if (!strcmp(st_text_basename(path), ST_SNAPSHOT_INDEX))
		return strstr(head, "[device_list]") ? 0.9 : 0;
	/* A frame's first byte gives the trace id. */
	bool is_framed = head_bytes && head[0] & 1 && starts_stream(head + 1, head_bytes - 1);
	return is_framed || starts_stream(head, head_bytes) ? 0.6 : 0;
}

/* Takes `input`. */
static bool add_buffer(Reader *reader, StInput *input, StFraming framing, GArray *units,
		       GError **error)
{
	Buffer *buffer = g_new0(Buffer, 1);
	g_ptr_array_add(reader->buffers, buffer);
	buffer->input = input;
	buffer->framing = framing;
	buffer->decoder =
		st_coresight_new(&reader->host, framing, (StUnit *)units->data, units->len, error);
	if (!buffer->decoder)
		g_prefix_error(error, "%s: ", st_input_name(input));
	return buffer->decoder;
}

static bool open_snapshot(Reader *reader, const char *directory, GError **error)
{
	g_autoptr(GArray) files = st_trace_files_new();
	if (!st_snapshot_read(directory, files, reader->recording.images, reader->notes, error))
		return false;
	for (size_t i = 0; i < files->len; i++) {
		const StTraceFile *file = &g_array_index(files, StTraceFile, i);
		StInput *input = st_input_open(file->path, error);
		if (!input || !add_buffer(reader, input, file->framing, file->units, error))
			return false;
	}
	return true;
}

static bool describe_unit(const StParams *params, StUnit *unit, GError **error)
{
	static const StUnitProtocol protocols[] = {ST_UNIT_ETM4, ST_UNIT_ETE, ST_UNIT_ETM3,
						   ST_UNIT_PTM};
	*unit = st_unit_usual(protocols[st_params_choice(params, "protocol")]);
	unit->profile = *st_params_string(params, "profile");
	for (const char *const *text = st_params_strings(params, "registers"); *text; text++) {
		g_auto(GStrv) parts = g_strsplit(*text, "=", 2);
		char *end = NULL;
		const char *digits = parts[0] && parts[1] ? g_strstrip(parts[1]) : "";
		uint64_t value = g_ascii_strtoull(digits, &end, 0);
		if (!*digits || *end || !st_unit_set_register(unit, g_strstrip(parts[0]), value))
			return st_fail(
				error, ST_ERROR_PARAMETER,
				"parameter `registers`: `%s` is not NAME=NUMBER; the names are "
				"TRCCONFIGR, TRCTRACEIDR, TRCIDR0 to 2 and 8 to 13, "
				"TRCDEVARCH, ETMCR, ETMTRACEIDR, ETMIDR and ETMCCER",
				*text);
	}
	return true;
}

static StFraming choose_framing(const StParams *params, StInput *input)
{
	StBytes head = st_input_peek(input, 16);
	if (st_params_is(params, "framing", "auto"))
		return starts_stream(head.at, head.left) ? ST_FRAMING_NONE : ST_FRAMING_MEMORY;
	static const StFraming after_auto[] = {ST_FRAMING_MEMORY, ST_FRAMING_PORT,
					       ST_FRAMING_DSTREAM, ST_FRAMING_NONE};
	return after_auto[st_params_choice(params, "framing") - 1];
}

static bool open_dump(Reader *reader, const char *path, const StParams *params, GError **error)
{
	StUnit unit;
	g_autoptr(StInput) input = st_input_open(path, error);
	if (!input || !describe_unit(params, &unit, error))
		return false;
	if (st_images_is_empty(reader->recording.images))
		return st_fail(error, ST_ERROR_PARAMETER,
			       "%s: a raw CoreSight dump cannot be decoded without the code that "
			       "ran; give it as images=[{path=\"PROGRAM\",address=0x...}]",
			       st_input_name(input));

	StFraming framing = choose_framing(params, input);
	unsigned only_id = MAX(st_unit_id(&unit), framing == ST_FRAMING_NONE);
	g_autoptr(GArray) units = g_array_new(FALSE, FALSE, sizeof(StUnit));
	for (unsigned id = MAX(only_id, 1); id <= (only_id ? only_id : ST_UNIT_LAST_ID); id++) {
		st_unit_set_id(&unit, id);
		unit.cpu = reader->ids_are_threads ? ST_ID_NONE : (int64_t)id - 1;
		g_array_append_val(units, unit);
	}
	return add_buffer(reader, g_steal_pointer(&input), framing, units, error);
}

static StReader *open_reader(const char *path, const StParams *params, StNotes *notes,
			     GError **error)
{
	g_autoptr(Reader) reader = g_new0(Reader, 1);
	reader->name = g_strdup(path);
	reader->notes = notes;
	reader->hertz = st_params_int(params, "timestamp-frequency");
	reader->uses_contexts = st_params_is(params, "tracks", "context");
	reader->ids_are_threads = st_params_is(params, "tracks", "thread");
	reader->buffers = g_ptr_array_new_with_free_func((GDestroyNotify)buffer_free);
	reader->reader.time_unit = reader->hertz ? ST_TIME_NS : ST_TIME_INSTRUCTIONS;
	reader->host = (StUnitHost){&reader->recording, find_thread, reader->hertz ? to_ns : NULL};
	reader->recording.missing = st_missing_code_new();
	if (!(reader->recording.images = st_images_new(params, error)))
		return NULL;

	bool is_directory = g_file_test(path, G_FILE_TEST_IS_DIR);
	g_autofree char *directory = is_directory ? g_strdup(path) : g_path_get_dirname(path);
	bool opened = is_directory || g_str_equal(st_text_basename(path), ST_SNAPSHOT_INDEX)
			      ? open_snapshot(reader, directory, error)
			      : open_dump(reader, path, params, error);
	return opened ? &((Reader *)g_steal_pointer(&reader))->reader : NULL;
}

/* Returns false at the end of the file. */
static bool refill(Reader *reader, Buffer *buffer, StCollector *collector)
{
	bool has_footers = buffer->framing == ST_FRAMING_DSTREAM;
	size_t rest = has_footers ? 0 : buffer->bytes.left;
	st_input_skip(buffer->input, buffer->chunk_bytes - rest);
	buffer->bytes =
		st_input_peek(buffer->input, has_footers ? DSTREAM_BLOCK_BYTES : CHUNK_BYTES);
	buffer->chunk_bytes = buffer->bytes.left;
	if (has_footers)
		buffer->bytes.left =
			MIN(buffer->bytes.left, DSTREAM_BLOCK_BYTES - DSTREAM_FOOTER_BYTES);
	if (rest && buffer->chunk_bytes == rest)
		st_record_incomplete(collector, reader->recording.now,
				     "%s is cut short: it ends %zu bytes into a frame",
				     st_input_name(buffer->input), rest);
	return buffer->chunk_bytes > rest;
}

static void add_last_notes(Reader *reader)
{
	const StUnitRecording *recording = &reader->recording;
	st_missing_code_report(recording->missing, reader->notes, "add its file to `images`");
	if (!recording->instructions)
		st_notes_add(reader->notes,
			     "%s: no instruction could be decoded; check `images`, and for a raw "
			     "dump `protocol`, `framing` and `registers`",
			     reader->name);
	else if (recording->timestamps && !reader->hertz)
		st_notes_add(reader->notes,
			     "%s has timestamps: give `timestamp-frequency` to see real time",
			     reader->name);
	else if (!recording->timestamps && reader->hertz)
		st_notes_add(reader->notes,
			     "%s has no timestamps, so its durations mean nothing: leave out "
			     "`timestamp-frequency` to count instructions",
			     reader->name);
}

/* The buffer that is furthest behind, and the time of the next one. */
static Buffer *find_earliest(Reader *reader, int64_t *until)
{
	Buffer *earliest = NULL;
	*until = INT64_MAX;
	for (size_t i = 0; i < reader->buffers->len; i++) {
		Buffer *buffer = reader->buffers->pdata[i];
		if (earliest)
			*until = MIN(*until, MAX(buffer->time, earliest->time));
		if (!earliest || buffer->time < earliest->time)
			earliest = buffer;
	}
	return earliest;
}

static StReadStatus read_more(StReader *base, StBatch *batch, GError **error)
{
	Reader *reader = (Reader *)base;
	if (!reader->has_begun)
		st_images_put_maps(reader->recording.images, &batch->collector, 0);
	reader->has_begun = true;

	int64_t until;
	Buffer *buffer = find_earliest(reader, &until);
	if (!buffer) {
		if (reader->recording.lacks_start)
			st_record_incomplete(
				&batch->collector, reader->recording.now,
				"the start of %s is missing: a ring buffer overwrote it",
				reader->name);
		add_last_notes(reader);
		return ST_READ_END;
	}
	if (st_coresight_step(buffer->decoder, &buffer->bytes, until, &batch->collector)) {
		buffer->time = st_coresight_time(buffer->decoder);
	} else if (buffer->is_exhausted) {
		g_ptr_array_remove(reader->buffers, buffer);
	} else if (!refill(reader, buffer, &batch->collector)) {
		if (!st_input_check(buffer->input, error))
			return ST_READ_ERROR;
		st_coresight_end(buffer->decoder, NULL);
		buffer->is_exhausted = true;
	}
	return ST_READ_MORE;
}

static void free_reader(StReader *reader)
{
	reader_free((Reader *)reader);
}

const StReaderClass st_coresight_reader = {
	.name = "coresight",
	.description = "Read Arm CoreSight instruction trace: ETMv3, PTM, ETMv4 and ETE",
	.help = "An input is a snapshot directory, as OpenCSD and Arm's debuggers have them, or a "
		"raw dump such as `hwt -r -w` writes. A dump needs `images`. Time is the count of "
		"instructions unless `timestamp-frequency` is given.",
	.params = {own_params, st_images_params, st_search_params},
	.recognize = recognize,
	.open = open_reader,
	.read = read_more,
	.free = free_reader,
};
