/* Intel PT in perf.data: its buffers, clock and threads, for the decoder in read/intel-pt. */
#include <linux/perf_event.h>

#include "read/intel-pt/decoder.h"
#include "read/perf/aux.h"

/* The private words of AUXTRACE_INFO. Older versions of perf write fewer. */
enum {
	INFO_PMU_TYPE,
	INFO_TIME_SHIFT,
	INFO_TIME_MULT,
	INFO_TIME_ZERO,
	INFO_HAS_TIME_ZERO,
	INFO_TSC_BIT,
	INFO_NORETCOMP_BIT,
	INFO_SWITCHES,
	INFO_IS_SNAPSHOT,
	INFO_IS_PER_CPU,
	INFO_MTC_BIT,
	INFO_MTC_PERIOD_BITS,
	INFO_TSC_CTC_NUMERATOR,
	INFO_TSC_CTC_DENOMINATOR,
	INFO_CYC_BIT,
	INFO_NOMINAL_RATIO,
	INFO_WORDS
};

#define TSC_PACKET_BITS 56

typedef struct {
	StAuxDecoder decoder;
	const StAuxSetup *setup;
	StPtRecording *recording;
	StAuxClock clock;
	bool traces_kernel;
} Decoder;

typedef struct {
	StPtStream stream;
	Decoder *owner;
	StAuxStream *aux;
	StPtDecoder *decoder;
	const StAuxBuffer *buffer;
	uint64_t offset; /* Of the next byte, as the buffer's is counted. */
	size_t fragment; /* The first that has not been passed. */
	uint64_t reference;
	const char *loss; /* What ended this run. */
} Stream;

static void next_buffer(Stream *stream)
{
	bool is_first = !stream->buffer;
	const StAuxBuffer *buffer = stream->buffer = st_aux_next_buffer(stream->aux);
	if (!buffer)
		return;
	if (!is_first && stream->owner->decoder.is_snapshot)
		stream->loss = "between snapshots";
	else if (!is_first && buffer->offset > stream->offset)
		stream->loss = "perf lost trace data";
	stream->offset = buffer->offset;
	stream->fragment = 0;
	stream->reference = buffer->reference;
}

/* The next place in the buffer after which the kernel had no room for trace; or NULL. */
static const StAuxFragment *find_truncation(Stream *stream)
{
	const StAuxBuffer *buffer = stream->buffer;
	for (; stream->fragment < buffer->n_fragments; stream->fragment++) {
		const StAuxFragment *fragment = &buffer->fragments[stream->fragment];
		if (fragment->flags & PERF_AUX_FLAG_TRUNCATED &&
		    fragment->offset + fragment->size >= stream->offset)
			return fragment;
	}
	return NULL;
}

static size_t read_bytes(StPtStream *base, void *bytes, size_t size)
{
	Stream *stream = (Stream *)base;
	size_t done = 0;
	while (done < size && stream->buffer && !stream->loss) {
		const StAuxFragment *cut = find_truncation(stream);
		uint64_t room = cut ? cut->offset + cut->size - stream->offset : UINT64_MAX;
		size_t wanted = MIN(size - done, room);
		size_t count = st_aux_read(stream->aux, (char *)bytes + done, wanted);
		done += count;
		stream->offset += count;
		if (count == room) {
			stream->loss = "perf's AUX buffer was full (enlarge it with -m,SIZE)";
			stream->fragment++;
		} else if (count < wanted) {
			next_buffer(stream);
		}
	}
	return done;
}

static const char *next_run(StPtStream *base)
{
	return g_steal_pointer(&((Stream *)base)->loss);
}

static int64_t time_of(StPtStream *base, uint64_t tsc)
{
	const Stream *stream = (Stream *)base;
	uint64_t upper = stream->reference >> TSC_PACKET_BITS << TSC_PACKET_BITS;
	return CLAMP(st_aux_clock_ns(&stream->owner->clock, upper | tsc), 0, ST_TIME_LIMIT_NS);
}

static void follow(StPtStream *base)
{
	const Stream *stream = (Stream *)base;
	StAuxHost *host = stream->owner->setup->host;
	StAuxThread thread = {ST_ID_NONE, ST_ID_NONE};
	if (base->cpu != ST_ID_NONE)
		thread = st_aux_thread_on(host, base->cpu);
	if (thread.tid == ST_ID_NONE)
		thread = (StAuxThread){st_aux_pid_of(host, stream->aux->tid), stream->aux->tid};
	base->pid = thread.pid;
	base->tid = thread.tid;
	base->space = st_aux_space(host, thread.pid);
}

static Stream *stream_new(Decoder *decoder, StAuxStream *aux)
{
	Stream *stream = g_new0(Stream, 1);
	stream->stream = (StPtStream){
		read_bytes,
		next_run,
		decoder->decoder.time_unit == ST_TIME_NS ? time_of : NULL,
		follow,
		.traces_switches = decoder->traces_kernel,
		.runs_overlap = decoder->decoder.is_snapshot,
		.cpu = aux->cpu,
	};
	stream->owner = decoder;
	stream->aux = aux;
	stream->decoder = st_pt_decoder_new(decoder->recording, &stream->stream);
	next_buffer(stream);
	return stream;
}

