#include "hooks/optimised/xray.h"

#include <fcntl.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/stat.h>

#include "hooks/direct/process.h"
#include "hooks/optimised/trampolines.h"

#define PAGE_BYTES 4096
#define SECTION_NAME "xray_instr_map"
#define SLED_BYTES 11
#define SHORT_JUMP 0xeb
#define NOT_ALLOWED "the system does not let the program change its code"
/* Since clang 11. Before it, the addresses were absolute. */
#define SLED_VERSION 2

enum { SLED_ENTRY, SLED_RETURN, SLED_TAIL_JUMP, SLED_ENTRY_WITH_ARGUMENT };

/* A row of the section. Both addresses are distances from the field that holds them. */
typedef struct __attribute__((packed)) StSled {
	int64_t code, function;
	uint8_t kind, is_always_instrumented, version, padding[5];
	/*
	 * Padding too. The trampolines are too far away for a direct call, so the first two rows
	 * get their addresses here, within reach of the binary's code and unmapped along with it.
	 */
	void (*trampoline)(void);
} Sled;

static bool is_within(size_t file_bytes, uint64_t offset, uint64_t size_bytes)
{
	return offset <= file_bytes && size_bytes <= file_bytes - offset;
}

/* Only the file knows its sections. The loader has checked none of this. */
static const Elf64_Shdr *find_section(const uint8_t *file, size_t file_bytes)
{
	const Elf64_Ehdr *header = (const Elf64_Ehdr *)file;
	if (!is_within(file_bytes, 0, sizeof *header) || header->e_shstrndx >= header->e_shnum ||
	    !is_within(file_bytes, header->e_shoff, header->e_shnum * sizeof(Elf64_Shdr)))
		return NULL;
	const Elf64_Shdr *sections = (const Elf64_Shdr *)(file + header->e_shoff);
	for (size_t i = 0; i < header->e_shnum; i++) {
		uint64_t name = sections[header->e_shstrndx].sh_offset + sections[i].sh_name;
		if (is_within(file_bytes, name, sizeof SECTION_NAME) &&
		    !memcmp(file + name, SECTION_NAME, sizeof SECTION_NAME))
			return &sections[i];
	}
	return NULL;
}

static const Elf64_Phdr *find_segment(const struct dl_phdr_info *binary, const void *bytes,
				      size_t size_bytes)
{
	for (size_t i = 0; i < binary->dlpi_phnum; i++) {
		const Elf64_Phdr *segment = &binary->dlpi_phdr[i];
		uintptr_t offset = (uintptr_t)bytes - binary->dlpi_addr - segment->p_vaddr;
		if (segment->p_type == PT_LOAD && offset < segment->p_filesz &&
		    size_bytes <= segment->p_filesz - offset)
			return segment;
	}
	return NULL;
}

bool st_xray_is_patched(const StSleds *sleds)
{
	return sleds->rows[0].trampoline;
}

StSleds st_xray_find(const struct dl_phdr_info *binary, const char *path)
{
	ST_DESCRIPTOR descriptor = st_system_open(AT_FDCWD, path, O_RDONLY);
	struct stat status;
	const uint8_t *file = descriptor >= 0 && !fstat(descriptor, &status)
				      ? st_system_map(descriptor, 0, status.st_size, PROT_READ)
				      : NULL;
	if (!file)
		return (StSleds){0};
	const Elf64_Shdr *section = find_section(file, status.st_size);
	StSleds sleds = {0};
	if (section)
		sleds = (StSleds){(Sled *)(binary->dlpi_addr + section->sh_addr),
				  section->sh_size / sizeof(Sled)};
	st_system_unmap(file, status.st_size);
	bool is_fresh = sleds.count &&
			find_segment(binary, sleds.rows, sleds.count * sizeof(Sled)) &&
			!st_xray_is_patched(&sleds);
	return is_fresh ? sleds : (StSleds){0};
}

