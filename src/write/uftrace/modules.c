#include "write/uftrace/modules.h"

#include <inttypes.h>

#include "base/slots.h"

#define FUNCTION_BYTES 16
#define MODULE_BYTES (1ULL << 30)
/* `uftrace dump --chrome` has 2,048 bytes for a name, escapes included. */
#define MAX_NAME_BYTES 1000
#define MAX_MANGLED_BYTES 2000
#define MAX_WORD_BYTES 100
/* Of variables, and of enumerations and namesakes: all grow with the distinct values. */
#define MAX_EXTRAS 100000

typedef struct {
	const StFunction *function; /* NULL for a variable. */
	const char *text;	    /* A function's declaration of values, or a variable's name. */
} Symbol;

typedef struct {
	char *name;
	uint64_t base;
	GArray *symbols;
	GHashTable *variables, *enumerations; /* To a number in `symbols`, and to a type's name. */
	GString *enum_lines;
} Module;

typedef struct {
	uint64_t address;
	Module *module;
	GHashTable *namesakes; /* From a declaration to a number in the module's symbols. */
} Placed;

struct StModules {
	GPtrArray *modules;
	GHashTable *by_binary, *names;
	StSlots functions;
	GStringChunk *strings;
	unsigned literals, namesakes;
	Placed gap;
	StNamer *namer;
};

static void module_free(Module *module)
{
	g_free(module->name);
	g_array_unref(module->symbols);
	g_hash_table_unref(module->variables);
	g_hash_table_unref(module->enumerations);
	g_string_free(module->enum_lines, TRUE);
	g_free(module);
}

static void placed_clear(Placed *placed)
{
	g_clear_pointer(&placed->namesakes, g_hash_table_unref);
}

StModules *st_modules_new(StNamer *names)
{
	StModules *modules = g_new0(StModules, 1);
	modules->namer = names;
	modules->modules = g_ptr_array_new_with_free_func((GDestroyNotify)module_free);
	modules->by_binary = g_hash_table_new(g_str_hash, g_str_equal);
	modules->names = g_hash_table_new(g_str_hash, g_str_equal);
	st_slots_init(&modules->functions, sizeof(Placed), (GDestroyNotify)placed_clear);
	modules->strings = g_string_chunk_new(4096);
	return modules;
}

void st_modules_free(StModules *modules)
{
	g_hash_table_unref(modules->by_binary);
	g_hash_table_unref(modules->names);
	g_ptr_array_unref(modules->modules);
	st_slots_clear(&modules->functions);
	g_string_chunk_free(modules->strings);
	g_free(modules);
}

char *st_modules_word(const char *text)
{
	char *word = g_strndup(*text ? text : "unknown", MAX_WORD_BYTES);
	return g_strcanon(word, G_CSET_a_2_z G_CSET_A_2_Z G_CSET_DIGITS "._+-", '_');
}

static Module *find_module(StModules *modules, const char *binary)
{
	Module *module = g_hash_table_lookup(modules->by_binary, binary);
	if (module)
		return module;

	g_autofree char *word = st_modules_word(st_text_basename(binary));
	module = g_new(Module, 1);
	*module = (Module){g_strdup(word),
			   (modules->modules->len + 1) * MODULE_BYTES,
			   g_array_new(FALSE, FALSE, sizeof(Symbol)),
			   g_hash_table_new(g_str_hash, g_str_equal),
			   g_hash_table_new(g_str_hash, g_str_equal),
			   g_string_new(NULL)};
	for (unsigned i = 2; g_hash_table_contains(modules->names, module->name); i++) {
		g_free(module->name);
		module->name = g_strdup_printf("%s-%u", word, i);
	}
	g_hash_table_add(modules->names, module->name);
	g_hash_table_insert(modules->by_binary, (void *)binary, module);
	g_ptr_array_add(modules->modules, module);
	return module;
}

static Placed *place_in(StModules *modules, Placed *placed, const StFunction *function)
{
	if (G_UNLIKELY(!placed->module)) {
		Module *module = placed->module = find_module(modules, function->binary);
		g_array_append_vals(module->symbols, &(Symbol){function}, 1);
		placed->address = module->base + module->symbols->len * FUNCTION_BYTES;
	}
	return placed;
}

static Placed *place(StModules *modules, const StFunction *function)
{
	return place_in(modules, st_slots_get(&modules->functions, function->index), function);
}

uint64_t st_modules_gap_address(StModules *modules)
{
	static const StFunction gap = {.name = "[gap]",
				       .short_name = "[gap]",
				       .binary = "stacktrace",
				       .file = "",
				       .url = "",
				       .category = "",
				       .mangled = ""};
	return place_in(modules, &modules->gap, &gap)->address;
}

uint64_t st_modules_address(StModules *modules, const StFunction *function)
{
	return place(modules, function)->address;
}

static uint64_t find_extra(StModules *modules, Module *module, GHashTable *numbers, Symbol symbol,
			   unsigned *count)
{
	size_t number = GPOINTER_TO_SIZE(g_hash_table_lookup(numbers, symbol.text));
	if (!number && *count < MAX_EXTRAS) {
		++*count;
		symbol.text = g_string_chunk_insert_const(modules->strings, symbol.text);
		number = g_array_append_val(module->symbols, symbol)->len;
		g_hash_table_insert(numbers, (void *)symbol.text, GSIZE_TO_POINTER(number));
	}
	return number ? module->base + number * FUNCTION_BYTES : 0;
}

uint64_t st_modules_declare(StModules *modules, const StFunction *function, const char *spec)
{
	Placed *placed = place(modules, function);
	if (!placed->namesakes)
		placed->namesakes = g_hash_table_new(g_str_hash, g_str_equal);
	return find_extra(modules, placed->module, placed->namesakes, (Symbol){function, spec},
			  &modules->namesakes);
}

