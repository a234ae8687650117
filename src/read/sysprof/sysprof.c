/* source.stacktrace.sysprof: Sysprof's captures, as files or streams. */
#include <inttypes.h>

#include "base/text.h"
#include "read/reader.h"
#include "read/samples/chain.h"
#include "read/samples/machine.h"
#include "read/scan.h"
#include "read/sysprof/embedded.h"
#include "read/sysprof/processes.h"
#include "read/sysprof/sequence.h"

#define MAGIC 0xFDCA975E
#define HEADER_BYTES 256
#define KERNEL_START UINT64_C(0xff00000000000000)

typedef struct {
	StReader reader;
	StNotes *notes;
	StInput *input;
	StSysprofSequence *sequence;
	StSysprofProcesses *processes;
	StMachine *machine;
	StEmbedded *embedded;
	StChain chain;
	bool has_samples, has_begun, has_ended;
	const char *damage;
} Sysprof;

static double recognize(const char *path G_GNUC_UNUSED, const char *head, size_t head_bytes)
{
	StBytes bytes = st_bytes(head, head ? head_bytes : 0);
	return st_bytes_u32(&bytes) == MAGIC;
}

static bool read_header(StInput *input, GError **error)
{
	const char *name = st_input_name(input);
	StBytes header = st_input_peek(input, HEADER_BYTES);
	size_t size = header.left;
	if (!st_input_check(input, error))
		return false;
	if (st_bytes_u32(&header) != MAGIC)
		return st_fail(error, ST_ERROR_FORMAT,
			       "%s is %s; give the .syscap file or stream that Sysprof wrote", name,
			       size ? "no Sysprof capture" : "empty");
	if (size < HEADER_BYTES)
		return st_fail(error, ST_ERROR_FORMAT,
			       "%s: its header ends after %zu of %d bytes; record it again", name,
			       size, HEADER_BYTES);
	bool is_little_endian = st_bytes_u16(&header) >> 8 & 1;
	if (!is_little_endian)
		return st_fail(error, ST_ERROR_UNSUPPORTED,
			       "%s is from a big-endian machine, whose captures are not read",
			       name);
	return st_input_skip(input, HEADER_BYTES);
}

static StReader *sysprof_open(const char *path, const StParams *params, StNotes *notes,
			      GError **error)
{
	g_autoptr(StInput) input = st_input_open(path, error);
	if (!input || !read_header(input, error))
		return NULL;

	Sysprof *sysprof = g_new0(Sysprof, 1);
	sysprof->notes = notes;
	sysprof->input = g_steal_pointer(&input);
	sysprof->sequence = st_sysprof_sequence_new(sysprof->input);
	sysprof->processes = st_sysprof_processes_new(st_input_size(sysprof->input) >= 0);
	sysprof->machine = st_machine_new(params, sysprof->input);
	sysprof->embedded = st_embedded_new(sysprof->machine->names);
	st_chain_init(&sysprof->chain, notes);
	return &sysprof->reader;
}

static void sysprof_free(StReader *reader)
{
	Sysprof *sysprof = (Sysprof *)reader;
	st_chain_clear(&sysprof->chain);
	st_embedded_free(sysprof->embedded);
	st_machine_free(sysprof->machine);
	st_sysprof_processes_free(sysprof->processes);
	st_sysprof_sequence_free(sysprof->sequence);
	st_input_free(sysprof->input);
	g_free(sysprof);
}

static void preview(Sysprof *sysprof, const StSysprofFrame *frame)
{
	st_embedded_add(sysprof->embedded, frame);
	st_sysprof_processes_preview(sysprof->processes, frame);
}

