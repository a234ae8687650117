#include "symbols/symtab.h"

#include <gelf.h>

#include "base/bytes.h"
#include "symbols/ranges.h"

static void add_functions(StSymtab *symtab, Dwfl_Module *module, GElf_Addr module_bias,
			  bool has_thumb)
{
	int count = dwfl_module_getsymtab(module);
	for (int i = 1; i < count; i++) {
		GElf_Sym entry;
		GElf_Addr address;
		GElf_Word section_index;
		GElf_Shdr section;
		Dwarf_Addr bias;
		Elf *elf;
		const char *name = dwfl_module_getsym_info(module, i, &entry, &address,
							   &section_index, &elf, &bias);
		if (!name || !*name || *name == '$' || g_str_has_prefix(name, ".L"))
			continue;
		int type = GELF_ST_TYPE(entry.st_info);
		if ((type != STT_FUNC && type != STT_GNU_IFUNC && type != STT_NOTYPE) ||
		    section_index == SHN_UNDEF ||
		    !gelf_getshdr(elf_getscn(elf, section_index), &section) ||
		    (type == STT_NOTYPE && !(section.sh_flags & SHF_EXECINSTR)))
			continue;

		address -= module_bias;
		g_autofree char *unversioned = g_strndup(name, strcspn(name, "@"));
		StSymbol symbol = {
			.start = has_thumb ? address & ~(uint64_t)1 : address,
			.name = unversioned,
			.sized = entry.st_size > 0,
			.rank = GELF_ST_BIND(entry.st_info) != STB_LOCAL,
		};
		symbol.end = symbol.sized ? st_ranges_end(symbol.start, entry.st_size)
					  : section.sh_addr + bias - module_bias + section.sh_size;
		st_symtab_add(symtab, symbol);
	}
}

/* A slot of the global offset table, and the function that the loader puts there. */
typedef struct {
	uint64_t start, end;
	const char *name;
} Slot;

static void add_slots(GArray *slots, Elf *elf, Elf_Scn *relocations, const GElf_Shdr *header,
		      const StSymtab *functions)
{
	GElf_Shdr symbols_header;
	Elf_Scn *symbols = elf_getscn(elf, header->sh_link);
	Elf_Data *data = elf_getdata(relocations, NULL);
	if (!gelf_getshdr(symbols, &symbols_header))
		return;

	GElf_Rela relocation;
	for (int i = 0; gelf_getrela(data, i, &relocation); i++) {
		Slot slot = {relocation.r_offset, relocation.r_offset + 1, NULL};
		int index = (int)GELF_R_SYM(relocation.r_info);
		int type = (int)GELF_R_TYPE(relocation.r_info);
		GElf_Sym entry;
		if (index && gelf_getsym(elf_getdata(symbols, NULL), index, &entry)) {
			slot.name = elf_strptr(elf, symbols_header.sh_link, entry.st_name);
		} else if (type == R_X86_64_IRELATIVE || type == R_AARCH64_IRELATIVE) {
			const StSymbol *resolver = st_symtab_find(functions, relocation.r_addend);
			slot.name = resolver ? resolver->name : NULL;
		}
		if (slot.name)
			g_array_append_val(slots, slot);
	}
}

/* [endbr64] [bnd] jmp *slot(%rip) */
static uint64_t x86_64_slot(StBytes code, uint64_t address)
{
	size_t size = code.left;
	if (code.left >= 4 && !memcmp(code.at, "\xf3\x0f\x1e\xfa", 4))
		st_bytes_take(&code, 4);
	if (code.left && *code.at == 0xf2)
		st_bytes_take(&code, 1);
	if (st_bytes_u16(&code) != 0x25ff)
		return 0;
	int32_t distance = (int32_t)st_bytes_u32(&code);
	return address + (size - code.left) + distance;
}

