#include "record/build-kind.h"

#include <gelf.h>

#include "hooks/direct/variables.h"
#include "record/executable.h"

static bool has_section(Elf *elf, const char *name)
{
	size_t names;
	GElf_Shdr header;
	if (elf_getshdrstrndx(elf, &names))
		return false;
	for (Elf_Scn *section = NULL; (section = elf_nextscn(elf, section));)
		if (gelf_getshdr(section, &header) &&
		    !g_strcmp0(elf_strptr(elf, names, header.sh_name), name))
			return true;
	return false;
}

/* A static program may have no symbols at all, but its strings are there. */
static bool has_string(Elf *elf, const char *text)
{
	size_t size_bytes;
	const char *bytes = elf_rawfile(elf, &size_bytes);
	return bytes && memmem(bytes, size_bytes, text, strlen(text));
}

StBuildKinds st_build_kinds_of_binary(StImage *binary)
{
	static const struct {
		const char *symbol;
		StBuildKinds kind;
	} signs[] = {
		{"__cyg_profile_func_enter", ST_BUILD_INSTRUMENTED},
		{"bt2_stacktrace_on_entry", ST_BUILD_CALLS},
		{"mcount", ST_BUILD_GPROF},
		{"_mcount", ST_BUILD_GPROF},
		{"__fentry__", ST_BUILD_GPROF},
	};
	StBuildKinds kinds = 0;
	for (size_t i = 0; i < G_N_ELEMENTS(signs); i++)
		if (st_executable_imports(binary, signs[i].symbol))
			kinds |= signs[i].kind;
	if (st_image_is_x86(binary) && has_section(st_image_borrow_elf(binary), "xray_instr_map"))
		kinds |= ST_BUILD_XRAY;
	return kinds;
}

static StBuildKinds find_kinds_of_file(const char *path)
{
	StImageSearch search = {.directories = (const char *[]){NULL}};
	g_autoptr(StImage) binary = path ? st_image_open(&search, path, NULL, NULL) : NULL;
	return binary ? st_build_kinds_of_binary(binary) : 0;
}

/* The lines that `ldd` prints, as only the program's own loader knows where it will look. */
static char *list_libraries(StImage *executable)
{
	g_autofree char *loader = st_executable_loader(executable);
	g_autofree char *path = g_canonicalize_filename(st_image_path(executable), NULL);
	char *argv[] = {loader, "--list", path, NULL}, *listing = NULL;
	g_spawn_sync(NULL, argv, NULL, G_SPAWN_STDERR_TO_DEV_NULL, NULL, NULL, &listing, NULL, NULL,
		     NULL);
	return listing ? listing : g_strdup("");
}

StBuildKinds st_build_kinds_of_program(StImage *executable)
{
	if (!st_executable_is_dynamic(executable))
		return has_string(st_image_borrow_elf(executable), ST_VARIABLE_OUTPUT)
			       ? ST_BUILD_SELF_CONTAINED
			       : 0;
	StBuildKinds kinds = st_build_kinds_of_binary(executable);
	if (kinds & (ST_BUILD_INSTRUMENTED | ST_BUILD_OPTIMISED))
		return kinds;

	g_autofree char *listing = list_libraries(executable);
	g_auto(GStrv) lines = g_strsplit(listing, "\n", -1);
	for (char **line = lines; *line; line++) {
		char *arrow = strstr(*line, " => "), *end = g_strrstr(*line, " (0x");
		if (!end)
			continue;
		*end = '\0';
		kinds |= find_kinds_of_file(arrow ? arrow + strlen(" => ") : g_strchug(*line));
	}
	return kinds;
}

StBuildKinds st_build_kinds_of_command(StImage *executable, char **argv)
{
	enum { MAX_WORDS = 100 };
	StBuildKinds kinds = st_build_kinds_of_program(executable);
	if (kinds || !st_executable_starts_others(executable))
		return kinds;
	g_autofree char *line = g_strjoinv(" ", argv + 1);
	g_auto(GStrv) words = g_strsplit_set(line, " \t\n|&;()'\"", MAX_WORDS);
	for (char **word = words; *word; word++) {
		g_autofree char *path = **word ? g_find_program_in_path(*word) : NULL;
		kinds |= find_kinds_of_file(path);
	}
	return kinds;
}

char *st_build_explain_mismatch(StImage *executable, const char *name, StBuildKinds usable)
{
	StBuildKinds kinds = st_build_kinds_of_program(executable);
	if (kinds & usable)
		return NULL;
	if (kinds & (ST_BUILD_OPTIMISED | ST_BUILD_SELF_CONTAINED))
		return g_strdup_printf("only --hooks direct can record the calls of %s", name);
	if (!st_executable_is_dynamic(executable))
		return g_strdup_printf(
			"%s is linked statically, so no hooks can be preloaded: link it "
			"dynamically or with libbt2-stacktrace-direct.a, or record it as "
			"it is, with --sample or --emulate",
			name);
	if (kinds & ST_BUILD_GPROF)
		return g_strdup_printf(
			"%s was built with -pg, which marks no returns: record it with "
			"uftrace, whose recordings this command reads; or " ST_HOW_TO_BUILD,
			name);
	if (st_executable_starts_others(executable))
		return NULL;
	return g_strdup_printf(
		"%s has no hooks: " ST_HOW_TO_BUILD "%s", name,
		usable & ST_BUILD_OPTIMISED
			? "; the libraries with hooks that it opens are recorded all the same"
			: "; if it opens an optimised build, add --hooks direct");
}
