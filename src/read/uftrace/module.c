#include "read/uftrace/module.h"

#include "base/text.h"
#include "read/uftrace/name.h"
#include "symbols/ranges.h"

#define PATH_LINE "# path name: "
#define HEX_DIGITS "0123456789abcdefABCDEF"

/* ADDRESS [SIZE] TYPE NAME. A type can be a hex digit too, but it is a single one. */
static bool parse_symbol(char *line, StUftraceSymbol *symbol)
{
	char *at;
	symbol->start = symbol->end = g_ascii_strtoull(line, &at, 16);
	if (at == line || *at++ != ' ')
		return false;
	if (strspn(at, HEX_DIGITS) > 1) {
		symbol->end = st_ranges_end(symbol->start, g_ascii_strtoull(at, &at, 16));
		if (*at++ != ' ')
			return false;
	}
	if (!at[0] || at[1] != ' ')
		return false;
	symbol->type = at[0];
	at[strcspn(at, "\t")] = '\0';
	symbol->name = at[0] ? at + 2 : "";
	return true;
}

/* A symbol with no size reaches up to the next line, which may be a mere end marker. */
static void settle_ranges(GArray *symbols)
{
	g_array_sort(symbols, st_ranges_compare);
	StUftraceSymbol *all = (StUftraceSymbol *)symbols->data;
	size_t kept = 0;
	for (size_t i = 0; i < symbols->len; i++) {
		StUftraceSymbol *last = kept ? &all[kept - 1] : NULL;
		if (last && last->start == all[i].start) {
			/* Of aliases, `malloc` is better than `__libc_malloc`. */
			if (all[i].type != '?' && last->name[0] == '_' && all[i].name[0] != '_')
				last->name = all[i].name;
			last->end = MAX(last->end, all[i].end);
			continue;
		}
		if (last && last->end == last->start)
			last->end = all[i].start;
		if (all[i].type != '?')
			all[kept++] = all[i];
	}
	g_array_set_size(symbols, kept);
}

/* Returns false if the file is missing, or is that of another binary with this base name. */
static bool load_symbols(StUftraceModule *module, const StUftraceInfo *info, const char *stem,
			 bool check_path)
{
	g_autofree char *name = g_strconcat(stem, ".sym", NULL);
	g_autoptr(StInput) input = st_uftrace_info_open(info, name, NULL);
	for (char *line; input && (line = st_input_line(input));) {
		StUftraceSymbol symbol = {.module = module};
		if (check_path && !module->symbols->len && g_str_has_prefix(line, PATH_LINE) &&
		    !g_str_equal(line + strlen(PATH_LINE), module->path))
			return false;
		if (!parse_symbol(line, &symbol))
			continue;
		symbol.name = g_string_chunk_insert(module->strings, symbol.name);
		g_array_append_val(module->symbols, symbol);
	}
	settle_ranges(module->symbols);
	return input != NULL;
}

static void locate(StUftraceSymbol *symbol, const char *text)
{
	char *file;
	uint64_t line = g_ascii_strtoull(text, &file, 10);
	/* QEMU's script passes on addr2line's "0 ??". */
	if (!line || line > UINT32_MAX || *file++ != ' ')
		return;
	symbol->line = line;
	symbol->file = g_string_chunk_insert_const(symbol->module->strings, file);
}

static void load_debug_lines(StUftraceModule *module, const StUftraceInfo *info, const char *stem)
{
	g_autofree char *name = g_strconcat(stem, ".dbg", NULL);
	g_autoptr(StInput) input = st_uftrace_info_open(info, name, NULL);
	StUftraceSymbol *symbol = NULL;
	for (char *line; input && (line = st_input_line(input));) {
		if (!line[0] || line[1] != ':' || line[2] != ' ')
			continue;
		const char *text = line + 3;
		if (line[0] == 'E') {
			g_ptr_array_add(module->enums,
					g_string_chunk_insert(module->strings, text));
		} else if (line[0] == 'F') {
			uint64_t address = g_ascii_strtoull(text, NULL, 16);
			symbol = st_uftrace_module_find(module, address);
			symbol = symbol && symbol->start == address ? symbol : NULL;
		} else if (symbol && line[0] == 'L') {
			locate(symbol, text);
		} else if (symbol && (line[0] == 'A' || line[0] == 'R')) {
			symbol->debug_specs[line[0] == 'R'] =
				g_string_chunk_insert_const(module->strings, text);
		}
	}
}

/* The files of the second binary with some base name. */
static char *second_stem(const StUftraceModule *module)
{
	const char *base = st_text_basename(module->path);
	if (*module->build_id)
		return g_strdup_printf("%s-%.4s", base, module->build_id);
	uint16_t sum = 0;
	for (const char *at = module->path; *at; at++)
		sum += *at;
	return g_strdup_printf("%s-%04x", base, sum);
}

StUftraceModule *st_uftrace_module_load(const StUftraceInfo *info, const char *path,
					const char *build_id)
{
	StUftraceModule *module = g_new(StUftraceModule, 1);
	module->strings = g_string_chunk_new(4096);
	module->path = g_string_chunk_insert(module->strings, path);
	module->build_id = g_string_chunk_insert(module->strings, build_id);
	module->symbols = g_array_new(FALSE, FALSE, sizeof(StUftraceSymbol));
	module->enums = g_ptr_array_new();

	const char *base = st_text_basename(path);
	g_autofree char *second = second_stem(module);
	bool is_second = !load_symbols(module, info, base, true) &&
			 load_symbols(module, info, second, false);
	/* One binary under two paths, as through a link, has only the first one's files. */
	if (!is_second && !module->symbols->len)
		load_symbols(module, info, base, false);
	if (module->symbols->len)
		load_debug_lines(module, info, is_second ? second : base);
	return module;
}

void st_uftrace_module_free(StUftraceModule *module)
{
	for (size_t i = 0; i < module->symbols->len; i++) {
		StUftraceSymbol *symbol = &g_array_index(module->symbols, StUftraceSymbol, i);
		for (size_t j = 0; j < G_N_ELEMENTS(symbol->specs); j++)
			g_clear_pointer(&symbol->specs[j], g_array_unref);
	}
	g_array_unref(module->symbols);
	g_ptr_array_unref(module->enums);
	g_string_chunk_free(module->strings);
	g_free(module);
}

StUftraceSymbol *st_uftrace_module_find(const StUftraceModule *module, uint64_t address)
{
	return st_ranges_find(module->symbols, address);
}

const char *st_uftrace_symbol_simple_name(StUftraceSymbol *symbol)
{
	if (!symbol->simple_name) {
		g_autofree char *name = st_uftrace_simple_name(symbol->name);
		symbol->simple_name = g_string_chunk_insert(symbol->module->strings, name);
	}
	return symbol->simple_name;
}