/* Gives the pages around `bytes` the protection of their segment, and `extra`. */
static bool protect(const Elf64_Phdr *segment, const void *bytes, size_t size_bytes, int extra)
{
	uintptr_t start = (uintptr_t)bytes & -PAGE_BYTES;
	int protection = PROT_READ | (segment->p_flags & PF_X ? PROT_EXEC : 0) |
			 (segment->p_flags & PF_W ? PROT_WRITE : 0) | extra;
	return !syscall(SYS_mprotect, start, (uintptr_t)bytes + size_bytes - start, protection);
}

static bool protect_code(const struct dl_phdr_info *binary, int extra)
{
	bool ok = true;
	for (size_t i = 0; i < binary->dlpi_phnum; i++) {
		const Elf64_Phdr *segment = &binary->dlpi_phdr[i];
		if (segment->p_type == PT_LOAD && segment->p_flags & PF_X)
			ok &= protect(segment, (void *)(binary->dlpi_addr + segment->p_vaddr),
				      segment->p_filesz, extra);
	}
	return ok;
}

/* Writes `call *trampoline(%rip)`, and returns its end. */
static uint8_t *put_call(uint8_t *code, const Sled *holder)
{
	enum { CALL_BYTES = 6 };
	int32_t distance =
		(const uint8_t *)holder + offsetof(Sled, trampoline) - (code + CALL_BYTES);
	memcpy(code, &(uint16_t){ST_X86_INDIRECT_CALL}, 2);
	memcpy(code + 2, &distance, sizeof(distance));
	return code + CALL_BYTES;
}

/*
 * With -Os, the tail jump may have a condition, whose flags a call would destroy. So the sled tests
 * the opposite condition first, and the jump after it loses its own.
 */
static bool patch_conditional_jump(uint8_t *code, const Sled *holder)
{
	static const uint8_t nop3[] = {0x0f, 0x1f, 0x00};
	uint8_t *jump = code + SLED_BYTES;
	bool is_short = jump[0] >> 4 == 0x7, is_long = jump[0] == 0x0f && jump[1] >> 4 == 0x8;
	if (!is_short && !is_long)
		return false;
	code[0] = 0x70 | ((jump[is_long] & 0xf) ^ 1);
	code[1] = SLED_BYTES + (is_long ? 4 : 0);
	memcpy(put_call(code + 2, holder), nop3, sizeof(nop3));
	jump[0] = is_long ? 0x90 : SHORT_JUMP;
	if (is_long)
		jump[1] = 0xe9;
	return true;
}

/* Returns the call, or NULL if the code is not the sled that the row promises. */
static uint8_t *patch(const StSleds *sleds, const Sled *sled, uint8_t *code, uintptr_t function)
{
	static const uint8_t skip[] = {SHORT_JUMP, SLED_BYTES - 2};
	if (sled->kind == SLED_RETURN) {
		if (*code != ST_X86_RET)
			return NULL;
		*put_call(code, &sleds->rows[1]) = ST_X86_RET;
		return code;
	}
	if (memcmp(code, skip, sizeof(skip)) != 0)
		return NULL;
	bool is_tail_jump = sled->kind == SLED_TAIL_JUMP;
	if (is_tail_jump && patch_conditional_jump(code, &sleds->rows[1]))
		return code + 2;
	uint8_t *nop = put_call(code, &sleds->rows[is_tail_jump]);
	memcpy(nop, &(uint32_t){ST_SLED_NOP}, sizeof(uint32_t));
	nop[sizeof(uint32_t)] = (uintptr_t)nop - function;
	return code;
}

static bool set_trampolines(const struct dl_phdr_info *binary, const StSleds *sleds)
{
	size_t size_bytes = (sleds->count > 1 ? 2 : 1) * sizeof(Sled);
	const Elf64_Phdr *segment = find_segment(binary, sleds->rows, size_bytes);
	if (!protect(segment, sleds->rows, size_bytes, PROT_WRITE))
		return false;
	sleds->rows[0].trampoline = bt2_stacktrace_on_entry;
	if (sleds->count > 1)
		sleds->rows[1].trampoline = bt2_stacktrace_on_return;
	return protect(segment, sleds->rows, size_bytes, 0);
}

