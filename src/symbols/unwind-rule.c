/* Rules from call frame information; where there is none, from what the code itself shows. */
#include "symbols/unwind-rule.h"

#include <dwarf.h>
#include <gelf.h>
#include <stdlib.h>

#include "base/text.h"

static StRule *rule_new(StRuleKind kind, StArch arch, const StPlace *saved, size_t n_saved)
{
	StRule *rule = g_malloc0(sizeof(StRule) + n_saved * sizeof(StPlace));
	rule->kind = kind;
	rule->return_register = arch == ST_ARCH_X86_64 ? ST_X86_RA : ST_ARM_RA;
	rule->problem = ST_PROBLEM_NO_RULES;
	rule->n_saved = n_saved;
	g_assert(n_saved <= ST_REGISTERS);
	for (size_t i = 0; i < n_saved; i++)
		rule->saved[i] = saved[i];
	return rule;
}

void st_rule_free(StRule *rule)
{
	for (size_t i = 0; i < rule->n_saved; i++)
		g_free(rule->saved[i].ops);
	g_free(rule->cfa.ops);
	g_free(rule);
}

static StPlace expression(uint32_t reg, const Dwarf_Op *ops, size_t n_ops)
{
	return (StPlace){reg, n_ops, 0, g_memdup2(ops, n_ops * sizeof(Dwarf_Op))};
}

/* glibc describes AArch64's _dl_runtime_resolve without the 16 bytes that the stub pushed. */
static void cover_return_address(StRule *rule)
{
	const StPlace *link = st_rule_find_saved(rule, ST_ARM_RA);
	if (!link || link->offset != 8 || rule->is_signal_frame || rule->cfa.ops)
		return;
	rule->cfa.offset = (int64_t)((uint64_t)rule->cfa.offset + 16);
	for (size_t i = 0; i < rule->n_saved; i++)
		rule->saved[i].offset = (int64_t)((uint64_t)rule->saved[i].offset - 16);
}

static StRule *convert(Dwarf_Frame *frame, StArch arch)
{
	bool is_signal_frame = false;
	int return_register = dwarf_frame_info(frame, NULL, NULL, &is_signal_frame);
	Dwarf_Op *cfa;
	size_t n_cfa;
	if (return_register < 0 || return_register >= ST_REGISTERS ||
	    dwarf_frame_cfa(frame, &cfa, &n_cfa) || !n_cfa)
		return NULL;

	StRuleKind kind = ST_RULE_CFA;
	StPlace saved[ST_REGISTERS];
	size_t n_saved = 0;
	for (int reg = 0; reg <= (arch == ST_ARCH_X86_64 ? ST_X86_RA : ST_ARM_SP); reg++) {
		Dwarf_Op memory[3], *ops;
		size_t n_ops;
		if (dwarf_frame_register(frame, reg, memory, &ops, &n_ops))
			continue;
		/* libdw also calls "undefined" what no rule mentions, callee-saved or not. */
		if (!n_ops && ops && reg == return_register)
			kind = ST_RULE_OUTERMOST;
		if (!n_ops)
			continue;
		bool is_from_cfa = n_ops == 2 && ops[0].atom == DW_OP_call_frame_cfa;
		if (is_from_cfa && ops[1].atom == DW_OP_plus_uconst)
			saved[n_saved++] = (StPlace){reg, .offset = (int64_t)ops[1].number};
		else if (!is_from_cfa || ops[1].atom != DW_OP_stack_value ||
			 reg != (arch == ST_ARCH_X86_64 ? ST_X86_SP : ST_ARM_SP))
			saved[n_saved++] = expression(reg, ops, n_ops);
	}

	StRule *rule = rule_new(kind, arch, saved, n_saved);
	rule->is_signal_frame = is_signal_frame;
	rule->return_register = return_register;
	rule->cfa = n_cfa == 1 && cfa->atom == DW_OP_bregx
			    ? (StPlace){cfa->number, .offset = (int64_t)cfa->number2}
			    : expression(0, cfa, n_cfa);
	cover_return_address(rule);
	return rule;
}

static StRule *from_table(StFrameTable table, StImage *image, StArch arch, uint64_t address)
{
	Dwarf_Frame *frame = st_image_find_frame(image, table, address);
	if (!frame)
		return NULL;
	StRule *rule = convert(frame, arch);
	free(frame);
	return rule;
}

