#include "symbols/unwind.h"

#include <inttypes.h>

#include "symbols/unwind-rule.h"
#include "symbols/x86.h"

#define CACHE_BITS 14
#define SIGNAL_REGISTERS_OFFSET 312
#define SIGNAL_FPSIMD_OFFSET 592

/*
 * A place in the code, with its rule. In the cache, `owner` is a space's version and the address is
 * a run-time one. In the table of rules, they are an image and its own address.
 */
typedef struct {
	uint64_t owner, address;
	uint32_t variant; /* The architecture, and whether the address is exact. */
	const StRule *rule;
} Entry;

struct StUnwinder {
	StNotes *notes;
	Entry *cache;
	GHashTable *rules;
	GHashTable *explained; /* Paths, by their pointers. */
	GArray *addresses;
	uint64_t guessed_stacks;
};

typedef struct {
	StUnwindState state;
	StUnwinder *unwinder;
	StSpace *space;
	uint64_t version;
	StArch arch;
	unsigned sp, fp;
	bool is_exact;	 /* The pc is that of the next instruction to run, not a return address. */
	bool is_chained; /* The last step followed a frame pointer. */
	uint64_t floor;	 /* No frame that is still to come lies below this. */
} Walk;

static const StRule unmapped = {ST_RULE_FRAME_POINTER, .problem = "address in no mapping"};
static const StRule generated = {ST_RULE_FRAME_POINTER, .problem = ST_PROBLEM_NO_RULES};
static const StRule missing = {ST_RULE_FRAME_POINTER, .problem = "binary not found"};

enum { NONE = ST_REGISTERS, PC };

/* DWARF's number for a register in perf's numbering; or NONE or PC. */
static unsigned translate_register(StArch arch, unsigned number)
{
	static const uint8_t x86[] = {0,    3,	  2,	1,    4, 5, 6,	7,  PC, NONE, NONE, NONE,
				      NONE, NONE, NONE, NONE, 8, 9, 10, 11, 12, 13,   14,   15};
	if (arch == ST_ARCH_X86_64)
		return number < sizeof(x86) ? x86[number] : NONE;
	return number == ST_REGISTERS ? PC : MIN(number, NONE);
}

void st_snapshot_read_registers(StSnapshot *snapshot, uint64_t mask, StBytes values)
{
	StRegisters *registers = &snapshot->registers;
	registers->known = registers->pc = 0;
	for (; mask && snapshot->arch != ST_ARCH_OTHER; mask &= mask - 1) {
		unsigned reg = translate_register(snapshot->arch, __builtin_ctzll(mask));
		uint64_t value = st_bytes_u64(&values);
		if (reg == PC) {
			registers->pc = value;
		} else if (reg != NONE && !values.overrun) {
			registers->values[reg] = value;
			registers->known |= UINT64_C(1) << reg;
		}
	}
}

static guint entry_hash(const void *pointer)
{
	const Entry *entry = pointer;
	return (entry->address + (entry->owner << 20) + (entry->owner >> 32)) *
		       0x9e3779b97f4a7c15 >>
	       32;
}

static gboolean entry_equal(const void *left, const void *right)
{
	const Entry *a = left, *b = right;
	return a->address == b->address && a->owner == b->owner && a->variant == b->variant;
}

StUnwinder *st_unwinder_new(StNotes *notes)
{
	StUnwinder *unwinder = g_new0(StUnwinder, 1);
	unwinder->notes = notes;
	unwinder->cache = g_new0(Entry, 1 << CACHE_BITS);
	unwinder->rules = g_hash_table_new_full(entry_hash, entry_equal, g_free,
						(GDestroyNotify)st_rule_free);
	unwinder->explained = g_hash_table_new(NULL, NULL);
	unwinder->addresses = g_array_new(FALSE, FALSE, sizeof(uint64_t));
	return unwinder;
}

void st_unwinder_free(StUnwinder *unwinder)
{
	g_array_unref(unwinder->addresses);
	g_hash_table_unref(unwinder->explained);
	g_hash_table_unref(unwinder->rules);
	g_free(unwinder->cache);
	g_free(unwinder);
}

void st_unwinder_summarize(const StUnwinder *unwinder)
{
	if (unwinder->guessed_stacks)
		st_notes_add(unwinder->notes,
			     "stacks that followed frame pointers through code with no unwind "
			     "information: %" PRIu64
			     "; a function that keeps none hides its caller",
			     unwinder->guessed_stacks);
}

