#include "symbols/split.h"

#include <dwarf.h>
#include <fcntl.h>
#include <sys/mman.h>
#include <unistd.h>

#include "base/text.h"
#include "symbols/dwp.h"
#include "symbols/sections.h"

/* Bytes that have been written to the file in memory, and their name as a section. */
typedef struct {
	const char *name;
	uint64_t offset, size;
} Section;

/*
 * One file in memory serves all units. It only grows, so that large sections are written once,
 * and each new ELF header at its start makes it another ELF file. libdw reads the headers when
 * it opens a file, so those that it opened earlier stay as they were.
 */
struct StSplit {
	Dwarf *file;
	GStrv directories;
	Elf *package; /* Or NULL. */
	int fd;
	uint64_t size;
	bool has_failed;
	Section addresses, ranges, strings;
	GPtrArray *copies; /* Of Dwarf: the skeletons that were written here. */
};

static Elf *open_package(const char *stem)
{
	g_autofree char *path = g_strconcat(stem, ".dwp", NULL);
	int fd = g_file_test(path, G_FILE_TEST_IS_REGULAR) ? open(path, O_RDONLY | O_CLOEXEC) : -1;
	if (fd < 0)
		return NULL;
	Elf *elf = elf_begin(fd, ELF_C_READ_MMAP_PRIVATE, NULL);
	elf_cntl(elf, ELF_C_FDREAD);
	close(fd);
	return elf;
}

static Section append(StSplit *split, const char *name, StBytes bytes)
{
	Section section = {name, (split->size + 7) / 8 * 8, bytes.left};
	split->size = section.offset + section.size;
	while (bytes.left && !split->has_failed) {
		ssize_t count =
			pwrite(split->fd, bytes.at, bytes.left, (off_t)(split->size - bytes.left));
		split->has_failed = count <= 0;
		st_bytes_take(&bytes, MAX(count, 0));
	}
	return section;
}

static Section copy_section(StSplit *split, Elf *elf, const char *name)
{
	return append(split, name, st_section_bytes(elf, name));
}

StSplit *st_split_new(Dwarf *file, const char *binary_path, const StImageSearch *search)
{
	StSplit *split = g_new(StSplit, 1);
	*split = (StSplit){
		.file = file,
		.directories = g_strdupv((char **)search->directories),
		.package = open_package(binary_path),
		.fd = -1,
		.size = sizeof(Elf64_Ehdr),
		.copies = g_ptr_array_new(),
	};
	for (char **directory = split->directories; *directory && !split->package; directory++) {
		g_autofree char *stem =
			g_build_filename(*directory, st_text_basename(binary_path), NULL);
		split->package = open_package(stem);
	}
	return split;
}

void st_split_free(StSplit *split)
{
	for (size_t i = 0; i < split->copies->len; i++)
		dwarf_end(split->copies->pdata[i]);
	g_ptr_array_unref(split->copies);
	if (split->fd >= 0)
		close(split->fd);
	elf_end(split->package);
	g_strfreev(split->directories);
	g_free(split);
}

/* Creates the file, with the sections that all units share. */
static bool prepare(StSplit *split)
{
	if (split->fd < 0 && !split->has_failed) {
		split->fd = memfd_create("split-dwarf", MFD_CLOEXEC);
		split->has_failed = split->fd < 0;
		split->addresses = copy_section(split, dwarf_getelf(split->file), ".debug_addr");
		split->ranges = copy_section(split, dwarf_getelf(split->file), ".debug_ranges");
		if (split->package)
			split->strings = copy_section(split, split->package, ".debug_str.dwo");
	}
	return !split->has_failed;
}

