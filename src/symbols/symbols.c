#include "symbols/symbols.h"

#include <sys/stat.h>

#include "base/slots.h"
#include "base/text.h"
#include "symbols/binary.h"
#include "symbols/catalog.h"

const StParamSpec st_search_params[] = {
	{"debug-info-dir", ST_PARAM_STRINGS,
	 .help = "Directories with binaries or separate debug files, by name or under .build-id."},
	{"target-prefix", ST_PARAM_STRING,
	 .help = "The traced machine's root directory: it goes before each path in the trace."},
	{0},
};

static const StParamSpec listing_fields[] = {
	{"path", ST_PARAM_STRING, .help = "The listing.", .required = true},
	{"binary", ST_PARAM_STRING, .help = "A glob for the shared library that it describes."},
	{0},
};

static const StParamSpec url_fields[] = {
	{"template", ST_PARAM_STRING, .help = "An address with {file} and {line}.",
	 .required = true},
	{"binary", ST_PARAM_STRING, .help = "A glob for the binaries that it serves."},
	{"strip", ST_PARAM_STRING,
	 .help = "A directory to remove from {file}; files outside it get no link."},
	{0},
};

const StParamSpec st_naming_params[] = {
	{"symbol-map", ST_PARAM_MAPS, .fields = listing_fields,
	 .help = "nm listings or kallsyms files, for what the binaries do not name."},
	{"demangle", ST_PARAM_BOOL, "true", .help = "Make C++ and Rust names readable."},
	{"merge-names", ST_PARAM_BOOL, "false",
	 .help = "Count the functions of a binary that share a short name, such as overloads and a "
		 "template's instances, as one function of that name."},
	{"inlines", ST_PARAM_BOOL, "true", .help = "Show inlined functions in sampled stacks."},
	{"source-url", ST_PARAM_MAPS, .fields = url_fields,
	 .help = "Links each function to its code, by the first template that applies, such as "
		 "\"https://host/repo/blob/REV/{file}#L{line}\"."},
	{0},
};

typedef struct {
	StSymtab *symtab;
	const char *binary;
	const StBinary *program; /* The first binary that this listing has named. */
} Listing;

struct StSymbols {
	char *target_prefix;
	GPtrArray *directories; /* Ends with NULL. */
	StNotes *notes;
	StCatalog *catalog;
	GArray *listings;
	GHashTable *binaries;
	StBinary *nowhere;
	StSlots named_sites; /* By function. */
	StCachedSite *cache;
	uint32_t version;
};

static void site_free(StSite *site)
{
	g_free(site->frames);
	g_free(site);
}

static void named_sites_clear(StSite *sites)
{
	g_free(sites[0].frames);
	g_free(sites[1].frames);
}

static StBinary *binary_new(const char *path, const char *build_id)
{
	StBinary *binary = g_new0(StBinary, 1);
	binary->path = path;
	binary->build_id = build_id;
	binary->sites =
		g_hash_table_new_full(g_int64_hash, g_int64_equal, NULL, (GDestroyNotify)site_free);
	return binary;
}

static void binary_free(StBinary *binary)
{
	g_clear_pointer(&binary->image, st_image_free);
	g_hash_table_unref(binary->sites);
	g_free(binary->why);
	g_free(binary);
}

static void add_directory(StSymbols *symbols, const char *path)
{
	GPtrArray *directories = symbols->directories;
	if (!g_strv_contains((const char *const *)directories->pdata, path))
		g_ptr_array_insert(directories, (int)directories->len - 1, g_strdup(path));
}

void st_symbols_add_search(StSymbols *symbols, const StImageSearch *search)
{
	for (const char *const *directory = search->directories; *directory; directory++)
		add_directory(symbols, *directory);
	if (!symbols->target_prefix)
		symbols->target_prefix = g_strdup(search->target_prefix);
	else if (search->target_prefix &&
		 !g_str_equal(search->target_prefix, symbols->target_prefix))
		add_directory(symbols, search->target_prefix);
}

