/* source.stacktrace.spe: raw buffers of the Statistical Profiling Extension. */
#include "read/counter.h"
#include "read/images.h"
#include "read/spe/packets.h"

#define CHUNK_BYTES 16384

static const StParamSpec own_params[] = {
	{"contexts", ST_PARAM_CHOICE, "threads", .choices = "threads|processes",
	 .help = "What the ids in context packets name: threads under Linux, processes under "
		 "hwt(8)."},
	ST_COUNTER_PARAM,
	{0},
};

typedef struct {
	StReader reader;
	StInput *input;
	StImages *images;
	StNotes *notes;
	StSpeParser parser;
	bool contexts_are_processes;
	uint64_t hertz;
	uint64_t ticks;
	int64_t shift_ns, now_ns;
} Reader;

static void reader_free(Reader *reader)
{
	g_clear_pointer(&reader->input, st_input_free);
	g_clear_pointer(&reader->images, st_images_free);
	g_free(reader);
}
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Reader, reader_free)

/* There is no magic number, but little else is sound records from its first byte to its last. */
static double recognize(const char *path G_GNUC_UNUSED, const char *head, size_t head_bytes)
{
	StSpeParser parser = {0};
	StBytes bytes = st_bytes(head, head ? head_bytes : 0);
	while (st_spe_parse(&parser, &bytes)) {
		if (!parser.has_operation || parser.damaged_records)
			return 0;
	}
	return parser.records && !parser.damaged_records && !parser.is_damaged ? 0.6 : 0;
}

static StReader *open_reader(const char *path, const StParams *params, StNotes *notes,
			     GError **error)
{
	g_autoptr(Reader) reader = g_new0(Reader, 1);
	reader->notes = notes;
	reader->contexts_are_processes = st_params_is(params, "contexts", "processes");
	reader->hertz = st_params_int(params, "timestamp-frequency");
	reader->reader.time_unit = reader->hertz ? ST_TIME_NS : ST_TIME_RECORDS;
	if (!(reader->input = st_input_open(path, error)) ||
	    !(reader->images = st_images_new(params, error)))
		return NULL;
	return &((Reader *)g_steal_pointer(&reader))->reader;
}

static int64_t find_time(Reader *reader, const StSpeRecord *sampled)
{
	const char *name = st_input_name(reader->input);
	if (!reader->hertz)
		return reader->now_ns = (int64_t)reader->parser.records - 1;
	if (!sampled->ticks) {
		if (reader->parser.records == 1)
			st_notes_add(reader->notes,
				     "%s has records without timestamps: leave out "
				     "`timestamp-frequency` to count records",
				     name);
		return reader->now_ns;
	}

	int64_t time_ns = st_counter_ns(sampled->ticks, reader->hertz);
	if (sampled->ticks < reader->ticks) {
		if (!reader->shift_ns)
			st_notes_add(
				reader->notes,
				"%s: time goes back, as where the buffer of another CPU begins; "
				"the buffers are shown one after the other",
				name);
		reader->shift_ns = reader->now_ns - time_ns;
	}
	reader->ticks = sampled->ticks;
	return reader->now_ns = MIN(time_ns + reader->shift_ns, ST_TIME_LIMIT_NS);
}

static StReadStatus finish(Reader *reader, size_t rest, StCollector *collector, GError **error)
{
	const char *name = st_input_name(reader->input);
	if (!st_input_check(reader->input, error))
		return ST_READ_ERROR;
	st_spe_end(&reader->parser, rest);
	if (!reader->parser.records) {
		st_fail(error, ST_ERROR_FORMAT,
			"%s holds no whole SPE record; for a perf.data, use source.stacktrace.perf",
			name);
		return ST_READ_ERROR;
	}
	st_spe_put_damage(reader->parser.damaged_records, name, collector, reader->now_ns);
	return ST_READ_END;
}

static StReadStatus read_more(StReader *base, StBatch *batch, GError **error)
{
	Reader *reader = (Reader *)base;
	StBytes bytes = st_input_peek(reader->input, CHUNK_BYTES);
	size_t size = bytes.left;
	for (const StSpeRecord *sampled; (sampled = st_spe_parse(&reader->parser, &bytes));) {
		StRecord like = {ST_RECORD(ST_RECORD_SAMPLE, find_time(reader, sampled), ST_ID_NONE,
					   sampled->context > 0 ? sampled->context : ST_ID_ANY,
					   ST_ID_NONE),
				 .period_ns = !reader->hertz};
		if (reader->contexts_are_processes && sampled->context > 0) {
			like.pid = sampled->context;
			like.tid = ST_ID_ANY;
		}
		if (reader->parser.records == 1)
			st_images_put_maps(reader->images, &batch->collector, like.time_ns);
		st_spe_put(sampled, &like, st_images_borrow_space(reader->images),
			   &batch->collector);
	}
	st_input_skip(reader->input, size - bytes.left);
	return size == CHUNK_BYTES ? ST_READ_MORE
				   : finish(reader, bytes.left, &batch->collector, error);
}

static void free_reader(StReader *reader)
{
	reader_free((Reader *)reader);
}

const StReaderClass st_spe_reader = {
	.name = "spe",
	.description = "Read raw buffers of Arm's Statistical Profiling Extension",
	.help = "Each record becomes a sample of one frame, and a taken branch also an "
		"arm_spe:branch mark with its target. `images` gives the names. Time is the count "
		"of records unless `timestamp-frequency` is given.",
	.params = {own_params, st_images_params, st_search_params},
	.recognize = recognize,
	.open = open_reader,
	.read = read_more,
	.free = free_reader,
};