/* Makes the file an ELF file of this machine's byte order that has only these sections. */
static void present(StSplit *split, const Section *sections, size_t count)
{
	enum { NAMES = 1, FIRST = 2 };
	g_autofree Elf64_Shdr *headers = g_new0(Elf64_Shdr, FIRST + count);
	g_autoptr(GString) names = g_string_new_len("", 1);
	for (size_t i = 0; i < count; i++) {
		if (!sections[i].size)
			continue;
		headers[FIRST + i] =
			(Elf64_Shdr){names->len, SHT_PROGBITS, .sh_offset = sections[i].offset,
				     .sh_size = sections[i].size};
		g_string_append_len(names, sections[i].name, (gssize)strlen(sections[i].name) + 1);
	}
	headers[NAMES] = (Elf64_Shdr){
		.sh_type = SHT_STRTAB,
		.sh_offset = append(split, "", st_bytes(names->str, names->len)).offset,
		.sh_size = names->len};

	Elf64_Ehdr header = {
		{ELFMAG0, ELFMAG1, ELFMAG2, ELFMAG3, ELFCLASS64,
		 G_BYTE_ORDER == G_LITTLE_ENDIAN ? ELFDATA2LSB : ELFDATA2MSB, EV_CURRENT},
		.e_type = ET_REL,
		.e_version = EV_CURRENT,
		.e_shoff = append(split, "", st_bytes(headers, (FIRST + count) * sizeof(*headers)))
				   .offset,
		.e_ehsize = sizeof(header),
		.e_shentsize = sizeof(*headers),
		.e_shnum = FIRST + count,
		.e_shstrndx = NAMES,
	};
	split->has_failed |= pwrite(split->fd, &header, sizeof(header), 0) != sizeof(header);
}

static uint64_t offset_attribute(Dwarf_Die *die, unsigned name)
{
	Dwarf_Attribute attribute;
	if (!dwarf_attr(die, name, &attribute))
		return 0;
	/* dwarf_formudata() would check it against a section that a skeleton need not have. */
	StBytes bytes = st_bytes(attribute.valp, attribute.form == DW_FORM_sec_offset ? 4 : 0);
	return st_bytes_u32(&bytes);
}

#define APPEND(out, type, value) g_byte_array_append(out, (uint8_t *)&(type){value}, sizeof(type))

/* Opens a copy of `skeleton` that names the file `path`. Both layouts have the same attributes. */
static Dwarf *copy_skeleton(StSplit *split, Dwarf_Die *skeleton, const char *path)
{
#define ULEB2(name) ((name)&0x7f) | 0x80, (name) >> 7
	static const uint8_t gnu_layout[] = {1,
					     DW_TAG_compile_unit,
					     DW_CHILDREN_no,
					     ULEB2(DW_AT_GNU_dwo_id),
					     DW_FORM_data8,
					     ULEB2(DW_AT_GNU_ranges_base),
					     DW_FORM_sec_offset,
					     ULEB2(DW_AT_GNU_addr_base),
					     DW_FORM_sec_offset,
					     DW_AT_low_pc,
					     DW_FORM_addr,
					     ULEB2(DW_AT_GNU_dwo_name),
					     DW_FORM_string,
					     0,
					     0,
					     0};
	static const uint8_t standard_layout[] = {1,
						  DW_TAG_skeleton_unit,
						  DW_CHILDREN_no,
						  DW_AT_addr_base,
						  DW_FORM_sec_offset,
						  DW_AT_low_pc,
						  DW_FORM_addr,
						  DW_AT_dwo_name,
						  DW_FORM_string,
						  0,
						  0,
						  0};
	Dwarf_Half version;
	uint64_t id;
	uint8_t address_bytes;
	Dwarf_Addr low = 0;
	dwarf_cu_info(skeleton->cu, &version, NULL, NULL, NULL, &id, &address_bytes, NULL);
	dwarf_lowpc(skeleton, &low);

	g_autoptr(GByteArray) unit = g_byte_array_new();
	APPEND(unit, uint32_t, 0);
	APPEND(unit, uint16_t, version);
	if (version >= 5) {
		APPEND(unit, uint8_t, DW_UT_skeleton);
		APPEND(unit, uint8_t, address_bytes);
		APPEND(unit, uint32_t, 0);
		APPEND(unit, uint64_t, id);
		APPEND(unit, uint8_t, 1);
		APPEND(unit, uint32_t, offset_attribute(skeleton, DW_AT_addr_base));
	} else {
		APPEND(unit, uint32_t, 0);
		APPEND(unit, uint8_t, address_bytes);
		APPEND(unit, uint8_t, 1);
		APPEND(unit, uint64_t, id);
		APPEND(unit, uint32_t, offset_attribute(skeleton, DW_AT_GNU_ranges_base));
		APPEND(unit, uint32_t, offset_attribute(skeleton, DW_AT_GNU_addr_base));
	}
	if (address_bytes == 4)
		APPEND(unit, uint32_t, low);
	else
		APPEND(unit, uint64_t, low);
	g_byte_array_append(unit, (const uint8_t *)path, strlen(path) + 1);
	memcpy(unit->data, &(uint32_t){unit->len - 4}, 4);

	StBytes layout = version >= 5 ? st_bytes(standard_layout, sizeof(standard_layout))
				      : st_bytes(gnu_layout, sizeof(gnu_layout));
	Section sections[4] = {split->addresses, split->ranges};
	sections[2] = append(split, ".debug_info", st_bytes(unit->data, unit->len));
	sections[3] = append(split, ".debug_abbrev", layout);
	present(split, sections, G_N_ELEMENTS(sections));
	Dwarf *copy = split->has_failed ? NULL : dwarf_begin(split->fd, DWARF_C_READ);
	if (copy)
		g_ptr_array_add(split->copies, copy);
	return copy;
}

