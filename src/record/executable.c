#include "record/executable.h"

#include <gelf.h>

#include "record/build-kind.h"

char *st_executable_loader(StImage *executable)
{
	Elf *elf = st_image_borrow_elf(executable);
	GElf_Phdr segment;
	for (int i = 0; gelf_getphdr(elf, i, &segment); i++) {
		if (segment.p_type != PT_INTERP)
			continue;
		Elf_Data *path = elf_getdata_rawchunk(elf, (int64_t)segment.p_offset,
						      segment.p_filesz, ELF_T_BYTE);
		return path ? g_strndup(path->d_buf, path->d_size) : NULL;
	}
	return NULL;
}

bool st_executable_is_dynamic(StImage *executable)
{
	g_autofree char *loader = st_executable_loader(executable);
	return loader;
}

bool st_executable_imports(StImage *executable, const char *name)
{
	Elf *elf = st_image_borrow_elf(executable);
	for (Elf_Scn *section = NULL; (section = elf_nextscn(elf, section));) {
		GElf_Shdr header;
		if (!gelf_getshdr(section, &header) || header.sh_type != SHT_DYNSYM)
			continue;
		GElf_Sym symbol;
		for (int i = 0; gelf_getsym(elf_getdata(section, NULL), i, &symbol); i++)
			if (symbol.st_shndx == SHN_UNDEF &&
			    !g_strcmp0(elf_strptr(elf, header.sh_link, symbol.st_name), name))
				return true;
	}
	return false;
}

bool st_executable_starts_others(StImage *executable)
{
	static const char *const starters[] = {"execl",	 "execlp",  "execv",	   "execve",
					       "execvp", "execvpe", "posix_spawn", "posix_spawnp"};
	for (size_t i = 0; i < G_N_ELEMENTS(starters); i++)
		if (st_executable_imports(executable, starters[i]))
			return true;
	return false;
}

char *st_executable_explain_silence(StImage *executable, const char *name)
{
	StBuildKinds kinds = executable ? st_build_kinds_of_program(executable) : 0;
	if (!executable || (!kinds && st_executable_starts_others(executable)))
		return g_strdup_printf(
			"neither %s nor what it started ran code with hooks. If your program has "
			"none, " ST_HOW_TO_BUILD
			". An optimised build that another program starts needs --hooks direct",
			name);
	if (!kinds && !st_executable_is_dynamic(executable))
		return g_strdup_printf("%s is linked statically", name);
	if (!(kinds & ~ST_BUILD_GPROF))
		return g_strdup_printf("%s was built without -finstrument-functions or other hooks",
				       name);
	if (!(kinds & ST_BUILD_INSTRUMENTED))
		return g_strdup_printf("%s needs --hooks direct, and must not be set-user-ID; with "
				       "XRay, small functions need -fxray-instruction-threshold=1",
				       name);
	return g_strdup_printf(
		"%s is instrumented, but may define the hooks itself, be set-user-ID "
		"or have ended at once; a flight recorder may need a larger "
		"--buffer-size",
		name);
}
