#include "symbols/debug.h"

#include <dwarf.h>

#include "symbols/ranges.h"
#include "symbols/split.h"

#define MAX_NESTING 256

typedef struct {
	Dwarf_Die skeleton; /* Has the line table. */
	Dwarf_Die root;	    /* Has the functions; differs only with split DWARF. */
	GArray *functions;
} Unit;

typedef struct {
	uint64_t start, end;
	Unit *unit;
	Dwarf_Die die;
} Range;

struct StDwarf {
	Dwarf_Addr bias; /* From the addresses in the DWARF to the binary's own. */
	StSplit *split;	 /* NULL unless there are skeleton units. */
	const char *missing_file;
	GPtrArray *units;
	GArray *unit_ranges; /* clang writes no .debug_aranges. */
	GStringChunk *paths;
};

static void unit_free(Unit *unit)
{
	g_clear_pointer(&unit->functions, g_array_unref);
	g_free(unit);
}

static void add_ranges(GArray *ranges, Unit *unit, Dwarf_Die *die)
{
	Dwarf_Addr base;
	Range range = {.unit = unit, .die = *die};
	for (ptrdiff_t at = 0; (at = dwarf_ranges(die, at, &base, &range.start, &range.end)) > 0;)
		/* The linker leaves the copies that it discards at address 0. */
		if (range.start && range.start < range.end)
			g_array_append_val(ranges, range);
}

StDwarf *st_dwarf_new(Dwfl_Module *module, const char *path, const StImageSearch *search)
{
	Dwarf_Addr bias, module_bias = 0;
	dwfl_module_getelf(module, &module_bias);
	Dwarf *file = dwfl_module_getdwarf(module, &bias);
	if (!file)
		return NULL;

	StDwarf *dwarf = g_new0(StDwarf, 1);
	dwarf->bias = bias - module_bias;
	dwarf->units = g_ptr_array_new_with_free_func((GDestroyNotify)unit_free);
	dwarf->unit_ranges = g_array_new(FALSE, FALSE, sizeof(Range));
	dwarf->paths = g_string_chunk_new(4096);

	Dwarf_Die die;
	uint8_t type;
	for (Dwarf_CU *cu = NULL; !dwarf_get_units(file, cu, &cu, NULL, &type, &die, NULL);) {
		if (type != DW_UT_compile && type != DW_UT_skeleton)
			continue;
		if (type == DW_UT_skeleton && !dwarf->split)
			dwarf->split = st_split_new(file, path, search);
		Unit *unit = g_new0(Unit, 1);
		unit->skeleton = unit->root = die;
		g_ptr_array_add(dwarf->units, unit);
		add_ranges(dwarf->unit_ranges, unit, &die);
	}
	g_array_sort(dwarf->unit_ranges, st_ranges_compare);
	return dwarf;
}

void st_dwarf_free(StDwarf *dwarf)
{
	g_clear_pointer(&dwarf->split, st_split_free);
	g_ptr_array_unref(dwarf->units);
	g_array_unref(dwarf->unit_ranges);
	g_string_chunk_free(dwarf->paths);
	g_free(dwarf);
}

/* Functions hide anywhere: in namespaces, in classes, and (lambdas) in other functions. */
static void index_functions(Unit *unit, Dwarf_Die *parent, unsigned nesting)
{
	Dwarf_Die die;
	if (nesting > MAX_NESTING || dwarf_child(parent, &die))
		return;
	do {
		int tag = dwarf_tag(&die);
		if (tag == DW_TAG_subprogram)
			add_ranges(unit->functions, unit, &die);
		if (tag != DW_TAG_inlined_subroutine && tag != DW_TAG_enumeration_type)
			index_functions(unit, &die, nesting + 1);
	} while (!dwarf_siblingof(&die, &die));
}

const char *st_dwarf_missing_file(const StDwarf *dwarf)
{
	return dwarf->missing_file;
}

static void find_root(StDwarf *dwarf, Unit *unit)
{
	uint8_t type;
	Dwarf_Die split;
	if (dwarf_cu_info(unit->skeleton.cu, NULL, &type, NULL, &split, NULL, NULL, NULL) ||
	    type != DW_UT_skeleton)
		return;
	if (split.addr)
		unit->root = split;
	else if (!st_split_find(dwarf->split, &unit->skeleton, &unit->root) && !dwarf->missing_file)
		dwarf->missing_file = st_split_file_name(&unit->skeleton);
}

static Unit *find_unit(StDwarf *dwarf, uint64_t address)
{
	const Range *range = st_ranges_find(dwarf->unit_ranges, address);
	Unit *unit = range ? range->unit : NULL;
	if (!unit || unit->functions)
		return unit;

	find_root(dwarf, unit);
	unit->functions = g_array_new(FALSE, FALSE, sizeof(Range));
	index_functions(unit, &unit->root, 0);
	g_array_sort(unit->functions, st_ranges_compare);
	return unit;
}

static const char *full_path(StDwarf *dwarf, Dwarf_Die *unit_die, const char *path)
{
	if (!path)
		return NULL;
	Dwarf_Attribute attribute;
	const char *directory =
		dwarf_formstring(dwarf_attr_integrate(unit_die, DW_AT_comp_dir, &attribute));
	if (*path != '/' && (!directory || *directory != '/'))
		return path;
	g_autofree char *full = g_canonicalize_filename(path, *path == '/' ? "/" : directory);
	return g_string_chunk_insert_const(dwarf->paths, full);
}

static uint32_t number_of(Dwarf_Die *die, unsigned name)
{
	Dwarf_Attribute attribute;
	Dwarf_Word number;
	return dwarf_formudata(dwarf_attr_integrate(die, name, &attribute), &number) ? 0 : number;
}