/* During sigreturn(), the pc is just past the trampoline's last instruction. */
static StRule *from_ended_trampoline(StImage *image, StArch arch, uint64_t address)
{
	StRule *rule = from_table(ST_EH_FRAME, image, arch, address - 1);
	if (rule && !rule->is_signal_frame)
		g_clear_pointer(&rule, st_rule_free);
	return rule;
}

/* For code that has pushed `pushed_bytes` since it was called, and saved nothing. */
static StRule *frameless(StArch arch, int64_t pushed_bytes)
{
	bool is_x86 = arch == ST_ARCH_X86_64;
	StRule *rule = rule_new(ST_RULE_CFA, arch, &(StPlace){ST_X86_RA, .offset = -8}, is_x86);
	rule->cfa = (StPlace){is_x86 ? ST_X86_SP : ST_ARM_SP, .offset = pushed_bytes + 8 * is_x86};
	return rule;
}

/*
 * What x86-64's .plt has pushed at `offset`. Its first 16 bytes push twice and enter the dynamic
 * linker; each later stub pushes its index, in the instruction that ends at its byte 11.
 */
static int64_t x86_stub_pushed_bytes(uint64_t offset)
{
	if (offset < 16)
		return offset < 6 ? 8 : 16;
	return offset % 16 < 11 ? 0 : 8;
}

/* Linkers describe no stubs on AArch64, and some describe none on x86-64. */
static StRule *from_stub(StImage *image, StArch arch, uint64_t address)
{
	Elf *elf = st_image_borrow_elf(image);
	for (Elf_Scn *section = NULL; (section = elf_nextscn(elf, section));) {
		GElf_Shdr header;
		const char *name = st_section_describe(elf, section, &header);
		if (!st_section_is_plt(name) || address - header.sh_addr >= header.sh_size)
			continue;

		uint64_t offset = address - header.sh_addr;
		if (!g_str_equal(name, ".plt"))
			return frameless(arch, 0);
		if (arch == ST_ARCH_X86_64)
			return frameless(arch, x86_stub_pushed_bytes(offset));
		/* On AArch64 only the first stub, which leads to the dynamic linker, pushes. */
		size_t size;
		const uint8_t *code = st_image_borrow_code(image, header.sh_addr, &size);
		StBytes before = st_bytes(code, offset < 32 ? MIN(offset, size) : 0);
		while (before.left)
			if (st_bytes_u32(&before) == 0xa9bf7bf0) /* stp x16, x30, [sp, #-16]! */
				return frameless(arch, 16);
		return frameless(arch, 0);
	}
	return NULL;
}

/* A Go function has its return address above its frame on x86-64, and at its bottom on AArch64. */
static StRule *from_go_table(StImage *image, StArch arch, uint64_t address)
{
	const StGoTable *table = st_image_borrow_go_table(image);
	StGoFunction function;
	if (!st_go_function_find(table, address, &function))
		return NULL;
	if (function.is_outermost)
		return rule_new(ST_RULE_OUTERMOST, arch, NULL, 0);
	if (function.switches_stacks)
		return rule_new(ST_RULE_OTHER_STACK, arch, NULL, 0);

	int64_t frame_bytes = st_go_frame_bytes(table, &function, address);
	if (frame_bytes < 0)
		return NULL;
	if (arch == ST_ARCH_X86_64 || !frame_bytes)
		return frameless(arch, frame_bytes);
	StRule *rule =
		rule_new(ST_RULE_CFA, arch, &(StPlace){ST_ARM_RA, .offset = -frame_bytes}, 1);
	rule->cfa = (StPlace){ST_ARM_SP, .offset = frame_bytes};
	return rule;
}

static bool code_is(StImage *image, uint64_t address, const char *wanted)
{
	size_t size;
	const uint8_t *code = st_image_borrow_code(image, address, &size);
	return code && size >= strlen(wanted) && !memcmp(code, wanted, strlen(wanted));
}

