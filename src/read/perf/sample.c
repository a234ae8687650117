#include "read/perf/sample.h"

/* The default of kernel.perf_event_max_stack. */
#define USUAL_MAX_STACK 127
#define BRANCH_COUNTERS (1 << 19)
#define BRANCH_BYTES 24

typedef struct {
	StBytes chain, branches, registers, stack;
	uint64_t abi;
	bool is_damaged;
} Fields;

static StBytes take_array(StBytes *bytes, uint64_t count, size_t item_bytes)
{
	return st_bytes_slice(bytes, MIN(count, UINT32_MAX) * item_bytes);
}

static Fields parse(const struct perf_event_attr *attr, StBytes bytes)
{
	uint64_t type = attr->sample_type;
	Fields fields = {0};
	if (type & PERF_SAMPLE_CALLCHAIN)
		fields.chain = take_array(&bytes, st_bytes_u64(&bytes), 8);
	if (type & PERF_SAMPLE_RAW)
		st_bytes_take(&bytes, st_bytes_u32(&bytes));
	if (type & PERF_SAMPLE_BRANCH_STACK) {
		uint64_t count = st_bytes_u64(&bytes);
		st_bytes_take(&bytes,
			      attr->branch_sample_type & PERF_SAMPLE_BRANCH_HW_INDEX ? 8 : 0);
		fields.branches = take_array(&bytes, count, BRANCH_BYTES);
		take_array(&bytes, attr->branch_sample_type & BRANCH_COUNTERS ? count : 0, 8);
	}
	if (type & PERF_SAMPLE_REGS_USER && (fields.abi = st_bytes_u64(&bytes)))
		fields.registers =
			take_array(&bytes, __builtin_popcountll(attr->sample_regs_user), 8);
	if (type & PERF_SAMPLE_STACK_USER) {
		fields.stack = st_bytes_slice(&bytes, st_bytes_u64(&bytes));
		uint64_t valid_bytes = fields.stack.left ? st_bytes_u64(&bytes) : 0;
		fields.stack.left = MIN(fields.stack.left, valid_bytes);
	}
	fields.is_damaged = bytes.overrun;
	return fields;
}

/* A recording that was cut short has no features; but perf asks for all of a CPU's registers. */
static StArch find_arch(const char *name, uint64_t mask)
{
	const uint64_t x86_mask = 0xff0fff, arm_mask = 0x1ffffffff;
	if (name ? g_str_equal(name, "x86_64") : mask == x86_mask)
		return ST_ARCH_X86_64;
	if (name ? g_str_equal(name, "aarch64") || g_str_equal(name, "arm64")
		 : (mask & 0xffffffffff) == arm_mask)
		return ST_ARCH_AARCH64;
	return ST_ARCH_OTHER;
}

/* With `--call-graph lbr`, the CPU keeps the innermost calls: at most 32, and often fewer. */
static void add_branches(StChain *chain, StBytes branches)
{
	while (branches.left) {
		st_chain_add(chain, st_bytes_u64(&branches), NULL);
		st_bytes_take(&branches, BRANCH_BYTES - 8);
	}
	chain->problem = "LBR keeps only the innermost calls";
}

static void add_ip(StChain *chain, const StPerfRecord *record, uint64_t ip)
{
	bool is_guest =
		(record->misc & PERF_RECORD_MISC_CPUMODE_MASK) >= PERF_RECORD_MISC_GUEST_KERNEL;
	if (!chain->n_frames)
		st_chain_add(chain, is_guest ? 0 : ip, is_guest ? "[guest]" : NULL);
}

void st_perf_sample_read_stack(const StPerfHeader *header, const StPerfRecord *record,
			       const StPerfOrigin *origin, StChain *chain, StMachine *machine)
{
	const struct perf_event_attr *attr = &origin->event->attr;
	Fields fields = parse(attr, origin->rest);
	bool is_in_user = (record->misc & PERF_RECORD_MISC_CPUMODE_MASK) == PERF_RECORD_MISC_USER;
	st_chain_begin(chain);
	st_chain_add_recorded(chain, fields.chain);
	if (chain->n_frames >= (attr->sample_max_stack ? attr->sample_max_stack : USUAL_MAX_STACK))
		chain->problem = "call chain at perf_event_max_stack";
	if (!is_in_user)
		add_ip(chain, record, origin->ip);

	if (fields.is_damaged) {
		chain->problem = "damaged record";
	} else if (fields.abi && attr->sample_type & PERF_SAMPLE_STACK_USER &&
		   !chain->has_user_part) {
		StSnapshot snapshot = {.stack = fields.stack};
		if (fields.abi == PERF_SAMPLE_REGS_ABI_64)
			snapshot.arch = find_arch(header->arch, attr->sample_regs_user);
		st_snapshot_read_registers(&snapshot, attr->sample_regs_user, fields.registers);
		snapshot.is_precise = is_in_user && record->misc & PERF_RECORD_MISC_EXACT_IP &&
				      snapshot.registers.pc == origin->ip;
		st_chain_add_unwound(chain, st_machine_space(machine, origin->pid), &snapshot);
	} else if (attr->branch_sample_type & PERF_SAMPLE_BRANCH_CALL_STACK &&
		   fields.branches.left) {
		add_ip(chain, record, origin->ip);
		add_branches(chain, fields.branches);
	} else if (!(attr->sample_type & PERF_SAMPLE_CALLCHAIN)) {
		chain->problem = "recorded without --call-graph";
	} else if (!chain->n_frames) {
		chain->problem = "empty call chain";
	}
	add_ip(chain, record, origin->ip);
}
