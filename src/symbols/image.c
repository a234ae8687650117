#include "symbols/image.h"

#include <elfutils/libdwelf.h>
#include <gelf.h>
#include <sys/auxv.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <unistd.h>

#include "base/bytes.h"
#include "base/text.h"
#include "symbols/ranges.h"
#include "symbols/sections.h"

/* How many file descriptors are left for the inputs and the outputs. */
#define SPARE_DESCRIPTORS 128

struct StImage {
	char *path;
	char *debug_path;
	GStrv directories; /* Those of `debug-info-dir`. */
	Dwfl_Callbacks callbacks;
	Dwfl *dwfl;
	Dwfl_Module *module;
	Elf *elf;
	GElf_Addr bias;	  /* From the file's own addresses to the module's. */
	GArray *segments; /* The loadable ones. */
	uint64_t base, end;
	uint64_t frame_index_address;
	GArray *frames; /* Without that index: pairs of start and end, read at first use. */
	StGoTable go;
	StSymtab *symtab;
	StDwarf *dwarf;
	bool dwarf_is_read;
	bool lacks_descriptor;
};

char *st_image_build_id(StImage *image)
{
	const void *bytes = NULL;
	ssize_t size = dwelf_elf_gnu_build_id(image->elf, &bytes);
	return st_text_hex(bytes, MAX(size, 0));
}

static bool has_build_id(StImage *image, const char *wanted)
{
	g_autofree char *own = st_image_build_id(image);
	size_t length = strlen(own);
	return length && !g_ascii_strncasecmp(own, wanted, length) &&
	       !wanted[length + strspn(wanted + length, "0")];
}

static void read_segments(StImage *image)
{
	image->base = UINT64_MAX;
	GElf_Phdr segment;
	for (int i = 0; gelf_getphdr(image->elf, i, &segment); i++) {
		if (segment.p_type == PT_GNU_EH_FRAME)
			image->frame_index_address = segment.p_vaddr;
		if (segment.p_type != PT_LOAD)
			continue;
		g_array_append_val(image->segments, segment);
		image->base = MIN(image->base, segment.p_vaddr);
		image->end = MAX(image->end, segment.p_vaddr + segment.p_memsz);
	}
	image->base = MIN(image->base, image->end);
}

/*
 * libdw keeps each separate debug file open, and a whole system has thousands. So, like perf, this
 * raises the limit on open files when it comes near. At the hard limit it does without the file.
 */
static int find_debug_file(Dwfl_Module *module, void **data, const char *name, Dwarf_Addr base,
			   const char *path, const char *link, GElf_Word checksum, char **found)
{
	int fd =
		dwfl_standard_find_debuginfo(module, data, name, base, path, link, checksum, found);
	struct rlimit limit;
	if (fd < SPARE_DESCRIPTORS || getrlimit(RLIMIT_NOFILE, &limit) ||
	    (rlim_t)fd + SPARE_DESCRIPTORS < limit.rlim_cur)
		return fd;
	limit.rlim_cur = MIN(2 * limit.rlim_cur, limit.rlim_max);
	if ((rlim_t)fd + SPARE_DESCRIPTORS < limit.rlim_cur && !setrlimit(RLIMIT_NOFILE, &limit))
		return fd;
	((StImage *)*data)->lacks_descriptor = true;
	g_clear_pointer(found, free);
	close(fd);
	return -1;
}