static void begin(Sysprof *sysprof)
{
	sysprof->has_begun = true;
	/* No frame maps the kernel. */
	st_record_put(
		&sysprof->machine->collector,
		&(StRecord){ST_RECORD(ST_RECORD_MAP, 0, ST_ID_NONE, ST_ID_NONE, ST_ID_NONE),
			    .map = {KERNEL_START, -KERNEL_START, KERNEL_START, ST_KERNEL_PATH}});
	if (st_input_size(sysprof->input) < 0) {
		st_names_set_live(sysprof->machine->names);
		return;
	}

	/* A file is read twice, since Sysprof adds the symbols and some marks last. */
	uint64_t start = st_input_offset(sysprof->input);
	const char *damage;
	for (StSysprofFrame frame; st_sysprof_next_frame(sysprof->input, &frame, &damage);) {
		preview(sysprof, &frame);
		st_sysprof_sequence_preview(sysprof->sequence, &frame,
					    st_input_offset(sysprof->input) - frame.whole.left);
	}
	st_input_seek(sysprof->input, start);
}

static void add_addresses(Sysprof *sysprof, StBytes body)
{
	StChain *chain = &sysprof->chain;
	size_t count = st_bytes_u64(&body) & 0xffff;
	st_chain_add_recorded(chain, st_bytes_slice(&body, 8 * count));
	if (!chain->n_frames)
		chain->problem = body.overrun ? "damaged record" : "empty call chain";

	for (size_t i = 0; i < chain->n_frames; i++) {
		StLocation *frame = &chain->frames[i];
		if (frame->address >> 60 == ST_CHAIN_KEY_MARK)
			frame->name = st_embedded_jit_name(sysprof->embedded, frame->address);
		if (frame->name)
			frame->address = 0;
	}
}

/* No mask is stored: eu-stacktrace takes 17 registers to be x86-64's general ones and the pc. */
static void add_snapshot(Sysprof *sysprof, StBytes body, int64_t pid)
{
	enum { X86_MASK = 0xff01ff, X86_REGISTERS = 17, ABI_64 = 2 };
	uint64_t stack_bytes = st_bytes_u64(&body);
	st_bytes_u64(&body);
	StSnapshot snapshot = {.stack = st_bytes_slice(&body, stack_bytes)};
	uint32_t count = st_bytes_u32(&body), abi = st_bytes_u32(&body);
	if (count == X86_REGISTERS && abi == ABI_64)
		snapshot.arch = ST_ARCH_X86_64;
	st_snapshot_read_registers(&snapshot, X86_MASK, body);
	st_chain_add_unwound(&sysprof->chain, st_machine_space(sysprof->machine, pid), &snapshot);
	if (snapshot.arch == ST_ARCH_OTHER)
		sysprof->chain.problem =
			body.overrun ? "damaged record" : "registers of no known layout";
}

static void put_sample(Sysprof *sysprof, const StSysprofFrame *frame, StRecord *sample)
{
	sysprof->has_samples = true;
	sample->tid = st_sysprof_sample_tid(frame);
	sample->name = "sysprof";
	st_chain_begin(&sysprof->chain);
	if (frame->type == ST_SYSPROF_SAMPLE)
		add_addresses(sysprof, frame->body);
	else
		add_snapshot(sysprof, frame->body, frame->pid);
	st_chain_put(&sysprof->chain, sample, &sysprof->machine->collector);
}

static char *take_field(StBytes *body, size_t size)
{
	const char *field = (const char *)st_bytes_take(body, size);
	return g_strndup(field ? field : "", field ? size : 0);
}

/* The sampler tells of a full buffer only in its log: "Lost 500 samples". */
static bool is_loss(const char *domain, const char *message, int64_t *count)
{
	char *at = (char *)message;
	return g_str_equal(domain, "Sampler") && st_scan_literal(&at, "Lost ") &&
	       st_scan_number(&at, count);
}