static StSymbols *symbols_new(const StParams *params, StCatalog *catalog)
{
	StSymbols *symbols = g_new0(StSymbols, 1);
	symbols->directories = g_ptr_array_new_with_free_func(g_free);
	g_ptr_array_add(symbols->directories, NULL);
	st_symbols_add_search(symbols,
			      &(StImageSearch){st_params_string(params, "target-prefix"),
					       st_params_strings(params, "debug-info-dir")});
	symbols->catalog = catalog;
	symbols->listings = g_array_new(FALSE, FALSE, sizeof(Listing));
	symbols->binaries =
		g_hash_table_new_full(g_str_hash, g_str_equal, g_free, (GDestroyNotify)binary_free);
	symbols->nowhere = binary_new("", "");
	st_slots_init(&symbols->named_sites, 2 * sizeof(StSite), (GDestroyNotify)named_sites_clear);
	symbols->cache = g_new0(StCachedSite, 1 << ST_SITE_CACHE_BITS);
	return symbols;
}

StSymbols *st_symbols_new_for_reading(const StParams *params)
{
	return symbols_new(params, st_catalog_new(NULL, NULL));
}

StSymbols *st_symbols_new(const StParams *params, StNotes *notes, GError **error)
{
	StCatalog *catalog = st_catalog_new(params, error);
	if (!catalog)
		return NULL;
	g_autoptr(StSymbols) symbols = symbols_new(params, catalog);
	symbols->notes = notes;

	const GPtrArray *maps = st_params_maps(params, "symbol-map");
	for (size_t i = 0; i < maps->len; i++) {
		Listing listing = {
			st_symtab_from_listing(st_params_string(maps->pdata[i], "path"), error),
			st_params_string(maps->pdata[i], "binary"),
		};
		if (!listing.symtab) {
			g_prefix_error(error, "parameter `symbol-map`: ");
			return NULL;
		}
		g_array_append_val(symbols->listings, listing);
	}
	return g_steal_pointer(&symbols);
}

void st_symbols_free(StSymbols *symbols)
{
	for (size_t i = 0; i < symbols->listings->len; i++)
		st_symtab_free(g_array_index(symbols->listings, Listing, i).symtab);
	g_array_unref(symbols->listings);
	g_hash_table_unref(symbols->binaries);
	binary_free(symbols->nowhere);
	st_slots_clear(&symbols->named_sites);
	st_catalog_free(symbols->catalog);
	g_ptr_array_unref(symbols->directories);
	g_free(symbols->target_prefix);
	g_free(symbols->cache);
	g_free(symbols);
}

const StFunction *st_symbols_intern(StSymbols *symbols, const StLocation *location)
{
	return st_catalog_intern(symbols->catalog, location, "");
}

const char *st_symbols_keep(StSymbols *symbols, const char *text)
{
	return st_catalog_keep(symbols->catalog, text);
}

StCachedSite *st_symbols_borrow_cache(StSymbols *symbols)
{
	return symbols->cache;
}

uint32_t st_symbols_next_version(StSymbols *symbols)
{
	return ++symbols->version;
}

StBinary *st_symbols_binary(StSymbols *symbols, const StMap *map, int64_t time_ns)
{
	const char *build_id = st_symbols_keep(symbols, map->build_id);
	uint64_t span = map->offset == ST_MAP_WHOLE ? map->size : 0;
	g_autofree char *key = g_strdup_printf("%s %" G_GUINT64_FORMAT " %s", build_id,
					       *build_id ? 0 : span, map->path ? map->path : "");
	StBinary *binary = g_hash_table_lookup(symbols->binaries, key);
	if (binary)
		return binary;

	/* The key keeps the path's own bytes, which need not be UTF-8. */
	binary = binary_new(strchr(key + strlen(build_id) + 1, ' ') + 1, build_id);
	binary->span = span;
	binary->used_ns = map->used_ns ? (int64_t)MIN(map->used_ns, INT64_MAX) : time_ns;
	g_hash_table_insert(symbols->binaries, g_steal_pointer(&key), binary);
	return binary;
}

