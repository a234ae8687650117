#include "base/text.h"
#include "read/intel-pt/code.h"
#include "read/intel-pt/recording.h"
#include "read/intel-pt/window.h"

/* A step decodes few blocks, so that their records stay in the processor's cache. */
#define STEP_BLOCKS 32
#define IDLE_BLOCKS 2048

/* A branch waits here until the next block or event tells where it went. */
typedef struct {
	StBranchKind kind;
	uint64_t from, return_address;
	bool is_conditional;
} Pending;

struct StPtDecoder {
	StPtRecording *recording;
	StPtStream *stream;
	StCollector *collector;
	StPtWindow window;
	struct pt_block_decoder *blocks;
	int status; /* libipt's last; negative while it is not synchronised. */
	bool has_begun, has_synchronised, is_running, has_aborted, must_follow;

	Pending pending;
	StRecord record;
	uint64_t tsc;
	int64_t time_ns;
	int64_t repeated_ns; /* Up to this time, the trace repeats an earlier snapshot. */
	uint64_t idle_offset;
	uint32_t idle_blocks;

	const char *loss;	      /* Why trace is missing, until decoding goes on. */
	int64_t loser_pid, loser_tid; /* The thread that was running when it went missing. */
	StPtCode code;
};

StPtDecoder *st_pt_decoder_new(StPtRecording *recording, StPtStream *stream)
{
	StPtDecoder *decoder = g_new0(StPtDecoder, 1);
	decoder->recording = recording;
	decoder->stream = stream;
	decoder->status = -pte_eos;
	decoder->pending.kind = ST_PT_NO_BRANCH;
	decoder->record.kind = ST_RECORD_BRANCH;
	decoder->repeated_ns = INT64_MIN;
	decoder->must_follow = true;
	st_pt_window_init(&decoder->window);
	st_pt_code_init(&decoder->code, stream, recording->sections);
	return decoder;
}

void st_pt_decoder_free(StPtDecoder *decoder)
{
	pt_blk_free_decoder(decoder->blocks);
	st_pt_code_clear(&decoder->code);
	st_pt_window_clear(&decoder->window);
	g_free(decoder);
}

int64_t st_pt_decoder_time(const StPtDecoder *decoder)
{
	return decoder->time_ns;
}

static inline void set_time(StPtDecoder *decoder, uint64_t tsc)
{
	if (tsc != decoder->tsc)
		decoder->time_ns = decoder->stream->time_of(decoder->stream, decoder->tsc = tsc);
}

static inline void read_time(StPtDecoder *decoder)
{
	uint64_t tsc;
	uint32_t lost_mtc, lost_cyc; /* libipt 2.1 and later insist on these. */
	if (!decoder->stream->time_of)
		decoder->time_ns = decoder->recording->instructions;
	else if (pt_blk_time(decoder->blocks, &tsc, &lost_mtc, &lost_cyc) >= 0)
		set_time(decoder, tsc);
	else
		decoder->recording->lacks_time |= decoder->is_running;
}

/* Estimated times can overtake the next exact one, but records must not go back. */
static inline void put(StPtDecoder *decoder, StRecord *record)
{
	if (G_UNLIKELY(decoder->time_ns <= decoder->repeated_ns))
		return;
	record->time_ns = decoder->record.time_ns = MAX(decoder->time_ns, decoder->record.time_ns);
	st_record_put(decoder->collector, record);
}

static inline void put_branch(StPtDecoder *decoder, StBranchKind kind, uint64_t from, uint64_t to,
			      uint64_t return_address)
{
	StRecord *record = &decoder->record;
	record->branch = kind;
	record->location.address = from;
	record->target.address = to;
	record->return_address = return_address;
	put(decoder, record);
}

static void put_loss(StPtDecoder *decoder)
{
	const StPtStream *stream = decoder->stream;
	StRecord gap = {
		ST_RECORD(ST_RECORD_GAP, 0, decoder->loser_pid, decoder->loser_tid, stream->cpu),
		.name = g_steal_pointer(&decoder->loss)};
	put(decoder, &gap);
	if (gap.tid == stream->tid)
		return;
	gap.pid = stream->pid;
	gap.tid = stream->tid;
	put(decoder, &gap);
}

/* Execution has reached `address`; 0 is somewhere outside the trace. */
static inline void arrive(StPtDecoder *decoder, uint64_t address)
{
	Pending *pending = &decoder->pending;
	if (G_UNLIKELY(!decoder->is_running)) {
		if (decoder->time_ns <= decoder->repeated_ns)
			return;
		if (decoder->loss)
			put_loss(decoder);
		decoder->is_running = true;
		put_branch(decoder, ST_BRANCH_RESUME, 0, address, 0);
	} else if (pending->kind == ST_BRANCH_JUMP
			   ? st_pt_code_crosses(&decoder->code, pending->from, address,
						pending->is_conditional)
			   : pending->kind != ST_PT_NO_BRANCH) {
		put_branch(decoder, pending->kind, pending->from, address, pending->return_address);
	}
	pending->kind = ST_PT_NO_BRANCH;
}

