/* source.stacktrace.sysprof: Sysprof's captures, as files or streams. */
#include <inttypes.h>

#include "base/text.h"
#include "read/reader.h"
#include "read/samples/chain.h"
#include "read/samples/machine.h"
#include "read/samples/order.h"
#include "read/sysprof/embedded.h"

#define MAGIC 0xFDCA975E
#define HEADER_BYTES 256
/* Nothing says when every CPU's buffer has been drained, so frames wait this long for others. */
#define FILE_DISORDER_NS INT64_C(10000000000)
#define STREAM_DISORDER_NS 1000000000
#define ORDER_LIMIT_BYTES (32 << 20)
#define KERNEL_START UINT64_C(0xff00000000000000)

typedef struct {
	StReader reader;
	StNotes *notes;
	StInput *input;
	StOrder *order;
	StMachine *machine;
	StEmbedded *embedded;
	StChain chain;
	bool has_samples, has_begun, has_ended;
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
	sysprof->order = st_order_new(ORDER_LIMIT_BYTES);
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
	st_order_free(sysprof->order);
	st_input_free(sysprof->input);
	g_free(sysprof);
}

static void begin(Sysprof *sysprof)
{
	sysprof->has_begun = true;
	/* No frame maps the kernel. */
	st_record_put(
		&sysprof->machine->recorder,
		&(StRecord){ST_RECORD(ST_RECORD_MAP, 0, ST_ID_NONE, ST_ID_NONE, ST_ID_NONE),
			    .map = {KERNEL_START, -KERNEL_START, KERNEL_START, ST_KERNEL_PATH}});
	if (st_input_size(sysprof->input) < 0) {
		st_names_set_live(sysprof->machine->names);
		return;
	}

	/* Sysprof adds the symbols last. */
	uint64_t start = st_input_offset(sysprof->input);
	const char *damage;
	for (StSysprofFrame frame; st_sysprof_next_frame(sysprof->input, &frame, &damage);)
		st_embedded_add(sysprof->embedded, &frame);
	st_input_seek(sysprof->input, start);
}

static int64_t take_tid(StBytes *body, int64_t pid)
{
	int64_t tid = (int32_t)st_bytes_u32(body);
	return tid > 0 || pid == 0 ? tid : ST_ID_NONE;
}

