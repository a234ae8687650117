#include "hooks/optimised/xray.h"

#include <fcntl.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/stat.h>

#include "hooks/ctf/system.h"
#include "hooks/optimised/trampolines.h"

#define PAGE_BYTES 4096
#define SECTION_NAME "xray_instr_map"
#define SLED_BYTES 11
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
			!sleds.rows[0].trampoline;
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
	code[0] = 0xff;
	code[1] = 0x15;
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
	jump[0] = is_long ? 0x90 : 0xeb;
	if (is_long)
		jump[1] = 0xe9;
	return true;
}

/* Returns false if the code is not the sled that the row promises. */
static bool patch(const StSleds *sleds, const Sled *sled, uint8_t *code, uintptr_t function)
{
	static const uint8_t skip[] = {0xeb, SLED_BYTES - 2};
	if (sled->kind == SLED_RETURN) {
		if (*code != ST_X86_RET)
			return false;
		*put_call(code, &sleds->rows[1]) = ST_X86_RET;
		return true;
	}
	if (memcmp(code, skip, sizeof(skip)) != 0)
		return false;
	bool is_tail_jump = sled->kind == SLED_TAIL_JUMP;
	if (is_tail_jump && patch_conditional_jump(code, &sleds->rows[1]))
		return true;
	uint8_t *nop = put_call(code, &sleds->rows[is_tail_jump]);
	memcpy(nop, &(uint32_t){ST_SLED_NOP}, sizeof(uint32_t));
	nop[sizeof(uint32_t)] = (uintptr_t)nop - function;
	return true;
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

static bool is_chosen(const StAnswer *answer, uint64_t function)
{
	uint32_t roles = st_answer_find(answer, function)->roles;
	/* These decide about other calls than their own. */
	if (roles & (1 << ST_ROLE_ROOT | 1 << ST_ROLE_EXCLUDED | 1 << ST_ROLE_TRIGGER))
		return true;
	return !st_has_role(roles, ST_ROLE_HIDDEN) &&
	       (st_has_role(roles, ST_ROLE_PATCHED) || !st_answer_patches_few(answer));
}

static bool patch_chosen(const struct dl_phdr_info *binary, const StSleds *sleds,
			 const StAnswer *answer)
{
	bool ok = true;
	for (const Sled *sled = sleds->rows; sled < sleds->rows + sleds->count; sled++) {
		uint8_t *code = (uint8_t *)sled + sled->code;
		uintptr_t function = (uintptr_t)sled + offsetof(Sled, function) + sled->function;
		if (sled->kind > SLED_ENTRY_WITH_ARGUMENT ||
		    !is_chosen(answer, function - binary->dlpi_addr))
			continue;
		const Elf64_Phdr *segment = find_segment(binary, code, SLED_BYTES);
		ok &= segment && segment->p_flags & PF_X &&
		      (sleds->count > 1 || sled->kind == SLED_ENTRY) &&
		      patch(sleds, sled, code, function);
	}
	return ok;
}

const char *st_xray_patch(const struct dl_phdr_info *binary, const StSleds *sleds,
			  const StAnswer *answer)
{
	if (sleds->rows[0].version != SLED_VERSION)
		return "their table has an unknown version";
	const char *problem = NULL;
	if (!set_trampolines(binary, sleds) || !protect_code(binary, PROT_WRITE))
		problem = "the system does not let the program change its code";
	else if (!patch_chosen(binary, sleds, answer))
		problem = "some have an unknown form, or another tracer has patched them";
	protect_code(binary, 0);
	return problem;
}