static void free_state(void *state)
{
	st_pt_decoder_free(((Stream *)state)->decoder);
	g_free(state);
}

static StReadStatus step(StAuxDecoder *base, StAuxStream *aux, int64_t until_ns,
			 StCollector *collector, GError **error G_GNUC_UNUSED)
{
	bool has_clock = base->time_unit == ST_TIME_NS;
	if (!aux->state) {
		aux->state = stream_new((Decoder *)base, aux);
		aux->time_ns = has_clock ? 0 : ST_AUX_TIMELESS;
		return ST_READ_MORE;
	}
	StPtDecoder *decoder = ((Stream *)aux->state)->decoder;
	if (!st_pt_decoder_step(decoder, has_clock ? until_ns : INT64_MAX, collector))
		return ST_READ_END;
	if (has_clock)
		aux->time_ns = MAX(aux->time_ns, st_pt_decoder_time(decoder));
	return ST_READ_MORE;
}

/* `cpuid` is "GenuineIntel,6,85,4". */
static StPtMachine describe_machine(const char *cpuid, const uint64_t *info, uint64_t config)
{
	uint64_t numbers[3] = {0};
	const char *at = strchr(cpuid, ',');
	for (size_t i = 0; at && i < G_N_ELEMENTS(numbers); i++, at = strchr(at + 1, ','))
		numbers[i] = g_ascii_strtoull(at + 1, NULL, 10);
	uint64_t bits = info[INFO_MTC_PERIOD_BITS];
	return (StPtMachine){
		.family = numbers[0],
		.model = numbers[1],
		.stepping = numbers[2],
		.mtc_period = bits ? (config & bits) >> __builtin_ctzll(bits) & 15 : 0,
		.nominal_ratio = info[INFO_NOMINAL_RATIO],
		.tsc_ctc_numerator = info[INFO_TSC_CTC_NUMERATOR],
		.tsc_ctc_denominator = info[INFO_TSC_CTC_DENOMINATOR],
	};
}

static StAuxDecoder *open_decoder(const StAuxSetup *setup, GError **error)
{
	uint64_t info[INFO_WORDS];
	StBytes words = setup->info;
	for (size_t i = 0; i < INFO_WORDS; i++)
		info[i] = st_bytes_u64(&words);
	const StAuxEvent *event = st_aux_event(setup->host, info[INFO_PMU_TYPE]);
	if (!event) {
		st_fail(error, ST_ERROR_FORMAT,
			"%s: it has Intel PT data but no intel_pt event; the file is damaged",
			setup->name);
		return NULL;
	}
	StPtMachine machine = describe_machine(setup->cpuid, info, event->config);
	StPtRecording *recording = st_pt_recording_new(&machine, error);
	if (!recording)
		return NULL;

	Decoder *decoder = g_new0(Decoder, 1);
	decoder->setup = setup;
	decoder->recording = recording;
	decoder->clock =
		(StAuxClock){info[INFO_HAS_TIME_ZERO] && info[INFO_TIME_MULT],
			     info[INFO_TIME_SHIFT], info[INFO_TIME_MULT], info[INFO_TIME_ZERO]};
	decoder->traces_kernel = !event->excludes_kernel;
	decoder->decoder.is_snapshot = info[INFO_IS_SNAPSHOT];
	bool has_clock =
		decoder->clock.is_known && event->has_time && event->config & info[INFO_TSC_BIT];
	decoder->decoder.time_unit = has_clock ? ST_TIME_NS : ST_TIME_INSTRUCTIONS;
	if (info[INFO_IS_PER_CPU] && (!has_clock || info[INFO_SWITCHES] < 2))
		st_notes_add(setup->notes,
			     "%s: without %s, threads that shared a CPU are mixed; record with "
			     "intel_pt/tsc/ and --switch-events, or with --per-thread",
			     setup->name, has_clock ? "context switch records" : "timestamps");
	return &decoder->decoder;
}

static void free_decoder(StAuxDecoder *base)
{
	Decoder *decoder = (Decoder *)base;
	st_pt_recording_report(decoder->recording, decoder->setup->name, decoder->setup->notes,
			       "the recording has no mapping there");
	st_pt_recording_free(decoder->recording);
	g_free(decoder);
}

static void put_lacks(StAuxDecoder *base, StCollector *collector, int64_t time_ns)
{
	const Decoder *decoder = (Decoder *)base;
	st_pt_recording_put_lacks(decoder->recording, decoder->setup->name, collector, time_ns);
}

const StAuxClass st_intel_pt_aux = {ST_AUX_INTEL_PT, open_decoder, step,
				    free_state,	     free_decoder, put_lacks};