/* Around `push %rbp; mov %rsp, %rbp` and at `ret`, the frame pointer is the caller's. */
static StRule *from_x86_code(StImage *image, uint64_t address)
{
	const StSymbol *symbol = st_symtab_find(st_image_borrow_symtab(image), address);
	if ((symbol && symbol->start == address) || code_is(image, address, "\xc3") ||
	    code_is(image, address, "\x55\x48\x89\xe5"))
		return frameless(ST_ARCH_X86_64, 0);
	if (!symbol)
		return code_is(image, address - 1, "\x55\x48\x89\xe5")
			       ? frameless(ST_ARCH_X86_64, 8)
			       : NULL;

	/* Compilers put other instructions between the two, and leave both out of leaves. */
	uint64_t start = symbol->start + 4 * code_is(image, symbol->start, "\xf3\x0f\x1e\xfa");
	if (address == start)
		return frameless(ST_ARCH_X86_64, 0);
	if (!code_is(image, start, "\x55"))
		return NULL;
	for (uint64_t at = start + 1; at < MIN(symbol->end, start + 32); at++)
		if (code_is(image, at, "\x48\x89\xe5"))
			return address <= at ? frameless(ST_ARCH_X86_64, 8) : NULL;
	return NULL;
}

/*
 * Follows one path through AArch64 code. If it sets x29 or leaves the function before it calls or
 * reloads x30, there is no frame record now, and x30 holds the return address.
 */
static StRule *from_arm_code(StImage *image, uint64_t address)
{
	enum { MAX_STEPS = 256 };
	const StSymbol *symbol = st_symtab_find(st_image_borrow_symtab(image), address);
	if (symbol && symbol->start == address)
		return frameless(ST_ARCH_AARCH64, 0);
	for (size_t i = 0; i < MAX_STEPS; i++) {
		size_t size;
		const uint8_t *code = st_image_borrow_code(image, address, &size);
		StBytes bytes = st_bytes(code, size);
		uint32_t word = st_bytes_u32(&bytes);
		bool calls = word >> 26 == 0x25 || word >> 10 == 0x358fc0;
		bool reloads = (word & 0xfe407c1f) == 0xa840781d; /* ldp x29, x30, ... */
		bool jumps_afar = word >> 10 == 0x3587c0; /* br: a switch, or a tail call. */
		if (bytes.overrun || calls || reloads || jumps_afar)
			return NULL;

		bool sets_frame = (word & 0xffc003ff) == 0x910003fd; /* add x29, sp, #N */
		bool jumps = word >> 26 == 0x05, returns = word >> 12 == 0xd65f0;
		address += jumps ? (int32_t)(word << 6) / 16 : 4;
		const StSymbol *target =
			jumps ? st_symtab_find(st_image_borrow_symtab(image), address) : NULL;
		bool calls_tail =
			target && target->start == address && !strstr(target->name, ".cold");
		if (sets_frame || returns || calls_tail)
			return rule_new(ST_RULE_LINK_REGISTER, ST_ARCH_AARCH64, NULL, 0);
	}
	return NULL;
}

StRule *st_rule_new(StImage *image, StArch arch, uint64_t address, bool is_exact)
{
	/* The dynamic linker's entry point has no rules, and is short. */
	enum { ENTRY_BYTES = 128 };
	GElf_Ehdr header;
	if (!gelf_getehdr(st_image_borrow_elf(image), &header) ||
	    header.e_machine != (arch == ST_ARCH_X86_64 ? EM_X86_64 : EM_AARCH64)) {
		StRule *rule = rule_new(ST_RULE_FRAME_POINTER, arch, NULL, 0);
		rule->problem = "binary of another architecture";
		return rule;
	}

	StRule *rule = from_go_table(image, arch, address);
	if (!rule)
		rule = from_table(ST_EH_FRAME, image, arch, address);
	if (!rule && is_exact)
		rule = from_stub(image, arch, address);
	if (!rule && is_exact)
		rule = from_ended_trampoline(image, arch, address);
	if (!rule)
		rule = from_table(ST_DEBUG_FRAME, image, arch, address);
	if (!rule && header.e_entry && address - header.e_entry < ENTRY_BYTES &&
	    g_str_has_prefix(st_text_basename(st_image_path(image)), "ld-"))
		rule = rule_new(ST_RULE_OUTERMOST, arch, NULL, 0);
	if (!rule && is_exact)
		rule = (arch == ST_ARCH_X86_64 ? from_x86_code : from_arm_code)(image, address);
	return rule ? rule : rule_new(ST_RULE_FRAME_POINTER, arch, NULL, 0);
}