static StImage *open_file(const char *path, const StImageSearch *search, const char *build_id,
			  GError **error)
{
	g_autoptr(StImage) image = g_new0(StImage, 1);
	g_auto(GStrv) debug_directories = st_search_debug_directories(search);
	g_autofree char *joined = g_strjoinv(":", debug_directories);
	image->path = g_canonicalize_filename(path, NULL);
	image->debug_path = g_strconcat(":.debug:", joined, NULL);
	image->directories = g_strdupv((char **)search->directories);
	image->segments = g_array_new(FALSE, FALSE, sizeof(GElf_Phdr));
	image->callbacks = (Dwfl_Callbacks){
		.find_debuginfo = find_debug_file,
		.section_address = dwfl_offline_section_address,
		.debuginfo_path = &image->debug_path,
	};
	image->dwfl = dwfl_begin(&image->callbacks);
	/* Unlike dwfl_report_elf(), this closes the file once it has mapped it. */
	image->module = dwfl_report_offline(image->dwfl, image->path, image->path, -1);
	dwfl_report_end(image->dwfl, NULL, NULL);
	if (image->module) {
		void **data;
		dwfl_module_info(image->module, &data, NULL, NULL, NULL, NULL, NULL, NULL);
		*data = image;
		image->elf = dwfl_module_getelf(image->module, &image->bias);
	}
	if (!image->elf) {
		st_fail(error, ST_ERROR_FORMAT,
			"%s cannot be read (%s); give a readable copy with `debug-info-dir`", path,
			dwfl_errmsg(-1));
		return NULL;
	}
	if (build_id && !has_build_id(image, build_id)) {
		st_fail(error, ST_ERROR_FORMAT,
			"%s is another build (the trace has build id %s); give the recorded binary "
			"with `target-prefix` or `debug-info-dir`",
			path, build_id);
		return NULL;
	}
	read_segments(image);
	image->go = st_go_table_find(image->elf);
	return g_steal_pointer(&image);
}

StImage *st_image_open_own_vdso(void)
{
	const Elf64_Ehdr *header = (const Elf64_Ehdr *)getauxval(AT_SYSINFO_EHDR);
	if (!header || header->e_ident[EI_CLASS] != ELFCLASS64)
		return NULL;

	/* The section headers come last. */
	ssize_t size = (ssize_t)header->e_shoff + header->e_shnum * header->e_shentsize;
	int fd = memfd_create("vdso", MFD_CLOEXEC);
	if (fd < 0)
		return NULL;
	g_autofree char *path = g_strdup_printf("/proc/self/fd/%d", fd);
	StImageSearch nowhere = {.directories = (const char *[]){NULL}};
	StImage *image =
		write(fd, header, size) == size ? open_file(path, &nowhere, NULL, NULL) : NULL;
	close(fd);
	return image;
}

bool st_image_is_anonymous(const char *path)
{
	static const char *const globs[] = {
		"",	    "//anon*",	  "[anon*", "[heap]",	       "[stack*",
		"/memfd:*", "/dev/zero*", "/SYSV*", "/anon_hugepage*", "/tmp/perf-*.map",
		NULL};
	return st_text_matches(globs, path);
}

static void explain_absence(const char *path, const char *expected_path, GError **error)
{
	if (g_str_equal(path, ST_VDSO_PATH))
		st_fail(error, ST_ERROR_IO,
			"it is not known to be the running kernel's; give the recording machine's "
			"~/.debug with `debug-info-dir`");
	else if (g_str_equal(path, ST_KERNEL_PATH))
		st_fail(error, ST_ERROR_IO,
			"it is not known to be the running kernel's; give the directory of vmlinux "
			"with `debug-info-dir` or, for names alone, a copy of that boot's "
			"/proc/kallsyms with `symbol-map`");
	else if (st_search_is_deleted(path))
		st_fail(error, ST_ERROR_IO,
			"it was deleted or replaced while it ran; give a directory with that same "
			"build as `debug-info-dir`");
	else
		st_fail(error, ST_ERROR_IO,
			"%s is not found; give its place with `target-prefix` or `debug-info-dir`, "
			"or its symbols with `symbol-map`",
			expected_path);
}