uint64_t st_modules_variable(StModules *modules, const StFunction *function, const char *name)
{
	Module *module = place(modules, function)->module;
	return find_extra(modules, module, module->variables, (Symbol){NULL, name},
			  &modules->literals);
}

const char *st_modules_enumeration(StModules *modules, const StFunction *function, const char *body)
{
	Module *module = place(modules, function)->module;
	char *type = g_hash_table_lookup(module->enumerations, body);
	/* Each brings a namesake too, and plain values should not go short of those. */
	if (type || modules->literals >= MAX_EXTRAS / 10)
		return type;

	g_autofree char *name = g_strdup_printf("values%u", ++modules->literals);
	type = g_string_chunk_insert(modules->strings, name);
	g_hash_table_insert(module->enumerations, g_string_chunk_insert(modules->strings, body),
			    type);
	g_string_append_printf(module->enum_lines, "E: enum %s {%s}\n", type, body);
	return type;
}

bool st_modules_declare_values(const StModules *modules)
{
	return modules->namesakes > 0;
}

/*
 * uftrace shows a C++ name in its own way, to which it adds the arguments. It would drop "@plt",
 * and the quotes of a literal operator would break its JSON.
 */
static bool is_for_uftrace_to_demangle(const StFunction *function)
{
	const char *symbol = function->mangled;
	size_t length = strspn(symbol, G_CSET_a_2_z G_CSET_A_2_Z G_CSET_DIGITS "_.$");
	return g_str_has_prefix(symbol, "_Z") && !symbol[length] && length <= MAX_MANGLED_BYTES &&
	       !strpbrk(function->name, "\"\\");
}

static GString *symbol_name(const StFunction *function, StNamer *names)
{
	if (!names && is_for_uftrace_to_demangle(function))
		return g_string_new(function->mangled);

	/* uftrace rearranges its stack at these names, which would unbalance our records. */
	static const char *const special[] = {
		"execl",   "execlp",  "execle",	  "execv",	"execve",	 "execvp",
		"execvpe", "longjmp", "_longjmp", "siglongjmp", "__longjmp_chk", NULL,
	};
	GString *name = g_string_new(g_strv_contains(special, function->name) ? "libc:" : "");
	st_text_append_printable(name, st_function_name(function, names));
	/* uftrace 0.13 does not escape these in its JSON. */
	g_strdelimit(name->str, "\"", '\'');
	g_strdelimit(name->str, "\\", '/');
	if (name->len > MAX_NAME_BYTES) {
		const char *end = g_utf8_find_prev_char(name->str, name->str + MAX_NAME_BYTES - 16);
		g_string_truncate(name, end - name->str);
		g_string_append_printf(name, "...%08x", g_str_hash(function->name));
	}
	return name;
}

static void list_function(const Symbol *symbol, StNamer *names, size_t offset, GString *symbols,
			  GString *lines)
{
	const StFunction *function = symbol->function;
	g_autoptr(GString) name = symbol_name(function, names);
	bool is_located = function->line && *function->file;
	bool is_stub = !is_located && g_str_equal(function->category, "plt");
	g_string_append_printf(symbols, "%016zx %c %s\n", offset, is_stub ? 'P' : 'T', name->str);
	if (is_located || symbol->text)
		g_string_append_printf(lines, "F: %zx %s\n", offset, name->str);
	if (is_located) {
		g_string_append_printf(lines, "L: %u ", function->line);
		st_text_append_printable(lines, function->file);
		g_string_append_c(lines, '\n');
	}
	if (symbol->text)
		g_string_append_printf(lines, "%c: %s\n",
				       g_str_has_prefix(symbol->text, "@retval") ? 'R' : 'A',
				       symbol->text);
}

static bool write_module(const Module *module, StNamer *names, StFolder *folder, GError **error)
{
	g_autoptr(GString) symbols = g_string_new(NULL);
	g_autoptr(GString) lines = g_string_new(module->enum_lines->str);
	size_t offset = FUNCTION_BYTES;
	for (size_t i = 0; i < module->symbols->len; i++, offset += FUNCTION_BYTES) {
		const Symbol *symbol = &g_array_index(module->symbols, Symbol, i);
		if (symbol->function)
			list_function(symbol, names, offset, symbols, lines);
		else
			g_string_append_printf(symbols, "%016zx D %s\n", offset, symbol->text);
	}
	g_string_append_printf(symbols, "%016zx ? __sym_end\n", offset);

	g_autofree char *symbols_name = g_strconcat(module->name, ".sym", NULL);
	g_autofree char *lines_name = g_strconcat(module->name, ".dbg", NULL);
	return st_folder_add_text(folder, symbols_name, symbols, error) &&
	       st_folder_add_text(folder, lines_name, lines, error);
}

bool st_modules_write(const StModules *modules, StFolder *folder, GError **error)
{
	g_autoptr(GString) map = g_string_new(NULL);
	for (size_t i = 0; i < modules->modules->len; i++) {
		const Module *module = modules->modules->pdata[i];
		g_string_append_printf(
			map, "%" PRIx64 "-%" PRIx64 " r-xp 00000000 00:00 0 /%s\n", module->base,
			module->base + (module->symbols->len + 1) * FUNCTION_BYTES, module->name);
		if (!write_module(module, modules->namer, folder, error))
			return false;
	}
	/* uftrace guesses from this line where the kernel starts, and names nothing without it. */
	g_string_append(map, "7ffffffde000-7ffffffff000 rw-p 00000000 00:00 0 [stack]\n");
	return st_folder_add_text(folder, "sid-" ST_UFTRACE_SESSION ".map", map, error);
}
