#include "read/uftrace/space.h"

#include <inttypes.h>
#include <stdio.h>

#include "symbols/ranges.h"

#define BUILD_ID " build-id:"
/* Since 0.14, Python's functions are numbered from 1 in this module, which no map lists. */
#define PYTHON_MODULE "python.fake"
#define QEMU_SYSTEM_MAP "# map stack on"

typedef struct {
	uint64_t start, end; /* A library from dlopen() has no known end: 0. */
	const char *path, *build_id;
	bool is_guest; /* In QEMU's system mode: `start` is an offset to add to each symbol. */
	bool announced;
	StUftraceModule *module;
} Mapping;

struct StUftraceAtlas {
	const StUftraceInfo *info;
	bool is_qemu;
	GHashTable *maps;    /* By session: arrays of Mapping. */
	GHashTable *modules; /* By path and build id. */
	GStringChunk *strings;
};

typedef struct {
	uint64_t address;
	StUftraceSymbol *symbol;
} Site;

struct StUftraceSpace {
	StUftraceAtlas *atlas;
	GArray *mappings; /* The first that names an address wins. */
	GHashTable *sites;
};

StUftraceAtlas *st_uftrace_atlas_new(const StUftraceInfo *info, bool is_qemu)
{
	StUftraceAtlas *atlas = g_new(StUftraceAtlas, 1);
	*atlas = (StUftraceAtlas){
		info,
		is_qemu,
		g_hash_table_new_full(g_str_hash, g_str_equal, g_free,
				      (GDestroyNotify)g_array_unref),
		g_hash_table_new_full(g_str_hash, g_str_equal, g_free,
				      (GDestroyNotify)st_uftrace_module_free),
		g_string_chunk_new(4096),
	};
	return atlas;
}

void st_uftrace_atlas_free(StUftraceAtlas *atlas)
{
	g_hash_table_unref(atlas->maps);
	g_hash_table_unref(atlas->modules);
	g_string_chunk_free(atlas->strings);
	g_free(atlas);
}

static void add_map_line(StUftraceAtlas *atlas, GArray *mappings, char *line, bool is_guest)
{
	Mapping mapping = {.is_guest = is_guest, .build_id = ""};
	uint64_t offset;
	int path_at = 0;
	if (sscanf(line, "%" SCNx64 "-%" SCNx64 " %*s %" SCNx64 " %*s %*s %n", &mapping.start,
		   &mapping.end, &offset, &path_at) != 3 ||
	    !path_at || !line[path_at] || g_str_equal(line + path_at, "[stack]"))
		return;

	char *build_id = strstr(line + path_at, BUILD_ID);
	if (build_id) {
		*build_id = '\0';
		mapping.build_id =
			g_string_chunk_insert_const(atlas->strings, build_id + strlen(BUILD_ID));
	}
	mapping.path = g_string_chunk_insert_const(atlas->strings, line + path_at);

	/* A file's segments are one mapping; but QEMU and its guest may each load the same file. */
	Mapping *last = mappings->len ? &g_array_index(mappings, Mapping, mappings->len - 1) : NULL;
	if (last && last->path == mapping.path && (offset || last->end == mapping.start))
		last->end = mapping.end;
	else
		g_array_append_val(mappings, mapping);
}

static StUftraceModule *module_of(StUftraceAtlas *atlas, Mapping *mapping)
{
	if (mapping->module)
		return mapping->module;
	g_autofree char *key = g_strconcat(mapping->build_id, " ", mapping->path, NULL);
	mapping->module = g_hash_table_lookup(atlas->modules, key);
	if (!mapping->module) {
		mapping->module =
			st_uftrace_module_load(atlas->info, mapping->path, mapping->build_id);
		g_hash_table_insert(atlas->modules, g_steal_pointer(&key), mapping->module);
	}
	return mapping->module;
}

static void add_python(StUftraceAtlas *atlas, GArray *mappings)
{
	Mapping mapping = {.path = PYTHON_MODULE, .build_id = "", .announced = true};
	const GArray *symbols = module_of(atlas, &mapping)->symbols;
	if (symbols->len) {
		mapping.end = g_array_index(symbols, StUftraceSymbol, symbols->len - 1).end;
		g_array_append_val(mappings, mapping);
	}
}

static GArray *session_map(StUftraceAtlas *atlas, const char *sid)
{
	GArray *mappings = g_hash_table_lookup(atlas->maps, sid);
	if (mappings)
		return mappings;

	mappings = g_array_new(FALSE, FALSE, sizeof(Mapping));
	g_hash_table_insert(atlas->maps, g_strdup(sid), mappings);
	g_autofree char *name = g_strdup_printf("sid-%s.map", sid);
	g_autoptr(StInput) input = st_uftrace_info_open(atlas->info, name, NULL);
	bool is_guest = false;
	for (char *line; input && (line = st_input_line(input));) {
		is_guest |= g_str_has_prefix(line, QEMU_SYSTEM_MAP);
		add_map_line(atlas, mappings, line, is_guest);
	}
	add_python(atlas, mappings);
	return mappings;
}