static const StRule *make_rule(Walk *walk, const Entry *wanted)
{
	StUnwinder *unwinder = walk->unwinder;
	StPlacement placement;
	if (!st_space_locate(walk->space, wanted->address, &placement))
		return &unmapped;
	const char *path = placement.map.path;
	if (!placement.image && st_image_is_anonymous(path))
		return &generated;
	if (!placement.image) {
		if (g_hash_table_add(unwinder->explained, (void *)path))
			st_notes_add(unwinder->notes, "the source cannot unwind through %s: %s",
				     path, placement.why);
		return &missing;
	}

	Entry key = {(uintptr_t)placement.image, placement.address, wanted->variant};
	StRule *rule = g_hash_table_lookup(unwinder->rules, &key);
	if (!rule) {
		rule = st_rule_new(placement.image, walk->arch, placement.address, walk->is_exact);
		g_hash_table_insert(unwinder->rules, g_memdup2(&key, sizeof(key)), rule);
	}
	return rule;
}

static const StRule *find_rule(Walk *walk)
{
	Entry key = {walk->version, walk->state.registers.pc - !walk->is_exact,
		     2 * walk->arch + walk->is_exact};
	Entry *slot = &walk->unwinder->cache[entry_hash(&key) >> (32 - CACHE_BITS)];
	if (G_UNLIKELY(!entry_equal(slot, &key))) {
		key.rule = make_rule(walk, &key);
		*slot = key;
	}
	return slot->rule;
}

/* Pointer authentication fills the bits above the address space, whose width is not recorded. */
static const StRule *find_rule_of_signed(Walk *walk)
{
	static const uint8_t widths[] = {52, 48, 47, 42, 39};
	for (size_t i = 0;; i++) {
		const StRule *rule = find_rule(walk);
		if (G_LIKELY(rule != &unmapped))
			return rule;
		/* A signal trampoline can be the very start of its mapping. */
		StPlacement placement;
		if (st_space_locate(walk->space, walk->state.registers.pc, &placement))
			return &generated;
		if (i == sizeof(widths))
			return rule;
		walk->state.registers.pc &= (UINT64_C(1) << widths[i]) - 1;
	}
}

static void set_register(StRegisters *registers, unsigned reg, uint64_t value, bool is_known)
{
	registers->values[reg] = value;
	registers->known = (registers->known & ~(UINT64_C(1) << reg)) | (uint64_t)is_known << reg;
}

static bool find_cfa(Walk *walk, const StRule *rule)
{
	StUnwindState *state = &walk->state;
	if (G_UNLIKELY(rule->cfa.ops))
		return st_unwind_evaluate(state, &rule->cfa, false, &state->cfa);
	if (G_LIKELY(st_unwind_register(state, rule->cfa.reg, &state->cfa))) {
		state->cfa += rule->cfa.offset;
		return true;
	}

	/* An AArch64 frame record does not tell the caller's sp; x29 points at the caller's own. */
	const StPlace *record =
		rule->cfa.reg == walk->sp ? st_rule_find_saved(rule, walk->fp) : NULL;
	if (!record || !st_unwind_register(state, walk->fp, &state->cfa))
		return false;
	state->cfa -= record->offset;
	return true;
}

static bool step_by_rule(Walk *walk, const StRule *rule)
{
	StUnwindState *state = &walk->state;
	if (!find_cfa(walk, rule))
		return false;
	if (!rule->is_signal_frame && state->cfa < walk->floor + !walk->is_exact)
		return st_unwind_fail(state, ST_PROBLEM_CORRUPT);

	uint64_t values[ST_REGISTERS], loaded = 0;
	for (size_t i = 0; i < rule->n_saved; i++) {
		const StPlace *place = &rule->saved[i];
		uint64_t address = state->cfa + place->offset;
		bool is_known = true;
		if (G_UNLIKELY(place->ops))
			is_known = st_unwind_evaluate(state, place, true, &values[i]);
		else if (address < walk->floor && walk->is_exact &&
			 (place->reg != ST_X86_RA || walk->arch != ST_ARCH_X86_64))
			/* An epilogue has popped it already, which compilers do not describe. */
			is_known = st_unwind_register(state, place->reg, &values[i]);
		else
			is_known = st_unwind_load(state, address, &values[i]);
		if (!is_known && place->reg == rule->return_register)
			return false;
		loaded |= (uint64_t)is_known << i;
	}

	StRegisters *registers = &state->registers;
	set_register(registers, walk->sp, state->cfa, true);
	for (size_t i = 0; i < rule->n_saved; i++)
		set_register(registers, rule->saved[i].reg, loaded >> i & 1 ? values[i] : 0,
			     loaded >> i & 1);
	walk->floor = registers->values[walk->sp];
	walk->is_exact = rule->is_signal_frame;
	walk->is_chained = false;
	return st_unwind_register(state, rule->return_register, &registers->pc);
}

