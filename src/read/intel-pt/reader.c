/* A bare Intel PT stream, as hwt(8), a debugger or a probe saves it. */
#include "base/text.h"
#include "read/intel-pt/decoder.h"

static const StParamSpec machine_params[] = {
	{"cpu-model", ST_PARAM_STRING,
	 .help = "The traced processor, as \"FAMILY/MODEL/STEPPING\", for its errata."},
	{"tsc-frequency", ST_PARAM_COUNT,
	 .help = "Of the time-stamp counter, in Hz. Without it, time is the count of "
		 "instructions."},
	{"mtc-period", ST_PARAM_COUNT,
	 .help = "For MTC packets: the recording's MTCFreq, 0 to 15."},
	{"tsc-ctc-ratio", ST_PARAM_STRING,
	 .help = "For MTC packets: \"EBX/EAX\" of CPUID leaf 0x15."},
	{"nominal-ratio", ST_PARAM_COUNT,
	 .help = "For CYC packets: the processor's highest ratio without turbo."},
	{0},
};

typedef struct {
	StPtStream stream;
	StInput *input;
	uint64_t tsc_hz;
} Stream;

typedef struct {
	StReader reader;
	Stream raw;
	StNotes *notes;
	StPtRecording *recording;
	StPtDecoder *decoder;
	bool has_begun;
} Reader;

/* A ring buffer that has wrapped begins in the middle of a packet, some way before a PSB. */
static double recognize(const char *path G_GNUC_UNUSED, const char *head, size_t head_bytes)
{
	enum { MAX_LEAD_BYTES = 16 << 10, MAX_STATUS_BYTES = 128 };
	static const char psb[] = "\2\202\2\202\2\202\2\202\2\202\2\202\2\202\2\202";
	static const char psb_end[] = "\2\43";
	const char *at =
		head ? memmem(head, MIN(head_bytes, MAX_LEAD_BYTES), psb, strlen(psb)) : NULL;
	if (!at || g_str_has_prefix(head, ELFMAG) || g_str_has_prefix(head, "PERFILE2"))
		return 0;
	size_t left = MIN(head_bytes - (at - head), MAX_STATUS_BYTES);
	if (!memmem(at, left, psb_end, strlen(psb_end)))
		return 0;
	return at == head ? 0.5 : 0.25;
}

static size_t read_bytes(StPtStream *stream, void *bytes, size_t size)
{
	StInput *input = ((Stream *)stream)->input;
	StBytes next = st_input_peek(input, size);
	if (next.left)
		memcpy(bytes, next.at, next.left);
	st_input_skip(input, next.left);
	return next.left;
}

static const char *next_run(StPtStream *stream G_GNUC_UNUSED)
{
	return NULL;
}

static int64_t time_of(StPtStream *stream, uint64_t tsc)
{
	unsigned __int128 time_ns =
		(unsigned __int128)tsc * ST_SECOND_NS / ((Stream *)stream)->tsc_hz;
	return (int64_t)MIN(time_ns, ST_TIME_LIMIT_NS);
}

/* Numbers up to `max`, with slashes between. */
static bool parse_numbers(const char *text, size_t least, size_t most, uint64_t max,
			  guint64 *numbers)
{
	g_auto(GStrv) words = g_strsplit(text, "/", -1);
	size_t count = g_strv_length(words);
	for (size_t i = 0; i < count && count <= most; i++) {
		bool is_hex = g_str_has_prefix(words[i], "0x");
		if (!g_ascii_string_to_unsigned(words[i] + (is_hex ? 2 : 0), is_hex ? 16 : 10, 0,
						max, &numbers[i], NULL))
			return false;
	}
	return count >= least && count <= most;
}

static bool parse_machine(const StParams *params, StPtMachine *machine, GError **error)
{
	guint64 cpu[3] = {0}, ratio[2] = {0};
	const char *text = st_params_string(params, "cpu-model");
	if (text && !parse_numbers(text, 2, 3, UINT8_MAX, cpu))
		return st_fail(error, ST_ERROR_PARAMETER,
			       "parameter `cpu-model`: expected \"FAMILY/MODEL/STEPPING\", such as "
			       "\"6/85/4\", not \"%s\"",
			       text);
	text = st_params_string(params, "tsc-ctc-ratio");
	if (text && !parse_numbers(text, 2, 2, UINT32_MAX, ratio))
		return st_fail(
			error, ST_ERROR_PARAMETER,
			"parameter `tsc-ctc-ratio`: expected \"EBX/EAX\", such as \"176/2\", "
			"not \"%s\"",
			text);
	int64_t period = st_params_int(params, "mtc-period");
	int64_t nominal = st_params_int(params, "nominal-ratio");
	if (period > 15)
		return st_fail(error, ST_ERROR_PARAMETER,
			       "parameter `mtc-period`: expected 0 to 15");
	if (nominal > UINT8_MAX)
		return st_fail(error, ST_ERROR_PARAMETER,
			       "parameter `nominal-ratio`: expected 0 to 255");
	*machine = (StPtMachine){cpu[0], cpu[1], cpu[2], period, nominal, ratio[0], ratio[1]};
	return true;
}