StImage *st_image_open(const StImageSearch *search, const char *path, const char *build_id,
		       GError **error)
{
	size_t digits = build_id ? strspn(build_id, "0123456789abcdefABCDEF") : 0;
	if (digits < 2 || build_id[digits] || !build_id[strspn(build_id, "0")])
		build_id = NULL;
	if (*path && st_image_is_anonymous(path)) {
		st_fail(error, ST_ERROR_IO,
			"it is generated code; have the runtime write /tmp/perf-PID.map");
		return NULL;
	}
	bool is_vdso = g_str_equal(path, ST_VDSO_PATH);
	g_autoptr(StImage) vdso = is_vdso && build_id ? st_image_open_own_vdso() : NULL;
	if (vdso && has_build_id(vdso, build_id))
		return g_steal_pointer(&vdso);

	g_auto(GStrv) candidates = st_search_binary(search, path, build_id);
	g_autoptr(GError) first_error = NULL;
	for (char **candidate = candidates; *candidate; candidate++) {
		if (!g_file_test(*candidate, G_FILE_TEST_IS_REGULAR))
			continue;
		StImage *image =
			open_file(*candidate, search, build_id, first_error ? NULL : &first_error);
		if (image)
			return image;
	}
	if (first_error)
		g_propagate_error(error, g_steal_pointer(&first_error));
	else
		explain_absence(path, candidates[0], error);
	return NULL;
}

void st_image_free(StImage *image)
{
	g_clear_pointer(&image->symtab, st_symtab_free);
	g_clear_pointer(&image->dwarf, st_dwarf_free);
	g_clear_pointer(&image->frames, g_array_unref);
	dwfl_end(image->dwfl);
	g_array_unref(image->segments);
	g_strfreev(image->directories);
	g_free(image->debug_path);
	g_free(image->path);
	g_free(image);
}

const char *st_image_path(const StImage *image)
{
	return image->path;
}

Dwfl_Module *st_image_borrow_module(StImage *image)
{
	return image->module;
}

Elf *st_image_borrow_elf(StImage *image)
{
	return image->elf;
}

uint64_t st_image_base(const StImage *image)
{
	return image->base;
}

uint64_t st_image_span(const StImage *image)
{
	return image->end - image->base;
}

uint64_t st_image_code_base(const StImage *image)
{
	for (size_t i = 0; i < image->segments->len; i++)
		if (g_array_index(image->segments, GElf_Phdr, i).p_flags & PF_X)
			return g_array_index(image->segments, GElf_Phdr, i).p_vaddr;
	return image->base;
}

bool st_image_is_x86(const StImage *image)
{
	GElf_Ehdr header;
	return gelf_getehdr(image->elf, &header) &&
	       (header.e_machine == EM_X86_64 || header.e_machine == EM_386);
}

bool st_image_is_code(const StImage *image, uint64_t address)
{
	for (size_t i = 0; i < image->segments->len; i++) {
		const GElf_Phdr *segment = &g_array_index(image->segments, GElf_Phdr, i);
		if (segment->p_flags & PF_X && address - segment->p_vaddr < segment->p_memsz)
			return true;
	}
	return false;
}

bool st_image_address_of_offset(const StImage *image, uint64_t offset, uint64_t *address)
{
	for (size_t i = 0; i < image->segments->len; i++) {
		const GElf_Phdr *segment = &g_array_index(image->segments, GElf_Phdr, i);
		if (offset - segment->p_offset < segment->p_filesz) {
			*address = offset - segment->p_offset + segment->p_vaddr;
			return true;
		}
	}
	return false;
}

const uint8_t *st_image_borrow_code(StImage *image, uint64_t address, size_t *size)
{
	size_t file_bytes = 0;
	const char *file = elf_rawfile(image->elf, &file_bytes);
	for (size_t i = 0; file && i < image->segments->len; i++) {
		const GElf_Phdr *segment = &g_array_index(image->segments, GElf_Phdr, i);
		uint64_t inside = address - segment->p_vaddr;
		uint64_t offset = segment->p_offset + inside;
		if (inside < segment->p_filesz && offset < file_bytes) {
			*size = MIN(segment->p_filesz - inside, file_bytes - offset);
			return (const uint8_t *)file + offset;
		}
	}
	*size = 0;
	return NULL;
}

const StSymtab *st_image_borrow_symtab(StImage *image)
{
	if (!image->symtab)
		image->symtab = st_symtab_from_module(image->module, &image->go);
	return image->symtab;
}

StSymtab *st_image_take_symtab(StImage *image)
{
	st_image_borrow_symtab(image);
	return g_steal_pointer(&image->symtab);
}

