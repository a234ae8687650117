/* cs_etm data in perf.data. */
#include <linux/perf_event.h>

#include "read/coresight/decoder.h"
#include "read/perf/aux-pieces.h"

#define MAGIC_ETM3 0x3030303030303030
#define MAGIC_ETM4 0x4040404040404040
#define MAGIC_ETE 0x5050505050505050

/* Of perf_event_attr.config: the thread is in CONTEXTIDR_EL2. */
#define CONFIG_CONTEXT_EL2 (1 << 15)

#define LOSS_FULL_BUFFER "trace buffer overflow"

typedef struct {
	StUnit unit;
	bool has_id;
	uint32_t sink; /* Units of different sinks may have the same id. */
} Cpu;

typedef struct {
	StAuxDecoder decoder;
	const StAuxSetup *setup;
	StUnitRecording recording;
	GArray *cpus;
} Decoder;

typedef struct {
	StUnitHost host;
	Decoder *owner;
	StAuxStream *stream;
	StCoresight *decoder;
	StPieces pieces;
	bool is_in_piece;
} Stream;

/* A CPU's words after its magic, number and count. ST_UNIT_REGISTERS is one that is not needed. */
static const struct {
	uint64_t magic;
	StUnitProtocol protocol;
	/* A further word, where there is one, is 1 if timestamps are the CPU's counter. */
	size_t n_words;
	StUnitRegister words[8];
} layouts[] = {
	{MAGIC_ETM3, ST_UNIT_ETM3, 4, {ST_ETMCR, ST_ETMTRACEIDR, ST_ETMCCER, ST_ETMIDR}},
	{MAGIC_ETM4,
	 ST_UNIT_ETM4,
	 7,
	 {ST_TRCCONFIGR, ST_TRCTRACEIDR, ST_TRCIDR0, ST_TRCIDR1, ST_TRCIDR2, ST_TRCIDR8,
	  ST_UNIT_REGISTERS}},
	{MAGIC_ETE,
	 ST_UNIT_ETE,
	 8,
	 {ST_TRCCONFIGR, ST_TRCTRACEIDR, ST_TRCIDR0, ST_TRCIDR1, ST_TRCIDR2, ST_TRCIDR8,
	  ST_UNIT_REGISTERS, ST_TRCDEVARCH}},
};

/* Clears `has_clock` unless the unit's timestamps can be converted. */
static bool read_unit(StBytes *info, uint64_t version, StUnit *unit, bool *has_clock)
{
	uint64_t magic = st_bytes_u64(info);
	uint64_t cpu = st_bytes_u64(info);
	size_t kind = 0;
	while (kind < G_N_ELEMENTS(layouts) && layouts[kind].magic != magic)
		kind++;
	if (kind == G_N_ELEMENTS(layouts) || cpu > INT32_MAX)
		return false;

	uint64_t count = version ? st_bytes_u64(info) : layouts[kind].n_words;
	StBytes words = st_bytes_slice(info, MIN(count, UINT32_MAX) * sizeof(uint64_t));
	*unit = st_unit_usual(layouts[kind].protocol);
	unit->cpu = (int64_t)cpu;
	for (size_t i = 0; i < layouts[kind].n_words; i++) {
		uint64_t word = st_bytes_u64(&words);
		if (layouts[kind].words[i] != ST_UNIT_REGISTERS)
			unit->registers[layouts[kind].words[i]] = word;
	}
	if (words.overrun)
		return false;
	/* perf tells a PTM from an ETMv3 only by the major version in ETMIDR. */
	if (magic == MAGIC_ETM3 && (unit->registers[ST_ETMIDR] >> 8 & 0xf) == 3)
		unit->protocol = ST_UNIT_PTM;
	*has_clock &= st_bytes_u64(&words) == 1 && st_unit_has_timestamps(unit);
	return true;
}

static void find_id(const StAuxSetup *setup, Cpu *cpu)
{
	/* A kernel before 6.4 sends no such records, and uses the id that the register has. */
	cpu->has_id = !setup->n_hardware_ids;
	for (size_t i = 0; i < setup->n_hardware_ids; i++) {
		uint64_t word = setup->hardware_ids[i].hw_id;
		if (setup->hardware_ids[i].cpu == cpu->unit.cpu) {
			st_unit_set_id(&cpu->unit, word & 0x7f);
			cpu->sink = word >> 8;
			cpu->has_id = true;
		}
	}
}

static void free_decoder(StAuxDecoder *base)
{
	Decoder *decoder = (Decoder *)base;
	st_missing_code_report(
		decoder->recording.missing, decoder->setup->notes,
		"perf recorded no file there; code that is made at run time cannot be decoded");
	st_missing_code_free(decoder->recording.missing);
	g_array_unref(decoder->cpus);
	g_free(decoder);
}

static StAuxDecoder *open_decoder(const StAuxSetup *setup, GError **error)
{
	StBytes info = setup->info;
	uint64_t version = st_bytes_u64(&info);
	uint64_t type_and_count = st_bytes_u64(&info);
	const StAuxEvent *event = st_aux_event(setup->host, type_and_count >> 32);
	bool has_clock = event && event->has_time && setup->clock.is_known;

	Decoder *decoder = g_new0(Decoder, 1);
	decoder->setup = setup;
	decoder->decoder.is_snapshot = st_bytes_u64(&info);
	decoder->recording.missing = st_missing_code_new();
	decoder->cpus = g_array_new(FALSE, FALSE, sizeof(Cpu));
	for (uint32_t i = 0; i < (uint32_t)type_and_count; i++) {
		Cpu cpu = {0};
		if (!read_unit(&info, version, &cpu.unit, &has_clock)) {
			st_fail(error, ST_ERROR_FORMAT,
				"%s: the description of CoreSight unit %u is damaged or of an "
				"unknown kind",
				setup->name, i);
			free_decoder(&decoder->decoder);
			return NULL;
		}
		cpu.unit.thread_is_vmid = event && event->config & CONFIG_CONTEXT_EL2;
		find_id(setup, &cpu);
		g_array_append_val(decoder->cpus, cpu);
	}
	decoder->decoder.time_unit = has_clock ? ST_TIME_NS : ST_TIME_INSTRUCTIONS;
	return &decoder->decoder;
}