/* A mark and a log message differ in their second field. Neither names its thread. */
static void put_mark(Sysprof *sysprof, const StSysprofFrame *frame, StRecord *mark)
{
	enum { GROUP_BYTES = 24, NAME_BYTES = 40, DOMAIN_BYTES = 32 };
	StBytes body = frame->body;
	bool is_log = frame->type == ST_SYSPROF_LOG;
	int64_t duration_ns = (int64_t)st_bytes_u64(&body);
	g_autofree char *group = take_field(&body, is_log ? DOMAIN_BYTES : GROUP_BYTES);
	g_autofree char *name = is_log ? g_strdup("log") : take_field(&body, NAME_BYTES);
	StArg args[] = {
		{is_log ? "domain" : "group", ST_ARG_TEXT, .text = group},
		{"message", ST_ARG_TEXT, .text = st_bytes_string(&body)},
		{"duration_ns", ST_ARG_SIGNED, .integer = duration_ns},
	};
	int64_t lost;
	if (is_log && is_loss(group, args[1].text, &lost)) {
		mark->kind = ST_RECORD_GAP;
		mark->name = "Sysprof lost samples";
		mark->count = lost;
	} else {
		mark->kind = ST_RECORD_MARK;
		mark->name = name;
		mark->args = args;
		mark->n_args = G_N_ELEMENTS(args) - (is_log || !duration_ns);
	}
	st_record_put(&sysprof->machine->collector, mark);
}

static void take_in(Sysprof *sysprof)
{
	StSysprofFrame frame;
	if (!st_sysprof_next_frame(sysprof->input, &frame, &sysprof->damage)) {
		sysprof->has_ended = true;
		st_sysprof_sequence_end(sysprof->sequence);
		return;
	}
	if (st_input_size(sysprof->input) < 0)
		preview(sysprof, &frame);
	st_sysprof_sequence_add(sysprof->sequence, &frame);
}

static void put_frame(Sysprof *sysprof, const StSysprofFrame *frame, bool is_listed)
{
	int64_t time_ns = is_listed ? sysprof->machine->latest_ns : frame->time_ns;
	StRecord record = {
		ST_RECORD(ST_RECORD_SAMPLE, time_ns, frame->pid, ST_ID_NONE, frame->cpu)};
	if (st_sysprof_is_sample(frame))
		put_sample(sysprof, frame, &record);
	else if (st_sysprof_is_mark(frame))
		put_mark(sysprof, frame, &record);
	else if (st_sysprof_is_change(frame))
		st_sysprof_processes_put(sysprof->processes, frame, time_ns, is_listed,
					 &sysprof->machine->collector);
}

static StReadStatus end(Sysprof *sysprof, GError **error)
{
	const char *name = st_input_name(sysprof->input);
	if (sysprof->damage)
		st_record_incomplete(&sysprof->machine->collector, sysprof->machine->latest_ns,
				     "%s %s at byte %" PRIu64 "; the frames before that were read",
				     st_text_basename(name), sysprof->damage,
				     st_input_offset(sysprof->input));
	if (!sysprof->has_samples)
		st_notes_add(sysprof->notes, "%s has no samples", name);
	st_chain_summarize(&sysprof->chain);
	return st_input_check(sysprof->input, error) ? ST_READ_END : ST_READ_ERROR;
}

static StReadStatus sysprof_read(StReader *reader, StBatch *batch, GError **error)
{
	Sysprof *sysprof = (Sysprof *)reader;
	sysprof->machine->next = &batch->collector;
	if (!sysprof->has_begun)
		begin(sysprof);

	StSysprofFrame frame;
	bool is_listed;
	if (st_sysprof_sequence_peek(sysprof->sequence, &frame, &is_listed)) {
		put_frame(sysprof, &frame, is_listed);
		st_sysprof_sequence_drop(sysprof->sequence);
	} else if (sysprof->has_ended) {
		return end(sysprof, error);
	} else {
		take_in(sysprof);
	}
	bool needs_input = !sysprof->has_ended &&
			   !st_sysprof_sequence_peek(sysprof->sequence, &frame, &is_listed);
	reader->stream = needs_input ? sysprof->input : NULL;
	return ST_READ_MORE;
}

const StReaderClass st_sysprof_reader = {
	.name = "sysprof",
	.description = "Read Sysprof captures: samples, raw stacks and marks",
	.help = "Reads a .syscap file or stream. Raw stacks (the STACK_USER frames of elfutils' "
		"eu-stacktrace) are unwound here, which needs the recorded binaries. Symbols that "
		"the capture embeds are used, and frames of other types are skipped.",
	.params = {st_search_params},
	.recognize = recognize,
	.open = sysprof_open,
	.read = sysprof_read,
	.free = sysprof_free,
};