static void stop(StPtDecoder *decoder)
{
	decoder->is_running = false;
	decoder->must_follow = true;
	decoder->pending.kind = ST_PT_NO_BRANCH;
}

static void lose(StPtDecoder *decoder, const char *reason)
{
	if (decoder->is_running && decoder->pending.kind == ST_BRANCH_RETURN)
		arrive(decoder, 0);
	if (!decoder->loss) {
		decoder->loss = reason;
		decoder->loser_pid = decoder->stream->pid;
		decoder->loser_tid = decoder->stream->tid;
	}
	stop(decoder);
}

static void put_ptwrite(StPtDecoder *decoder, uint64_t payload)
{
	const StPtStream *stream = decoder->stream;
	put(decoder,
	    &(StRecord){ST_RECORD(ST_RECORD_MARK, 0, stream->pid, stream->tid, stream->cpu),
			.name = "ptwrite",
			.args = &(StArg){"payload", ST_ARG_UNSIGNED, .bits = payload},
			.n_args = 1});
}

static void take_event(StPtDecoder *decoder)
{
	struct pt_event event = {0};
	decoder->status = pt_blk_event(decoder->blocks, &event, sizeof(event));
	/* From libipt 2.1, each PSB also reports whether tracing is on. That changes nothing. */
	bool is_switch = event.type == ptev_enabled || event.type == ptev_disabled;
	if (decoder->status < 0 || (is_switch && event.status_update))
		return;

	/* What led to the event happened before it. */
	uint64_t at = decoder->pending.from;
	if (event.type == ptev_async_disabled)
		arrive(decoder, at = event.variant.async_disabled.at);
	else if (event.type == ptev_async_branch)
		arrive(decoder, at = event.variant.async_branch.from);
	else if (event.type == ptev_overflow)
		lose(decoder, "the processor's trace buffer overflowed");
	if (event.has_tsc && decoder->stream->time_of &&
	    (!event.status_update || !decoder->is_running))
		set_time(decoder, event.tsc);

	/* A caller outside the address filter is left out: nothing would show when it ends. */
	bool hides_target = event.ip_suppressed || decoder->pending.kind == ST_BRANCH_RETURN;
	if (event.type == ptev_disabled && decoder->is_running)
		arrive(decoder, hides_target ? 0 : event.variant.disabled.ip);
	if (event.type == ptev_disabled || event.type == ptev_async_disabled) {
		if (decoder->is_running)
			put_branch(decoder, ST_BRANCH_PAUSE, at, 0, 0);
		stop(decoder);
	} else if (event.type == ptev_enabled) {
		stop(decoder);
	} else if (event.type == ptev_async_branch) {
		put_branch(decoder, decoder->has_aborted ? ST_BRANCH_JUMP : ST_BRANCH_INTERRUPT, at,
			   event.variant.async_branch.to, 0);
	} else if (event.type == ptev_ptwrite) {
		put_ptwrite(decoder, event.variant.ptwrite.payload);
	}
	/* A transaction that aborts goes back to its fallback code. */
	decoder->has_aborted = event.type == ptev_tsx && event.variant.tsx.aborted;
}

static inline void hold_branch(StPtDecoder *decoder, const struct pt_block *block)
{
	Pending *pending = &decoder->pending;
	*pending = (Pending){ST_BRANCH_JUMP, block->end_ip, 0, block->iclass == ptic_cond_jump};
	if (block->iclass == ptic_return) {
		pending->kind = ST_BRANCH_RETURN;
	} else if (block->iclass != ptic_cond_jump && block->iclass != ptic_jump) {
		const StPtFact *last = st_pt_code_last_instruction(&decoder->code, block);
		pending->kind = last->kind;
		pending->return_address = block->end_ip + last->size;
	}
}

/* With the wrong code, libipt can follow direct jumps for ever without reading a packet. */
static bool is_stuck(StPtDecoder *decoder)
{
	uint64_t before = decoder->idle_offset;
	decoder->idle_blocks = 0;
	pt_blk_get_offset(decoder->blocks, &decoder->idle_offset);
	return decoder->idle_offset == before;
}