/* This is when libdw opens the file that the copy names, and checks the unit's id. */
static bool follow(Dwarf *copy, Dwarf_Die *root)
{
	Dwarf_CU *unit;
	Dwarf_Die found;
	if (!copy || dwarf_get_units(copy, NULL, &unit, NULL, NULL, NULL, &found) || !found.addr)
		return false;
	*root = found;
	return true;
}

static bool find_in_package(StSplit *split, Dwarf_Die *skeleton, Dwarf_Die *root)
{
	static const char *const names[ST_DWP_PARTS] = {".debug_info.dwo", ".debug_abbrev.dwo",
							".debug_str_offsets.dwo",
							".debug_rnglists.dwo"};
	uint64_t id;
	StDwpSlice slices[ST_DWP_PARTS];
	if (!split->package ||
	    dwarf_cu_info(skeleton->cu, NULL, NULL, NULL, NULL, &id, NULL, NULL) ||
	    !st_dwp_find(st_section_bytes(split->package, ".debug_cu_index"), id, slices) ||
	    !prepare(split))
		return false;

	g_autofree char *path = g_strdup_printf("/proc/self/fd/%d", split->fd);
	Dwarf *copy = copy_skeleton(split, skeleton, path);
	Section sections[ST_DWP_PARTS + 1] = {[ST_DWP_PARTS] = split->strings};
	for (StDwpPart part = 0; part < ST_DWP_PARTS; part++) {
		StBytes whole = st_section_bytes(split->package, names[part]);
		st_bytes_take(&whole, slices[part].offset);
		sections[part] =
			append(split, names[part], st_bytes_slice(&whole, slices[part].size));
	}
	present(split, sections, G_N_ELEMENTS(sections));
	return !split->has_failed && follow(copy, root);
}

const char *st_split_file_name(Dwarf_Die *skeleton)
{
	Dwarf_Attribute attribute;
	const char *name = dwarf_formstring(dwarf_attr(skeleton, DW_AT_dwo_name, &attribute));
	if (!name)
		name = dwarf_formstring(dwarf_attr(skeleton, DW_AT_GNU_dwo_name, &attribute));
	return name ? name : "";
}

bool st_split_find(StSplit *split, Dwarf_Die *skeleton, Dwarf_Die *root)
{
	if (find_in_package(split, skeleton, root))
		return true;
	const char *name = st_split_file_name(skeleton);
	for (char **directory = split->directories; *directory; directory++) {
		const char *forms[] = {name, st_text_basename(name)};
		for (size_t i = 0; i < G_N_ELEMENTS(forms); i++) {
			g_autofree char *joined = g_build_filename(*directory, forms[i], NULL);
			g_autofree char *path = g_canonicalize_filename(joined, NULL);
			if (g_file_test(path, G_FILE_TEST_IS_REGULAR) && prepare(split) &&
			    follow(copy_skeleton(split, skeleton, path), root))
				return true;
		}
	}
	return false;
}