static void free_reader(StReader *base)
{
	Reader *reader = (Reader *)base;
	g_clear_pointer(&reader->decoder, st_pt_decoder_free);
	g_clear_pointer(&reader->recording, st_pt_recording_free);
	g_clear_pointer(&reader->raw.stream.images, st_images_free);
	g_clear_pointer(&reader->raw.input, st_input_free);
	g_free(reader);
}

static bool set_up(Reader *reader, const char *path, const StParams *params, GError **error)
{
	StPtMachine machine;
	StPtStream *stream = &reader->raw.stream;
	if (!parse_machine(params, &machine, error))
		return false;
	reader->recording = st_pt_recording_new(&machine, error);
	reader->raw.input = reader->recording ? st_input_open(path, error) : NULL;
	stream->images = reader->raw.input ? st_images_new(params, error) : NULL;
	if (!stream->images)
		return false;
	if (st_images_is_empty(stream->images))
		return st_fail(error, ST_ERROR_PARAMETER,
			       "%s: Intel PT cannot be decoded without the code that ran; give "
			       "`images`, such as images=[{path=\"a.out\",address=0x400000}]",
			       path);
	stream->space = st_images_borrow_space(stream->images);
	reader->decoder = st_pt_decoder_new(reader->recording, stream);
	return true;
}

static StReader *open_reader(const char *path, const StParams *params, StNotes *notes,
			     GError **error)
{
	Reader *reader = g_new0(Reader, 1);
	uint64_t tsc_hz = st_params_int(params, "tsc-frequency");
	reader->reader.time_unit = tsc_hz ? ST_TIME_NS : ST_TIME_INSTRUCTIONS;
	reader->notes = notes;
	reader->raw = (Stream){{read_bytes, next_run, tsc_hz ? time_of : NULL, .pid = ST_ID_NONE,
				.tid = ST_ID_ANY, .cpu = ST_ID_NONE},
			       .tsc_hz = tsc_hz};
	if (set_up(reader, path, params, error))
		return &reader->reader;
	free_reader(&reader->reader);
	return NULL;
}

static StReadStatus read_some(StReader *base, StBatch *batch, GError **error)
{
	Reader *reader = (Reader *)base;
	const char *name = st_input_name(reader->raw.input);
	if (!reader->has_begun) {
		reader->has_begun = true;
		st_images_put_maps(reader->raw.stream.images, &batch->collector, 0);
		st_record_put(&batch->collector,
			      &(StRecord){ST_RECORD(ST_RECORD_THREAD_NAME, 0, ST_ID_NONE, ST_ID_ANY,
						    ST_ID_NONE),
					  .name = st_text_basename(name)});
	}
	if (st_pt_decoder_step(reader->decoder, INT64_MAX, &batch->collector))
		return ST_READ_MORE;

	if (!st_input_check(reader->raw.input, error))
		return ST_READ_ERROR;
	if (!st_pt_recording_has_trace(reader->recording)) {
		st_fail(error, ST_ERROR_FORMAT,
			"%s: no Intel PT synchronisation packet (PSB) with trace after it; it is "
			"empty, cut short, or another format",
			name);
		return ST_READ_ERROR;
	}
	st_pt_recording_put_lacks(reader->recording, name, &batch->collector,
				  st_pt_decoder_time(reader->decoder));
	st_pt_recording_report(reader->recording, name, reader->notes,
			       "add the file that was loaded there to `images`");
	return ST_READ_END;
}

const StReaderClass st_intel_pt_reader = {
	.name = "intel-pt",
	.description = "Read a raw Intel Processor Trace stream",
	.help = "Each input is the bare packets of one thread or CPU, such as FreeBSD's `hwt -r "
		"-w` writes. It has no load map, so `images` must say which code ran where. For "
		"Intel PT in perf.data, use source.stacktrace.perf.",
	.params = {st_images_params, machine_params, st_search_params},
	.recognize = recognize,
	.open = open_reader,
	.read = read_some,
	.free = free_reader,
};