static inline void take_block(StPtDecoder *decoder)
{
	struct pt_block block;
	decoder->status = pt_blk_next(decoder->blocks, &block, sizeof(block));
	if (block.ninsn || (decoder->status == -pte_nomap && decoder->is_running))
		arrive(decoder, block.ip);
	decoder->recording->instructions += block.ninsn;
	if (G_UNLIKELY(++decoder->idle_blocks == IDLE_BLOCKS) && is_stuck(decoder))
		decoder->status = -pte_bad_query;
	if (G_LIKELY(block.ninsn && decoder->status >= 0)) {
		hold_branch(decoder, &block);
		read_time(decoder);
	}
}

/* Nothing shows that the instructions after the last packet ran, only that they were reached. */
static void end_run(StPtDecoder *decoder)
{
	struct pt_block block = {0};
	if (decoder->status >= 0 && decoder->is_running)
		pt_blk_next(decoder->blocks, &block, sizeof(block));
	if (block.ip)
		arrive(decoder, block.ip);
}

/* Whether there is more than padding before the PSB at which the decoder has just synchronised. */
static bool skipped_packets(const StPtDecoder *decoder)
{
	uint64_t offset = 0;
	pt_blk_get_sync_offset(decoder->blocks, &offset);
	while (offset && !decoder->window.bytes->data[offset - 1])
		offset--;
	return offset > 0;
}

static void synchronise(StPtDecoder *decoder)
{
	decoder->status = pt_blk_sync_forward(decoder->blocks);
	decoder->idle_blocks = decoder->idle_offset = 0;
	if (decoder->status < 0)
		return;
	if (!decoder->has_synchronised)
		decoder->recording->lacks_start |= skipped_packets(decoder);
	decoder->has_synchronised = decoder->recording->has_trace = true;
	if (!decoder->is_running)
		read_time(decoder);
}

/* Returns false at the end of the stream. */
static bool open_window(StPtDecoder *decoder)
{
	StPtStream *stream = decoder->stream;
	StPtWindow *window = &decoder->window;
	if (window->is_broken) {
		lose(decoder, "the trace has no synchronisation packets");
	} else if (window->is_last && decoder->has_begun) {
		end_run(decoder);
		const char *reason = stream->next_run(stream);
		if (!reason)
			return false;
		lose(decoder, reason);
		if (stream->runs_overlap && stream->time_of)
			decoder->repeated_ns = decoder->record.time_ns;
	}
	decoder->has_begun = true;

	g_clear_pointer(&decoder->blocks, pt_blk_free_decoder);
	st_pt_window_advance(window, stream);
	struct pt_config config = decoder->recording->config;
	config.begin = window->bytes->data;
	config.end = config.begin + window->size;
	decoder->status = -pte_eos;
	if (window->size && (decoder->blocks = pt_blk_alloc_decoder(&config))) {
		pt_blk_set_image(decoder->blocks, decoder->code.image);
		synchronise(decoder);
	}
	return true;
}

static void recover(StPtDecoder *decoder)
{
	StPtRecording *recording = decoder->recording;
	if (decoder->status == -pte_nomap) {
		st_missing_code_add(recording->missing, decoder->stream->space,
				    decoder->code.missing_address);
		lose(decoder, "the code is missing");
	} else {
		recording->errors++;
		lose(decoder, pt_errstr(pt_errcode(decoder->status)));
	}
	synchronise(decoder);
}

static void follow(StPtDecoder *decoder, bool may_switch)
{
	StPtStream *stream = decoder->stream;
	if (may_switch && stream->follow)
		stream->follow(stream);
	decoder->must_follow = false;
	decoder->record.pid = stream->pid;
	decoder->record.tid = stream->tid;
	decoder->record.cpu = stream->cpu;
	st_pt_code_update(&decoder->code);
	if (decoder->blocks)
		pt_blk_set_image(decoder->blocks, decoder->code.image);
}

bool st_pt_decoder_step(StPtDecoder *decoder, int64_t until_ns, StCollector *collector)
{
	decoder->collector = collector;
	follow(decoder, decoder->stream->traces_switches || !decoder->is_running);
	for (int i = 0; i < STEP_BLOCKS && (!i || decoder->time_ns <= until_ns); i++) {
		if (G_UNLIKELY(decoder->must_follow))
			follow(decoder, true);
		int status = decoder->status;
		if (G_LIKELY(status >= 0 && !(status & (pts_event_pending | pts_eos)))) {
			take_block(decoder);
		} else if (status >= 0 && status & pts_event_pending) {
			take_event(decoder);
		} else if (status < 0 && status != -pte_eos) {
			recover(decoder);
		} else if (open_window(decoder)) {
			break;
		} else {
			decoder->recording->cut_streams += decoder->is_running;
			if (decoder->loss)
				put_loss(decoder);
			return false;
		}
	}
	return true;
}
