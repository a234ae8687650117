/* arm_spe data in perf.data. */
#include <linux/perf_event.h>

#include "read/perf/aux-pieces.h"
#include "read/spe/packets.h"

#define CONFIG_TIMESTAMPS 1
#define BATCH_RECORDS 1024

typedef struct {
	StAuxDecoder decoder;
	const StAuxSetup *setup;
	int64_t records;
	uint64_t damaged_records, truncations;
} Decoder;

typedef struct {
	StPieces pieces;
	StSpeParser parser;
	const StSpeRecord *next;
} Stream;

/* The words are a PMU type and a flag; or, from perf 6.13, a version, a size and the PMU type. */
static uint64_t read_pmu_type(StBytes info)
{
	if (info.left > 2 * sizeof(uint64_t))
		st_bytes_take(&info, 2 * sizeof(uint64_t));
	return st_bytes_u64(&info);
}

static StAuxDecoder *open_decoder(const StAuxSetup *setup, GError **error G_GNUC_UNUSED)
{
	const StAuxEvent *event = st_aux_event(setup->host, read_pmu_type(setup->info));
	bool has_clock = event && event->config & CONFIG_TIMESTAMPS && event->has_time &&
			 setup->clock.is_known;
	Decoder *decoder = g_new0(Decoder, 1);
	decoder->setup = setup;
	decoder->decoder.time_unit = has_clock ? ST_TIME_NS : ST_TIME_RECORDS;
	return &decoder->decoder;
}

static void put(Decoder *decoder, const StAuxStream *stream, const StSpeRecord *sampled,
		StCollector *collector)
{
	StAuxHost *host = decoder->setup->host;
	StAuxThread thread = st_pieces_thread(host, stream, stream->cpu, sampled->context);
	bool counts = decoder->decoder.time_unit == ST_TIME_RECORDS;
	StRecord like = {ST_RECORD(ST_RECORD_SAMPLE, counts ? decoder->records++ : stream->time_ns,
				   thread.pid, thread.tid, stream->cpu),
			 .period_ns = counts};
	st_spe_put(sampled, &like, st_aux_space(host, thread.pid), collector);
}

/* Parses the next record, if the chunk has one, and dates it. Returns false at the end. */
static bool advance(Decoder *decoder, StAuxStream *stream)
{
	Stream *state = stream->state;
	StPieces *pieces = &state->pieces;
	state->next = st_spe_parse(&state->parser, &pieces->bytes);
	if (state->next && decoder->decoder.time_unit == ST_TIME_RECORDS)
		stream->time_ns = pieces->time_ns;
	else if (state->next && state->next->ticks)
		stream->time_ns = st_aux_clock_ns(&decoder->setup->clock, state->next->ticks);
	else if (state->next)
		stream->time_ns = MAX(stream->time_ns, 0);
	if (state->next || (pieces->buffer && st_pieces_refill(pieces, stream)))
		return true;

	st_spe_end(&state->parser, pieces->bytes.left);
	decoder->damaged_records += state->parser.damaged_records;
	decoder->decoder.is_snapshot |= pieces->buffer && pieces->buffer->n_fragments &&
					pieces->buffer->fragments->flags & PERF_AUX_FLAG_OVERWRITE;
	decoder->truncations += (pieces->flags & PERF_AUX_FLAG_TRUNCATED) != 0;
	state->parser = (StSpeParser){0};
	return st_pieces_next(pieces, stream);
}

static StReadStatus step(StAuxDecoder *base, StAuxStream *stream, int64_t until_ns,
			 StCollector *collector, GError **error G_GNUC_UNUSED)
{
	Decoder *decoder = (Decoder *)base;
	if (!stream->state)
		stream->state = g_new0(Stream, 1);
	const Stream *state = stream->state;
	for (size_t i = 0; i < BATCH_RECORDS && stream->time_ns <= until_ns; i++) {
		if (state->next)
			put(decoder, stream, state->next, collector);
		if (!advance(decoder, stream))
			return ST_READ_END;
	}
	return ST_READ_MORE;
}

static void put_lacks(StAuxDecoder *base, StCollector *collector, int64_t time_ns)
{
	const Decoder *decoder = (Decoder *)base;
	const char *name = decoder->setup->name;
	st_spe_put_damage(decoder->damaged_records, name, collector, time_ns);
	if (decoder->truncations)
		st_record_incomplete(
			collector, time_ns,
			"%s: SPE samples were lost to a full buffer; record with a larger one "
			"(-m ,128M) or a longer period",
			name);
}

static void free_decoder(StAuxDecoder *decoder)
{
	g_free(decoder);
}

const StAuxClass st_spe_aux = {ST_AUX_SPE, open_decoder, step, g_free, free_decoder, put_lacks};