static void add_addresses(Sysprof *sysprof, StBytes body, StRecord *sample)
{
	StChain *chain = &sysprof->chain;
	size_t count = st_bytes_u32(&body) & 0xffff;
	sample->tid = take_tid(&body, sample->pid);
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
static void add_snapshot(Sysprof *sysprof, StBytes body, StRecord *sample)
{
	enum { X86_MASK = 0xff01ff, X86_REGISTERS = 17, ABI_64 = 2 };
	uint64_t stack_bytes = st_bytes_u64(&body);
	sample->tid = take_tid(&body, sample->pid);
	st_bytes_u32(&body);
	StSnapshot snapshot = {.stack = st_bytes_slice(&body, stack_bytes)};
	uint32_t count = st_bytes_u32(&body), abi = st_bytes_u32(&body);
	if (count == X86_REGISTERS && abi == ABI_64)
		snapshot.arch = ST_ARCH_X86_64;
	st_snapshot_read_registers(&snapshot, X86_MASK, body);
	st_chain_add_unwound(&sysprof->chain, st_machine_space(sysprof->machine, sample->pid),
			     &snapshot);
	if (snapshot.arch == ST_ARCH_OTHER)
		sysprof->chain.problem =
			body.overrun ? "damaged record" : "registers of no known layout";
}

static void put_sample(Sysprof *sysprof, const StSysprofFrame *frame, StRecord *sample)
{
	sample->kind = ST_RECORD_SAMPLE;
	sample->name = "sysprof";
	st_chain_begin(&sysprof->chain);
	(frame->type == ST_SYSPROF_SAMPLE ? add_addresses : add_snapshot)(sysprof, frame->body,
									  sample);
	st_chain_put(&sysprof->chain, sample, &sysprof->machine->recorder);
}

static char *take_field(StBytes *body, size_t size)
{
	const char *field = (const char *)st_bytes_take(body, size);
	return g_strndup(field ? field : "", field ? size : 0);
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
	mark->kind = ST_RECORD_MARK;
	mark->tid = ST_ID_NONE;
	mark->name = name;
	mark->args = args;
	mark->n_args = G_N_ELEMENTS(args) - (is_log || !duration_ns);
	st_record_put(&sysprof->machine->recorder, mark);
}

static bool read_mapping(StBytes body, StMap *map)
{
	map->address = st_bytes_u64(&body);
	uint64_t end = st_bytes_u64(&body);
	map->size = end - map->address;
	map->offset = st_bytes_u64(&body);
	st_bytes_u64(&body);
	map->path = st_bytes_string(&body);
	bool is_whole = !body.overrun && end > map->address;
	/* Since Sysprof 45. */
	if (st_bytes_u8(&body) == '@')
		map->build_id = st_bytes_string(&body);
	return is_whole;
}

static void put_change(Sysprof *sysprof, const StSysprofFrame *frame, StRecord *record)
{
	StBytes body = frame->body;
	g_autofree char *program = NULL;
	if (frame->type == ST_SYSPROF_MAP) {
		record->kind = ST_RECORD_MAP;
		if (!read_mapping(body, &record->map))
			return;
	} else if (frame->type == ST_SYSPROF_PROCESS) {
		const char *command = st_bytes_string(&body);
		program = g_strndup(command,
				    *command == '/' ? strcspn(command, " ") : strlen(command));
		record->kind = ST_RECORD_THREAD_NAME;
		record->name = *command == '/' ? st_text_basename(program) : program;
	} else if (frame->type == ST_SYSPROF_FORK) {
		record->kind = ST_RECORD_FORK;
		record->parent_pid = record->parent_tid = frame->pid;
		record->pid = record->tid = (int32_t)st_bytes_u32(&body);
	} else {
		record->kind = ST_RECORD_THREAD_EXIT;
	}
	if (frame->pid >= 0 && record->pid >= 0 && !body.overrun)
		st_record_put(&sysprof->machine->recorder, record);
}

typedef void Put(Sysprof *sysprof, const StSysprofFrame *frame, StRecord *record);

static Put *const handlers[UINT8_MAX + 1] = {
	[ST_SYSPROF_SAMPLE] = put_sample, [ST_SYSPROF_STACK_USER] = put_sample,
	[ST_SYSPROF_MARK] = put_mark,	  [ST_SYSPROF_LOG] = put_mark,
	[ST_SYSPROF_MAP] = put_change,	  [ST_SYSPROF_PROCESS] = put_change,
	[ST_SYSPROF_FORK] = put_change,	  [ST_SYSPROF_EXIT] = put_change,
};

static void take_in(Sysprof *sysprof)
{
	StSysprofFrame frame;
	const char *damage = NULL;
	if (!st_sysprof_next_frame(sysprof->input, &frame, &damage)) {
		if (damage)
			st_notes_add(sysprof->notes,
				     "%s %s at byte %" PRIu64 "; the frames before that were read",
				     st_input_name(sysprof->input), damage,
				     st_input_offset(sysprof->input));
		sysprof->has_ended = true;
		st_order_release(sysprof->order, INT64_MAX);
		return;
	}

	bool is_stream = st_input_size(sysprof->input) < 0;
	if (is_stream)
		st_embedded_add(sysprof->embedded, &frame);
	if (!handlers[frame.type])
		return;
	int64_t time_ns = CLAMP(frame.time_ns, 0, ST_TIME_LIMIT_NS);
	if (handlers[frame.type] == put_sample) {
		sysprof->has_samples = true;
		st_order_release(sysprof->order,
				 time_ns - (is_stream ? STREAM_DISORDER_NS : FILE_DISORDER_NS));
	}
	/* What runs already is listed first, with the time of the listing. */
	bool is_listed = !sysprof->has_samples &&
			 (frame.type == ST_SYSPROF_MAP || frame.type == ST_SYSPROF_PROCESS);
	st_order_add(sysprof->order, is_listed ? 0 : time_ns, frame.whole, false);
}

static StReadStatus sysprof_read(StReader *reader, StBatch *batch, GError **error)
{
	Sysprof *sysprof = (Sysprof *)reader;
	sysprof->machine->next = &batch->recorder;
	if (!sysprof->has_begun)
		begin(sysprof);

	const StOrdered *oldest = st_order_peek(sysprof->order);
	if (oldest) {
		StSysprofFrame frame = st_sysprof_frame(st_bytes(oldest->bytes, oldest->size));
		int64_t time_ns = oldest->time_ns ? oldest->time_ns : sysprof->machine->latest_ns;
		StRecord record = {ST_RECORD(0, time_ns, MAX(frame.pid, ST_ID_NONE),
					     MAX(frame.pid, ST_ID_NONE),
					     MAX(frame.cpu, ST_ID_NONE))};
		Put *put = handlers[frame.type];
		g_assert(put);
		put(sysprof, &frame, &record);
		st_order_drop(sysprof->order);
	} else if (!sysprof->has_ended) {
		take_in(sysprof);
	} else {
		if (!sysprof->has_samples)
			st_notes_add(sysprof->notes, "%s has no samples",
				     st_input_name(sysprof->input));
		st_chain_summarize(&sysprof->chain);
		return st_input_check(sysprof->input, error) ? ST_READ_END : ST_READ_ERROR;
	}
	reader->stream =
		sysprof->has_ended || st_order_peek(sysprof->order) ? NULL : sysprof->input;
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