/* Without a build id, a rebuilt file shows only by its size or its date. */
static void check_unidentified(StSymbols *symbols, StBinary *binary)
{
	const int64_t year_2001_s = 1000000000;
	int64_t used_s = binary->used_ns / ST_SECOND_NS;
	uint64_t span = st_image_span(binary->image);
	struct stat status;
	if (stat(st_image_path(binary->image), &status) || used_s < year_2001_s ||
	    status.st_mtim.tv_sec + 1e-9 * status.st_mtim.tv_nsec <= 1e-9 * binary->used_ns)
		return;

	if (binary->span && binary->span != span) {
		binary->why = g_strdup_printf(
			"%s is another build (its size differs); give the recorded binary with "
			"`target-prefix` or `debug-info-dir`",
			st_image_path(binary->image));
		g_clear_pointer(&binary->image, st_image_free);
		return;
	}
	st_notes_add(symbols->notes,
		     "%s is newer than the trace, which has no build id for it: if it was rebuilt, "
		     "its names are wrong; link with -Wl,--build-id, and give `perf record` "
		     "--buildid-mmap",
		     st_image_path(binary->image));
}

StImage *st_symbols_image(StSymbols *symbols, StBinary *binary)
{
	if (binary->image || binary->why || binary == symbols->nowhere)
		return binary->image;

	g_autoptr(GError) error = NULL;
	StImageSearch search = {symbols->target_prefix,
				(const char *const *)symbols->directories->pdata};
	binary->image = st_image_open(&search, binary->path, binary->build_id, &error);
	if (!binary->image)
		binary->why = g_strdup(error->message);
	else if (!*binary->build_id)
		check_unidentified(symbols, binary);
	if (binary->image) {
		g_autofree char *build_id = st_image_build_id(binary->image);
		binary->file_build_id = st_symbols_keep(symbols, build_id);
	}
	return binary->image;
}

/* A listing has run-time addresses, or those of a position-independent binary. */
static const StSymbol *find_listed(StSymbols *symbols, const StSite *site, uint64_t *address)
{
	const char *path = site->binary->path;
	for (size_t i = 0; i < symbols->listings->len; i++) {
		Listing *listing = &g_array_index(symbols->listings, Listing, i);
		if (listing->binary && site->mapped &&
		    !st_text_matches_path((const char *[]){listing->binary, NULL}, path))
			continue;
		const StSymbol *symbol = st_symtab_find(listing->symtab, *address);
		if (symbol)
			return symbol;

		bool is_program = *path == '/' && !strstr(st_text_basename(path), ".so");
		if (listing->binary || is_program)
			symbol = st_symtab_find(listing->symtab, site->address);
		if (!symbol)
			continue;
		if (!listing->binary && listing->program && listing->program != site->binary)
			st_notes_add(symbols->notes,
				     "one `symbol-map` names both %s and %s, so some names are "
				     "wrong; give it a `binary`",
				     listing->program->path, path);
		listing->program = listing->program ? listing->program : site->binary;
		*address = site->address;
		return symbol;
	}
	return NULL;
}

static char *offset_name(const StBinary *binary, uint64_t address)
{
	return g_strdup_printf("%s%s0x%" G_GINT64_MODIFIER "x", st_text_basename(binary->path),
			       *binary->path ? "+" : "",
			       address - (binary->image ? st_image_base(binary->image) : 0));
}

static const StFunction *intern_in(StSymbols *symbols, const StBinary *binary,
				   const StLocation *location)
{
	return st_catalog_intern(symbols->catalog, location,
				 binary->file_build_id ? binary->file_build_id : binary->build_id);
}

static void name_site(StSymbols *symbols, StSite *site, uint64_t address)
{
	StImage *image = st_symbols_image(symbols, site->binary);
	const StSymbol *symbol =
		image ? st_symtab_find(st_image_borrow_symtab(image), site->address) : NULL;
	StLocation location = {.binary = site->binary->path, .address = site->address};
	if (symbol) {
		location.address = symbol->start;
	} else if ((symbol = find_listed(symbols, site, &address))) {
		location.address -= address - symbol->start;
		site->is_guessed = !symbol->sized && address != symbol->start;
		location.binary = symbol->module ? symbol->module : location.binary;
	} else if (image && st_image_function_start(image, site->address)) {
		location.address = st_image_function_start(image, site->address);
		site->bounded = true;
	}

	StDwarf *dwarf = image ? st_image_borrow_dwarf(image) : NULL;
	StInlining inlining =
		dwarf ? st_dwarf_describe(dwarf, location.address, &location) : (StInlining){0};
	StGoFunction go;
	if (image && !location.file &&
	    st_go_function_find(st_image_borrow_go_table(image), location.address, &go)) {
		location.file = go.file;
		location.line = go.line;
	}
	site->never_inlined = inlining.never_inlined;
	site->hosts_none = inlining.hosts_none;
	site->is_start = location.address == site->address;
	site->named = symbol || location.name;
	site->bounded |= site->named;

	g_autofree char *name = NULL;
	if (symbol) {
		size_t length = st_symbol_hot_length(symbol->name);
		site->is_start &= !symbol->name[length];
		location.name = name = g_strndup(symbol->name, length);
	} else if (!site->named && site->mapped) {
		location.name = name = offset_name(site->binary, location.address);
	}
	site->function = intern_in(symbols, site->binary, &location);
	if (image)
		st_image_explain_debug_info(image, symbols->notes);
}