/* [bti c] adrp x16, page; ldr x17, [x16, offset] */
static uint64_t aarch64_slot(StBytes code, uint64_t address)
{
	uint32_t adrp = st_bytes_u32(&code);
	if (adrp == 0xd503245f) {
		adrp = st_bytes_u32(&code);
		address += 4;
	}
	uint32_t ldr = st_bytes_u32(&code);
	if ((adrp & 0x9f00001f) != 0x90000010 || (ldr & 0xffc003ff) != 0xf9400211)
		return 0;
	uint32_t pages = (adrp >> 5 & 0x7ffff) << 2 | (adrp >> 29 & 3);
	int64_t distance = (int64_t)((int32_t)(pages << 11) / 2048) * 4096;
	return (address & ~(uint64_t)0xfff) + distance + (ldr >> 10 & 0xfff) * 8;
}

static void add_stubs(StSymtab *symtab, Elf_Scn *section, const GElf_Shdr *header, int machine,
		      GArray *slots)
{
	Elf_Data *data = elf_rawdata(section, NULL);
	if (!data || !data->d_buf)
		return;

	/* Code in no named stub pushes an index and enters the dynamic linker. */
	StSymbol stub = {.start = header->sh_addr,
			 .end = header->sh_addr + header->sh_size,
			 .name = "lazy-binding@plt",
			 .rank = -1};
	st_symtab_add(symtab, stub);

	size_t step = machine == EM_X86_64 && header->sh_entsize == 16 ? 16 : 8;
	for (size_t at = 0; at < data->d_size; at += step) {
		StBytes code = st_bytes((char *)data->d_buf + at, data->d_size - at);
		stub.start = header->sh_addr + at;
		const Slot *slot = st_ranges_find(slots, machine == EM_X86_64
								 ? x86_64_slot(code, stub.start)
								 : aarch64_slot(code, stub.start));
		if (!slot)
			continue;
		g_autofree char *name = g_strconcat(slot->name, "@plt", NULL);
		stub.name = name;
		stub.rank = 0;
		st_symtab_add(symtab, stub);
	}
}

static void add_plt(StSymtab *symtab, Elf *elf, int machine)
{
	g_autoptr(GArray) slots = g_array_new(FALSE, FALSE, sizeof(Slot));
	GElf_Shdr header;
	for (Elf_Scn *section = NULL; (section = elf_nextscn(elf, section));)
		if (gelf_getshdr(section, &header) && header.sh_type == SHT_RELA)
			add_slots(slots, elf, section, &header, symtab);
	g_array_sort(slots, st_ranges_compare);

	for (Elf_Scn *section = NULL; (section = elf_nextscn(elf, section));)
		if (st_section_is_plt(st_section_describe(elf, section, &header)))
			add_stubs(symtab, section, &header, machine, slots);
}

/* They rank below the symbol table's, which tell an assembly function from its Go wrapper. */
static void add_go_functions(StSymtab *symtab, const StGoTable *go)
{
	for (uint32_t i = 0; i < go->n_functions; i++) {
		StGoFunction function = st_go_function_at_index(go, i);
		if (*function.name && function.start < function.end)
			st_symtab_add(symtab, (StSymbol){function.start, function.end,
							 function.name, .sized = true, .rank = -1});
	}
}

StSymtab *st_symtab_from_module(Dwfl_Module *module, const StGoTable *go)
{
	StSymtab *symtab = st_symtab_new();
	GElf_Addr bias;
	GElf_Ehdr header;
	Elf *elf = dwfl_module_getelf(module, &bias);
	if (!gelf_getehdr(elf, &header))
		return symtab;

	add_functions(symtab, module, bias, header.e_machine == EM_ARM);
	add_go_functions(symtab, go);
	st_symtab_sort(symtab);
	if (header.e_machine == EM_X86_64 || header.e_machine == EM_AARCH64) {
		add_plt(symtab, elf, header.e_machine);
		st_symtab_sort(symtab);
	}
	return symtab;
}