StDwarf *st_image_borrow_dwarf(StImage *image)
{
	if (!image->dwarf_is_read)
		image->dwarf = st_dwarf_new(
			image->module, image->path,
			&(StImageSearch){.directories = (const char *const *)image->directories});
	image->dwarf_is_read = true;
	return image->dwarf;
}

const StGoTable *st_image_borrow_go_table(const StImage *image)
{
	return &image->go;
}

Dwarf_Frame *st_image_find_frame(StImage *image, StFrameTable which, uint64_t address)
{
	Dwarf_Addr bias = 0;
	Dwarf_CFI *table = which == ST_EH_FRAME ? dwfl_module_eh_cfi(image->module, &bias)
						: dwfl_module_dwarf_cfi(image->module, &bias);
	Dwarf_Frame *frame;
	return table && !dwarf_cfi_addrframe(table, address + image->bias - bias, &frame) ? frame
											  : NULL;
}

void st_image_explain_debug_info(const StImage *image, StNotes *notes)
{
	if (image->lacks_descriptor)
		st_notes_add(notes,
			     "some debug files were not read, since too many files are open; "
			     "raise `ulimit -n`");
	if (image->dwarf && st_dwarf_missing_file(image->dwarf))
		st_notes_add(
			notes,
			"no inlined functions for parts of %s: its split DWARF, such as %s, is "
			"not found; give the directory of the .dwo files or of %s.dwp with "
			"`debug-info-dir`",
			image->path, st_dwarf_missing_file(image->dwarf),
			st_text_basename(image->path));
}

static int32_t word_at(StImage *image, uint64_t address)
{
	size_t size;
	const uint8_t *data = st_image_borrow_code(image, address, &size);
	StBytes bytes = st_bytes(data, size);
	return (int32_t)st_bytes_u32(&bytes);
}

/* A static program has no index. In the usual encoding, an FDE's start is relative to itself. */
static GArray *list_frames(StImage *image)
{
	enum { START_OFFSET = 8, SIZE_OFFSET = 12 };
	GArray *frames = g_array_new(FALSE, FALSE, 2 * sizeof(uint64_t));
	GElf_Shdr section;
	if (!st_section_find(image->elf, ".eh_frame", &section))
		return frames;
	for (uint64_t at = 0; at < section.sh_size;) {
		uint64_t entry = section.sh_addr + at;
		uint32_t length = word_at(image, entry);
		uint64_t start = entry + START_OFFSET + word_at(image, entry + START_OFFSET);
		uint64_t range[] = {start, start + (uint32_t)word_at(image, entry + SIZE_OFFSET)};
		if (!length)
			break;
		bool is_fde = word_at(image, entry + sizeof length);
		if (is_fde && st_image_is_code(image, start))
			g_array_append_vals(frames, range, 1);
		at += sizeof length + length;
	}
	g_array_sort(frames, st_ranges_compare);
	return frames;
}

/* libdw does not tell an FDE's bounds, so this searches .eh_frame_hdr in its usual encoding. */
uint64_t st_image_function_start(StImage *image, uint64_t address)
{
	enum { USUAL_ENCODING = 0x3b031b01, TABLE_OFFSET = 12, ROW_BYTES = 8 };
	uint64_t index = image->frame_index_address;
	if (!index) {
		if (!image->frames)
			image->frames = list_frames(image);
		const uint64_t *range = st_ranges_find(image->frames, address);
		return range ? *range : 0;
	}
	if (word_at(image, index) != USUAL_ENCODING)
		return 0;

	uint64_t low = 0, high = (uint32_t)word_at(image, index + 8);
	while (low < high) {
		uint64_t middle = (low + high) / 2;
		if (index + word_at(image, index + TABLE_OFFSET + ROW_BYTES * middle) <= address)
			low = middle + 1;
		else
			high = middle;
	}
	if (!low)
		return 0;
	uint64_t row = index + TABLE_OFFSET + ROW_BYTES * (low - 1);
	uint64_t start = index + word_at(image, row);
	uint64_t fde = index + word_at(image, row + 4);
	bool agrees = fde + 8 + word_at(image, fde + 8) == start;
	return agrees && address - start < (uint32_t)word_at(image, fde + 12) ? start : 0;
}