static StUnitThread find_thread(StUnitHost *host, const StUnit *unit, int64_t context)
{
	const Stream *state = (Stream *)host;
	StAuxHost *reader = state->owner->setup->host;
	StAuxThread thread = st_pieces_thread(reader, state->stream, unit->cpu, context);
	return (StUnitThread){thread.pid, thread.tid, st_aux_space(reader, thread.pid)};
}

static int64_t to_ns(StUnitHost *host, uint64_t ticks)
{
	return st_aux_clock_ns(&((Stream *)host)->owner->setup->clock, ticks);
}

/* With frames, a CPU's buffer can hold the trace of every CPU that shares its sink. */
static GArray *choose_units(const Stream *state, bool has_frames)
{
	const GArray *cpus = state->owner->cpus;
	const Cpu *all = (Cpu *)cpus->data, *own = NULL;
	for (size_t i = 0; i < cpus->len; i++)
		own = all[i].unit.cpu == state->stream->cpu ? &all[i] : own;

	GArray *units = g_array_new(FALSE, FALSE, sizeof(StUnit));
	bool is_taken[ST_UNIT_LAST_ID + 1] = {[0] = true};
	for (size_t i = 0; has_frames && i < cpus->len; i++) {
		unsigned id = st_unit_id(&all[i].unit);
		if (!all[i].has_id || id > ST_UNIT_LAST_ID || is_taken[id] ||
		    (own && own->sink != all[i].sink))
			continue;
		is_taken[id] = true;
		g_array_append_val(units, all[i].unit);
	}
	if (!has_frames && cpus->len) {
		/* Nothing tells on which CPU a thread's unframed bytes were written. */
		StUnit unit = own ? own->unit : all[0].unit;
		unit.cpu = state->stream->cpu;
		g_array_append_val(units, unit);
	}
	return units;
}

static bool has_clock(const Stream *state)
{
	return state->owner->decoder.time_unit == ST_TIME_NS;
}

static bool begin_piece(Stream *state, GError **error)
{
	const StPieces *pieces = &state->pieces;
	bool has_frames = !(pieces->flags & ST_AUX_UNFRAMED);
	bool is_first = !state->decoder;
	if (is_first) {
		g_autoptr(GArray) units = choose_units(state, has_frames);
		state->decoder = st_coresight_new(&state->host,
						  has_frames ? ST_FRAMING_MEMORY : ST_FRAMING_NONE,
						  (StUnit *)units->data, units->len, error);
	}
	if (!state->decoder) {
		g_prefix_error(error, "%s: ", state->owner->setup->name);
		return false;
	}

	/* An ETR or ETF wraps, and so loses the start; a TRBE stops, and loses the end. */
	if (pieces->follows_hole || (has_frames && pieces->flags & PERF_AUX_FLAG_TRUNCATED))
		st_coresight_doubt(state->decoder, LOSS_FULL_BUFFER);
	if (state->owner->decoder.is_snapshot && !is_first && pieces->begins_buffer)
		st_coresight_doubt(state->decoder, "between snapshots");
	if (has_clock(state))
		st_coresight_look_ahead(state->decoder, pieces->bytes);
	state->is_in_piece = true;
	return true;
}

static void end_piece(Stream *state)
{
	/* A TRBE that wraps stops until its interrupt is served, while the trace unit goes on. */
	uint64_t flags = state->pieces.flags,
		 wrapped = PERF_AUX_FLAG_COLLISION | PERF_AUX_FLAG_PARTIAL;
	bool lost = flags & PERF_AUX_FLAG_TRUNCATED || (flags & ST_AUX_UNFRAMED && flags & wrapped);
	st_coresight_end(state->decoder, lost ? LOSS_FULL_BUFFER : NULL);
	state->pieces.bytes = st_bytes(NULL, 0);
	state->is_in_piece = false;
}

static StReadStatus step(StAuxDecoder *base, StAuxStream *stream, int64_t until_ns,
			 StCollector *collector, GError **error)
{
	Stream *state = stream->state;
	if (!state) {
		stream->state = state = g_new0(Stream, 1);
		state->owner = (Decoder *)base;
		state->stream = stream;
		state->host = (StUnitHost){&state->owner->recording, find_thread,
					   has_clock(state) ? to_ns : NULL};
	}

	StPieces *pieces = &state->pieces;
	if (!state->decoder ||
	    !st_coresight_step(state->decoder, &pieces->bytes,
			       has_clock(state) ? until_ns : INT64_MAX, collector)) {
		if (state->is_in_piece && !st_pieces_refill(pieces, stream))
			end_piece(state);
		else if (!state->is_in_piece && !st_pieces_next(pieces, stream))
			return ST_READ_END;
		else if (!state->is_in_piece && !begin_piece(state, error))
			return ST_READ_ERROR;
	}
	stream->time_ns = has_clock(state) ? MAX(stream->time_ns, st_coresight_time(state->decoder))
					   : pieces->time_ns;
	return ST_READ_MORE;
}

static void free_state(void *data)
{
	Stream *state = data;
	g_clear_pointer(&state->decoder, st_coresight_free);
	g_free(state);
}

const StAuxClass st_coresight_aux = {ST_AUX_CORESIGHT, open_decoder, step, free_state,
				     free_decoder};