/* On both architectures it points at the caller's frame pointer, and then the return address. */
static bool step_by_frame_pointer(Walk *walk, const StRule *rule)
{
	StUnwindState *state = &walk->state;
	StRegisters *registers = &state->registers;
	uint64_t record, next;
	if (!st_unwind_register(state, walk->fp, &record))
		return st_unwind_fail(state, rule->problem);

	if (rule->kind == ST_RULE_LINK_REGISTER) {
		if (!st_unwind_register(state, ST_ARM_RA, &registers->pc))
			return false;
		next = record;
	} else if (!record && walk->is_chained) {
		return st_unwind_fail(state, NULL);
	} else if (record < walk->floor || record % 8 || !st_unwind_load(state, record, &next) ||
		   !st_unwind_load(state, record + 8, &registers->pc)) {
		bool is_beyond = walk->is_chained && record >= walk->floor && record % 8 == 0 &&
				 record - walk->floor < 1 << 20;
		return st_unwind_fail(state, is_beyond ? ST_PROBLEM_SHORT : rule->problem);
	} else {
		walk->floor = record + 16;
	}
	registers->known = 0;
	set_register(registers, walk->fp, next, true);
	set_register(registers, walk->sp, walk->floor, walk->arch == ST_ARCH_X86_64);
	walk->is_exact = false;
	walk->is_chained = true;
	return true;
}

/*
 * Linux does not describe AArch64's signal trampoline. Its struct rt_sigframe is known by the
 * header of the floating-point context, which follows the general registers.
 */
static bool is_arm_signal_frame(StUnwindState *state, uint64_t frame)
{
	const uint64_t fpsimd_header = UINT64_C(528) << 32 | 0x46508001;
	uint64_t header;
	return st_unwind_load(state, frame + SIGNAL_FPSIMD_OFFSET, &header) &&
	       header == fpsimd_header;
}

static bool find_arm_signal_frame(Walk *walk, uint64_t *frame)
{
	StUnwindState *state = &walk->state;
	if (st_unwind_register(state, ST_ARM_SP, frame))
		return is_arm_signal_frame(state, *frame);

	/* Without the sp: x29 points above the signal frame, at a copy of the x29 in it. */
	uint64_t record, wanted, saved;
	if (!st_unwind_register(state, ST_ARM_FP, &record) ||
	    !st_unwind_load(state, record, &wanted) || walk->floor < state->stack_address)
		return false;
	for (*frame = walk->floor; *frame < record && record - *frame > SIGNAL_FPSIMD_OFFSET;
	     *frame += 8)
		if (is_arm_signal_frame(state, *frame) &&
		    st_unwind_load(state, *frame + SIGNAL_REGISTERS_OFFSET + 8 * ST_ARM_FP,
				   &saved) &&
		    saved == wanted)
			return true;
	return false;
}

static bool step_over_arm_signal(Walk *walk)
{
	StUnwindState *state = &walk->state;
	uint64_t frame;
	if (walk->arch != ST_ARCH_AARCH64 || !find_arm_signal_frame(walk, &frame))
		return false;

	StRegisters *registers = &state->registers;
	for (unsigned reg = 0; reg < ST_REGISTERS; reg++) {
		uint64_t value;
		bool is_known =
			st_unwind_load(state, frame + SIGNAL_REGISTERS_OFFSET + 8 * reg, &value);
		set_register(registers, reg, value, is_known);
	}
	st_unwind_load(state, frame + SIGNAL_REGISTERS_OFFSET + 8 * ST_REGISTERS, &registers->pc);
	walk->floor = registers->values[ST_ARM_SP];
	walk->is_exact = true;
	walk->is_chained = false;
	return true;
}