const StSite *st_symbols_site(StSymbols *symbols, StBinary *binary, uint64_t own_address,
			      uint64_t address)
{
	binary = binary ? binary : symbols->nowhere;
	StSite *site = g_hash_table_lookup(binary->sites, &own_address);
	if (site)
		return site;

	site = g_new0(StSite, 1);
	site->binary = binary;
	site->address = own_address;
	site->mapped = binary != symbols->nowhere;
	name_site(symbols, site, address);
	g_hash_table_insert(binary->sites, &site->address, site);
	return site;
}

const StSite *st_symbols_named_sites(StSymbols *symbols, const StLocation *symbol)
{
	const StFunction *function = st_symbols_intern(symbols, symbol);
	StSite *sites = st_slots_get(&symbols->named_sites, function->index);
	if (!sites->function) {
		sites[0] = sites[1] = (StSite){.function = function,
					       .named = true,
					       .bounded = true,
					       .mapped = true,
					       .binary = symbols->nowhere};
		sites[0].is_start = true;
	}
	return sites;
}

const StFrame *st_symbols_frames(StSymbols *symbols, const StSite *site, size_t *n_frames)
{
	if (!site->frames) {
		StSite *own = (StSite *)site;
		StImage *image = site->binary->image;
		StDwarf *dwarf = image ? st_image_borrow_dwarf(image) : NULL;
		g_autoptr(GArray) scopes = dwarf ? st_dwarf_scopes(dwarf, site->address) : NULL;
		own->n_frames = scopes ? scopes->len : 1;
		own->frames = g_new(StFrame, own->n_frames);
		for (size_t i = 0; i < own->n_frames; i++) {
			StScope scope = scopes ? g_array_index(scopes, StScope, i) : (StScope){0};
			scope.function.binary = site->binary->path;
			own->frames[i] =
				(StFrame){i ? intern_in(symbols, site->binary, &scope.function)
					    : site->function,
					  st_symbols_keep(symbols, scope.file), scope.line, i > 0};
		}
	}
	*n_frames = site->n_frames;
	return site->frames;
}

void st_symbols_explain(StSymbols *symbols, const StSite *site)
{
	StBinary *binary = site->binary;
	if (site->named || binary->explained)
		return;

	binary->explained = true;
	if (!site->mapped)
		st_notes_add(
			symbols->notes,
			"no names for addresses such as %s: the trace does not say which binary "
			"they are in; give a `symbol-map`, or for a raw trace its `images`",
			site->function->name);
	else if (binary->why)
		st_notes_add(symbols->notes, "no names for %s: %s", st_text_basename(binary->path),
			     binary->why);
	else if (!st_image_is_code(binary->image, site->address))
		st_notes_add(symbols->notes,
			     "no names for some addresses of %s: they lie outside its code; was it "
			     "loaded elsewhere? An image's `address` is that of its lowest segment",
			     binary->path);
	else
		st_notes_add(symbols->notes,
			     "no names for some functions of %s: it is stripped; install its debug "
			     "package, or give its debug file with `debug-info-dir`",
			     binary->path);
}

char *st_symbols_reject(StSymbols *symbols, const StSite *site)
{
	st_notes_add(
		symbols->notes,
		"no names for some functions%s%s: the `symbol-map` lacks them; make it with plain "
		"`nm`, from the unstripped binary that was recorded",
		site->mapped ? " of " : "", site->binary->path);
	return offset_name(site->binary, site->address);
}