/* These decide about other calls than their own. */
static bool is_always_needed(uint32_t roles)
{
	return roles & (1 << ST_ROLE_ROOT | 1 << ST_ROLE_EXCLUDED | 1 << ST_ROLE_TRIGGER);
}

static bool is_chosen(const StAnswer *answer, uint32_t roles)
{
	if (is_always_needed(roles))
		return true;
	const StSettings *settings = &st_process.settings;
	bool keeps_only_roots = settings->needs_root && settings->max_depth == 1 &&
				!st_answer_has_glob(answer, ST_ROLE_HIDDEN);
	if (keeps_only_roots || st_has_role(roles, ST_ROLE_HIDDEN))
		return false;
	return st_has_role(roles, ST_ROLE_PATCHED) || !st_answer_has_glob(answer, ST_ROLE_PATCHED);
}

/* A call that is off is a return again, or a jump to the sled's end. */
static StSledSwitch make_switch(const Sled *sled, const uint8_t *code, uint8_t *call)
{
	uint8_t distance = code + SLED_BYTES - (call + 2);
	return (StSledSwitch){(uint16_t *)call,
			      sled->kind == SLED_RETURN ? ST_X86_RET : SHORT_JUMP | distance << 8};
}

static bool patch_chosen(const struct dl_phdr_info *binary, const StSleds *sleds,
			 const StAnswer *answer, StSledSwitches *switches)
{
	bool ok = true;
	for (const Sled *sled = sleds->rows; sled < sleds->rows + sleds->count; sled++) {
		uint8_t *code = (uint8_t *)sled + sled->code;
		uintptr_t function = (uintptr_t)sled + offsetof(Sled, function) + sled->function;
		uint32_t roles = st_answer_find(answer, function - binary->dlpi_addr)->roles;
		if (sled->kind > SLED_ENTRY_WITH_ARGUMENT || !is_chosen(answer, roles))
			continue;
		const Elf64_Phdr *segment = find_segment(binary, code, SLED_BYTES);
		bool is_sound = segment && segment->p_flags & PF_X &&
				(sleds->count > 1 || sled->kind == SLED_ENTRY);
		uint8_t *call = is_sound ? patch(sleds, sled, code, function) : NULL;
		ok &= call != NULL;
		/* clang aligns every sled, so that no CPU sees half of a store to it. */
		if (call && switches && !is_always_needed(roles) && (uintptr_t)call % 2 == 0)
			switches->rows[switches->count++] = make_switch(sled, code, call);
	}
	return ok;
}

const char *st_xray_patch(const struct dl_phdr_info *binary, const StSleds *sleds,
			  const StAnswer *answer, StSledSwitches *switches)
{
	if (sleds->rows[0].version != SLED_VERSION)
		return "their table has an unknown version";
	const char *problem = NULL;
	if (!set_trampolines(binary, sleds) || !protect_code(binary, PROT_WRITE))
		problem = NOT_ALLOWED;
	else if (!patch_chosen(binary, sleds, answer, switches))
		problem = "some have an unknown form, or another tracer has patched them";
	protect_code(binary, 0);
	return problem;
}

/* To take the right to write away, the kernel interrupts the other CPUs, which then fetch anew. */
const char *st_xray_turn(const struct dl_phdr_info *binary, const StSledSwitches *switches,
			 bool is_on)
{
	if (!switches->count)
		return NULL;
	bool is_writable = protect_code(binary, PROT_WRITE);
	for (size_t i = 0; i < switches->count && is_writable; i++)
		__atomic_store_n(switches->rows[i].call,
				 is_on ? ST_X86_INDIRECT_CALL : switches->rows[i].off,
				 __ATOMIC_RELAXED);
	protect_code(binary, 0);
	return is_writable ? NULL : NOT_ALLOWED;
}