/* Walks from frame to frame, and returns why it stopped early, or NULL. */
static const char *follow(Walk *walk, GArray *addresses, size_t *count, bool *is_guessed)
{
	StUnwindState *state = &walk->state;
	const char *if_unmapped = NULL;
	while (*count < addresses->len) {
		if (walk->arch == ST_ARCH_X86_64)
			set_register(&state->registers, ST_X86_RA, state->registers.pc, true);
		const StRule *rule = walk->arch == ST_ARCH_AARCH64 && !walk->is_exact
					     ? find_rule_of_signed(walk)
					     : find_rule(walk);
		if (rule == &unmapped && if_unmapped)
			return if_unmapped;

		/* Nothing called a signal trampoline, so its address is not inside a call. */
		uint64_t pc = state->registers.pc;
		uint64_t *address = &g_array_index(addresses, uint64_t, (*count)++);
		*address = pc - !(walk->is_exact || rule->is_signal_frame);
		*is_guessed |= walk->is_chained;
		if_unmapped = ST_PROBLEM_CORRUPT;
		if (rule->kind == ST_RULE_OUTERMOST)
			return NULL;
		if (rule->kind == ST_RULE_OTHER_STACK)
			return "Go switched stacks";
		bool may_be_trampoline =
			rule->is_signal_frame || rule->kind == ST_RULE_FRAME_POINTER;
		if (may_be_trampoline && step_over_arm_signal(walk))
			*address = pc;
		else if (rule->kind == ST_RULE_CFA ? !step_by_rule(walk, rule)
						   : !step_by_frame_pointer(walk, rule))
			return state->problem;
		if (walk->is_exact)
			if_unmapped = NULL;
		else if (walk->is_chained)
			if_unmapped = rule->problem;
	}
	return ST_PROBLEM_CORRUPT;
}

/*
 * Makes the pc and the stack pointer agree where the instruction at the pc has run already: a call
 * is undone, and after any other change to the frame the pc moves on. Returns false after a return,
 * whose address now lies below the copy of the stack.
 */
static bool reconcile(Walk *walk)
{
	StUnwindState *state = &walk->state;
	size_t size;
	const uint8_t *code = st_space_borrow_code(walk->space, state->registers.pc, &size);
	StX86Instruction instruction = st_x86_decode(st_bytes(code, size));
	uint64_t next = state->registers.pc + instruction.size, pushed;
	switch (instruction.effect) {
	case ST_X86_OTHER:
		break;
	case ST_X86_MOVE:
		state->registers.pc = next;
		break;
	case ST_X86_CALL:
		if (st_unwind_load(state, walk->floor, &pushed) && pushed == next)
			state->registers.values[walk->sp] = walk->floor += 8;
		break;
	case ST_X86_RETURN:
		return false;
	}
	return true;
}

StUnwound st_unwind(StUnwinder *unwinder, StSpace *space, const StSnapshot *snapshot)
{
	bool is_x86 = snapshot->arch == ST_ARCH_X86_64;
	Walk walk = {
		.state = {.registers = snapshot->registers, .stack = snapshot->stack},
		.unwinder = unwinder,
		.space = space,
		.version = st_space_version(space),
		.arch = snapshot->arch,
		.sp = is_x86 ? ST_X86_SP : ST_ARM_SP,
		.fp = is_x86 ? ST_X86_FP : ST_ARM_FP,
		.is_exact = true,
	};
	if (snapshot->arch == ST_ARCH_OTHER)
		return (StUnwound){.problem = "only x86-64 and AArch64 code is unwound"};
	if (!snapshot->registers.pc || !st_unwind_register(&walk.state, walk.sp, &walk.floor))
		return (StUnwound){.problem = "a register was not recorded"};
	walk.state.stack_address = walk.floor;

	/* All frames but a leaf's hold a return address, so more than this is a loop. */
	g_array_set_size(unwinder->addresses, snapshot->stack.left / 8 + 4);
	uint64_t *addresses = (uint64_t *)unwinder->addresses->data;
	StUnwound unwound = {addresses};
	bool is_guessed = false;
	if (is_x86 && snapshot->is_precise && !reconcile(&walk))
		unwound = (StUnwound){addresses, 1, "precise sample at a return"};
	else
		unwound.problem =
			follow(&walk, unwinder->addresses, &unwound.n_addresses, &is_guessed);
	addresses[0] = snapshot->registers.pc;
	unwinder->guessed_stacks += is_guessed;
	return unwound;
}
