#include "symbols/sections.h"

const char *st_section_describe(Elf *elf, Elf_Scn *section, GElf_Shdr *header)
{
	size_t names;
	if (!gelf_getshdr(section, header) || elf_getshdrstrndx(elf, &names))
		return "";
	const char *name = elf_strptr(elf, names, header->sh_name);
	return name ? name : "";
}

Elf_Scn *st_section_find(Elf *elf, const char *name, GElf_Shdr *header)
{
	for (Elf_Scn *section = NULL; (section = elf_nextscn(elf, section));)
		if (g_str_equal(st_section_describe(elf, section, header), name))
			return section;
	return NULL;
}

StBytes st_section_bytes(Elf *elf, const char *name)
{
	GElf_Shdr header;
	Elf_Scn *section = st_section_find(elf, name, &header);
	if (!section || (header.sh_flags & SHF_COMPRESSED && elf_compress(section, 0, 0) < 0))
		return st_bytes(NULL, 0);
	const Elf_Data *data = elf_getdata(section, NULL);
	if (!data || !data->d_buf)
		return st_bytes(NULL, 0);
	StBytes bytes = st_bytes(data->d_buf, data->d_size);
	bytes.big_endian = elf_getident(elf, NULL)[EI_DATA] == ELFDATA2MSB;
	return bytes;
}

bool st_section_is_plt(const char *name)
{
	return g_str_has_prefix(name, ".plt") || g_str_equal(name, ".iplt");
}