/* dwarf_decl_file() takes file 0 for "none", which in DWARF 5 is the unit's own file. */
static const char *file_of(StDwarf *dwarf, Unit *unit, Dwarf_Die *die, unsigned name)
{
	Dwarf_Attribute attribute;
	Dwarf_Word index;
	Dwarf_Die owner;
	if (dwarf_formudata(dwarf_attr_integrate(die, name, &attribute), &index) ||
	    !dwarf_cu_die(attribute.cu, &owner, NULL, NULL, NULL, NULL, NULL, NULL))
		return NULL;
	if (owner.cu == unit->root.cu)
		owner = unit->skeleton;

	Dwarf_Files *files;
	size_t count;
	if (dwarf_getsrcfiles(&owner, &files, &count) || index >= count)
		return NULL;
	return full_path(dwarf, &owner, dwarf_filesrc(files, index, NULL, NULL));
}

static void describe_die(StDwarf *dwarf, Unit *unit, Dwarf_Die *die, StLocation *function)
{
	Dwarf_Attribute attribute;
	function->name =
		dwarf_formstring(dwarf_attr_integrate(die, DW_AT_linkage_name, &attribute));
	if (!function->name)
		function->name = dwarf_diename(die);
	function->file = file_of(dwarf, unit, die, DW_AT_decl_file);
	function->line = number_of(die, DW_AT_decl_line);
}

static const char *find_line(StDwarf *dwarf, Unit *unit, uint64_t address, uint32_t *number)
{
	Dwarf_Line *line = dwarf_getsrc_die(&unit->skeleton, address);
	int value;
	if (!line || dwarf_lineno(line, &value) || value <= 0)
		return NULL;
	*number = value;
	return full_path(dwarf, &unit->skeleton, dwarf_linesrc(line, NULL, NULL));
}

static bool hosts_inlined(Dwarf_Die *parent, unsigned nesting)
{
	Dwarf_Die die;
	if (nesting > MAX_NESTING || dwarf_child(parent, &die))
		return nesting > MAX_NESTING;
	do {
		int tag = dwarf_tag(&die);
		if (tag == DW_TAG_inlined_subroutine ||
		    (tag == DW_TAG_lexical_block && hosts_inlined(&die, nesting + 1)))
			return true;
	} while (!dwarf_siblingof(&die, &die));
	return false;
}

bool st_dwarf_find_function(StDwarf *dwarf, uint64_t *address, Dwarf_Die *die)
{
	*address -= dwarf->bias;
	Unit *unit = find_unit(dwarf, *address);
	const Range *range = unit ? st_ranges_find(unit->functions, *address) : NULL;
	if (range)
		*die = range->die;
	return range && range->start == *address;
}

StInlining st_dwarf_describe(StDwarf *dwarf, uint64_t address, StLocation *function)
{
	StInlining inlining = {0};
	address -= dwarf->bias;
	Unit *unit = find_unit(dwarf, address);
	if (!unit)
		return inlining;

	Range *range = st_ranges_find(unit->functions, address);
	if (range) {
		describe_die(dwarf, unit, &range->die, function);
		/* Only a function with an abstract instance can have been inlined. */
		uint32_t kind = number_of(&range->die, DW_AT_inline);
		bool has_origin = dwarf_hasattr(&range->die, DW_AT_abstract_origin);
		inlining.never_inlined = !has_origin || kind == DW_INL_declared_not_inlined;
		inlining.hosts_none = range->start == address && !hosts_inlined(&range->die, 0);
	}
	if (!function->file || !function->line) {
		uint32_t line = 0;
		function->file = find_line(dwarf, unit, range ? range->start : address, &line);
		function->line = line;
	}
	return inlining;
}

static void add_inlined(StDwarf *dwarf, Unit *unit, Dwarf_Die *parent, uint64_t address,
			GArray *scopes, unsigned nesting)
{
	Dwarf_Die die;
	if (nesting > MAX_NESTING || dwarf_child(parent, &die))
		return;
	do {
		int tag = dwarf_tag(&die);
		bool inlined = tag == DW_TAG_inlined_subroutine;
		bool bounded =
			dwarf_hasattr(&die, DW_AT_low_pc) || dwarf_hasattr(&die, DW_AT_ranges);
		if (!inlined && tag != DW_TAG_lexical_block)
			continue;
		if ((inlined || bounded) && dwarf_haspc(&die, address) <= 0)
			continue;

		size_t before = scopes->len;
		if (inlined) {
			StScope *caller = &g_array_index(scopes, StScope, scopes->len - 1);
			caller->file = file_of(dwarf, unit, &die, DW_AT_call_file);
			caller->line = number_of(&die, DW_AT_call_line);
			StScope scope = {0};
			describe_die(dwarf, unit, &die, &scope.function);
			g_array_append_val(scopes, scope);
		}
		add_inlined(dwarf, unit, &die, address, scopes, nesting + 1);
		if (scopes->len > before)
			return;
	} while (!dwarf_siblingof(&die, &die));
}

GArray *st_dwarf_scopes(StDwarf *dwarf, uint64_t address)
{
	GArray *scopes = g_array_set_size(g_array_new(FALSE, TRUE, sizeof(StScope)), 1);
	address -= dwarf->bias;
	Unit *unit = find_unit(dwarf, address);
	if (!unit)
		return scopes;

	Range *range = st_ranges_find(unit->functions, address);
	if (range)
		add_inlined(dwarf, unit, &range->die, address, scopes, 0);
	StScope *innermost = &g_array_index(scopes, StScope, scopes->len - 1);
	innermost->file = find_line(dwarf, unit, address, &innermost->line);
	return scopes;
}