static StUftraceSpace *space_new(StUftraceAtlas *atlas, GArray *mappings)
{
	StUftraceSpace *space = g_new(StUftraceSpace, 1);
	space->atlas = atlas;
	space->mappings =
		mappings ? g_array_copy(mappings) : g_array_new(FALSE, FALSE, sizeof(Mapping));
	space->sites = g_hash_table_new_full(g_int64_hash, g_int64_equal, g_free, NULL);
	return space;
}

StUftraceSpace *st_uftrace_space_new(StUftraceAtlas *atlas, const char *sid)
{
	return space_new(atlas, sid ? session_map(atlas, sid) : NULL);
}

StUftraceSpace *st_uftrace_space_copy(const StUftraceSpace *parent)
{
	return space_new(parent->atlas, parent->mappings);
}

void st_uftrace_space_free(StUftraceSpace *space)
{
	g_array_unref(space->mappings);
	g_hash_table_unref(space->sites);
	g_free(space);
}

/* No line tells of dlclose(), so the newest library comes first, after the session's own map. */
void st_uftrace_space_add_library(StUftraceSpace *space, uint64_t base, const char *path)
{
	size_t index = 0;
	while (index < space->mappings->len && g_array_index(space->mappings, Mapping, index).end)
		index++;
	for (size_t i = index; i < space->mappings->len; i++)
		if (g_array_index(space->mappings, Mapping, i).start == base)
			g_array_remove_index(space->mappings, i--);
	Mapping mapping = {.start = base, .path = path, .build_id = ""};
	g_array_insert_val(space->mappings, index, mapping);
	g_hash_table_remove_all(space->sites);
}

/* Old uftrace and QEMU list a program that is not position-independent at its real addresses. */
static uint64_t symbol_base(const StUftraceAtlas *atlas, const Mapping *mapping)
{
	const GArray *symbols = mapping->module->symbols;
	bool may_be_absolute = atlas->is_qemu ? !mapping->is_guest : !atlas->info->relative_symbols;
	bool is_absolute = may_be_absolute && symbols->len &&
			   g_array_index(symbols, StUftraceSymbol, 0).start >= mapping->start;
	return is_absolute ? 0 : mapping->start;
}

/* `*holder` is the symbol's mapping; with no symbol, the nearest one that may hold `address`. */
static StUftraceSymbol *find(StUftraceSpace *space, uint64_t address, Mapping **holder)
{
	*holder = NULL;
	for (size_t i = 0; i < space->mappings->len; i++) {
		Mapping *mapping = &g_array_index(space->mappings, Mapping, i);
		if (address < mapping->start || (mapping->end && address >= mapping->end))
			continue;
		StUftraceModule *module = module_of(space->atlas, mapping);
		StUftraceSymbol *symbol = st_uftrace_module_find(
			module, address - symbol_base(space->atlas, mapping));
		if (symbol || !*holder || mapping->start > (*holder)->start)
			*holder = mapping;
		if (symbol)
			return symbol;
	}
	return NULL;
}

StUftraceSymbol *st_uftrace_space_find(StUftraceSpace *space, uint64_t address)
{
	Mapping *holder;
	return find(space, address, &holder);
}

/* The engine then looks in the binary itself for what the .sym file does not name. */
static void announce(Mapping *mapping, const StRecord *call, StCollector *collector)
{
	if (mapping->announced || mapping->is_guest ||
	    (!mapping->end && mapping->module->symbols->len))
		return;
	mapping->announced = true;
	StRecord record = {
		ST_RECORD(ST_RECORD_MAP, call->time_ns, call->pid, call->tid, call->cpu),
		.map = {mapping->start, mapping->end ? mapping->end - mapping->start : 0,
			ST_MAP_WHOLE, mapping->path, *mapping->build_id ? mapping->build_id : NULL},
	};
	st_record_put(collector, &record);
}

StUftraceSymbol *st_uftrace_space_declare(StUftraceSpace *space, const StRecord *call,
					  StCollector *collector)
{
	uint64_t address = call->location.address;
	Site *site = g_hash_table_lookup(space->sites, &address);
	if (G_LIKELY(site))
		return site->symbol;

	Mapping *mapping;
	StUftraceSymbol *symbol = find(space, address, &mapping);
	g_hash_table_add(space->sites, g_memdup2(&(Site){address, symbol}, sizeof(Site)));
	if (!mapping)
		return NULL;
	announce(mapping, call, collector);
	if (!symbol)
		return NULL;

	StRecord record = {
		ST_RECORD(ST_RECORD_SYMBOL, call->time_ns, call->pid, call->tid, call->cpu),
		.location = {.address = symbol_base(space->atlas, mapping) + symbol->start,
			     .name = symbol->name,
			     .binary = mapping->path,
			     .file = symbol->file,
			     .line = symbol->line,
			     .category = symbol->type == 'P' ? "plt" : NULL},
		.map.size = symbol->end - symbol->start,
	};
	st_record_put(collector, &record);
	return symbol;
}
