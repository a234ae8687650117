#include "read/samples/names.h"

#include <inttypes.h>
#include <sys/stat.h>

#include "base/input.h"
#include "symbols/ranges.h"

#define CACHE_BITS 14
/* How often a live map file is looked at for an address that it lacked. */
#define RECHECK_NS 100000000

typedef struct {
	int64_t pid;
	StSymtab *symtab;
	/* For each symbol that was put, its space's version then: a mapping may erase it. */
	GHashTable *announced;
	bool is_embedded, is_checked;
	int64_t checked_ns;
	int64_t file_bytes;
} Listing;

/* An address that needs no more attention, as long as its space keeps this version. */
typedef struct {
	uint64_t version, address;
} Settled;

struct StNames {
	const StParams *params;
	StSpace *kernel;
	GHashTable *listings;
	GArray *trusted;
	Settled *settled;
	bool is_live;
};

static void listing_free(Listing *listing)
{
	g_clear_pointer(&listing->symtab, st_symtab_free);
	g_hash_table_unref(listing->announced);
	g_free(listing);
}

StNames *st_names_new(const StParams *params, StSpace *kernel)
{
	StNames *names = g_new0(StNames, 1);
	names->params = params;
	names->kernel = kernel;
	names->listings = g_hash_table_new_full(g_int64_hash, g_int64_equal, NULL,
						(GDestroyNotify)listing_free);
	names->trusted = g_array_new(FALSE, FALSE, sizeof(uint64_t[2]));
	names->settled = g_new0(Settled, 1 << CACHE_BITS);
	return names;
}

void st_names_free(StNames *names)
{
	g_hash_table_unref(names->listings);
	g_array_unref(names->trusted);
	g_free(names->settled);
	g_free(names);
}

static Listing *listing_of(StNames *names, int64_t pid)
{
	Listing *listing = g_hash_table_lookup(names->listings, &pid);
	if (!listing) {
		listing = g_new0(Listing, 1);
		listing->pid = pid;
		listing->announced = g_hash_table_new(NULL, NULL);
		g_hash_table_insert(names->listings, &listing->pid, listing);
	}
	return listing;
}

static void replace_symbols(Listing *listing, StSymtab *symtab)
{
	g_clear_pointer(&listing->symtab, st_symtab_free);
	g_hash_table_remove_all(listing->announced);
	listing->symtab = symtab;
}

void st_names_take_listing(StNames *names, int64_t pid, StSymtab *symtab)
{
	Listing *listing = listing_of(names, pid);
	replace_symbols(listing, symtab);
	listing->is_embedded = true;
}

void st_names_trust_kallsyms(StNames *names, uint64_t address, uint64_t size)
{
	uint64_t range[] = {address, st_ranges_end(address, size)};
	g_array_insert_vals(names->trusted, st_ranges_count_up_to(names->trusted, address), range,
			    1);
}

void st_names_set_live(StNames *names)
{
	names->is_live = true;
}

/* Lines of "START SIZE NAME". A later line replaces the code of an earlier one. */
static StSymtab *read_perf_map(const char *path)
{
	g_autoptr(StInput) input = st_input_open(path, NULL);
	if (!input)
		return NULL;
	StSymtab *symtab = st_symtab_new();
	for (char *line; (line = st_input_line(input));) {
		char *after_start, *after_size;
		uint64_t start = g_ascii_strtoull(line, &after_start, 16);
		uint64_t size = g_ascii_strtoull(after_start, &after_size, 16);
		if (size && g_ascii_isspace(*after_start) && g_ascii_isspace(*after_size))
			st_symtab_add(
				symtab,
				(StSymbol){start, st_ranges_end(start, size), g_strchug(after_size),
					   .rank = (int)(st_input_line_number(input) & INT_MAX)});
	}
	st_symtab_sort(symtab);
	return symtab;
}

static char *find_perf_map(const StParams *params, int64_t pid)
{
	g_autofree char *name = g_strdup_printf("perf-%" PRId64 ".map", pid);
	for (const char *const *directory = st_params_strings(params, "debug-info-dir"); *directory;
	     directory++) {
		g_autofree char *path = g_build_filename(*directory, name, NULL);
		if (g_file_test(path, G_FILE_TEST_IS_REGULAR))
			return g_steal_pointer(&path);
	}
	const char *prefix = st_params_string(params, "target-prefix");
	return g_build_filename(prefix ? prefix : "/", "tmp", name, NULL);
}

static const StSymbol *find_in(const Listing *listing, uint64_t address)
{
	return listing->symtab ? st_symtab_find(listing->symtab, address) : NULL;
}

static const StSymbol *find_generated(StNames *names, Listing *listing, uint64_t address,
				      int64_t time_ns)
{
	const StSymbol *symbol = find_in(listing, address);
	bool may_have_grown = names->is_live && time_ns - RECHECK_NS >= listing->checked_ns;
	if (symbol || (listing->is_checked && !may_have_grown))
		return symbol;

	listing->is_checked = true;
	listing->checked_ns = time_ns;
	g_autofree char *path = find_perf_map(names->params, listing->pid);
	struct stat status;
	if (!stat(path, &status) && S_ISREG(status.st_mode) &&
	    status.st_size != listing->file_bytes) {
		listing->file_bytes = status.st_size;
		replace_symbols(listing, read_perf_map(path));
	}
	return find_in(listing, address);
}

static const StSymbol *find_in_kernel(StNames *names, Listing *listing, uint64_t address)
{
	if (listing->is_embedded)
		return find_in(listing, address);
	if (!st_ranges_find(names->trusted, address))
		return NULL;
	if (!listing->is_checked)
		listing->symtab = st_symtab_from_listing("/proc/kallsyms", NULL);
	listing->is_checked = true;

	/* vmlinux has source lines and inlined functions too. */
	StPlacement placement;
	bool has_image = st_space_locate(names->kernel, address, &placement) && placement.image;
	return has_image ? NULL : find_in(listing, address);
}

static void put_symbol(Listing *listing, const StSymbol *symbol, StSpace *space, const char *binary,
		       const StRecord *sample, StCollector *collector)
{
	void *version = GSIZE_TO_POINTER(st_space_version(space));
	if (g_hash_table_lookup(listing->announced, symbol) == version)
		return;
	g_hash_table_insert(listing->announced, (void *)symbol, version);
	st_record_put(collector, &(StRecord){
					 ST_RECORD(ST_RECORD_SYMBOL, sample->time_ns, listing->pid,
						   ST_ID_NONE, ST_ID_NONE),
					 .location = {symbol->start, symbol->name, binary},
					 .map.size = symbol->end - symbol->start,
				 });
}

/* Returns false if a name may yet turn up. */
static bool announce(StNames *names, StSpace *space, uint64_t address, const StRecord *sample,
		     StCollector *collector)
{
	Listing *listing = listing_of(names, ST_ID_NONE);
	const StSymbol *symbol = find_in_kernel(names, listing, address);
	if (symbol)
		put_symbol(listing, symbol, names->kernel,
			   symbol->module ? symbol->module : ST_KERNEL_PATH, sample, collector);
	if (symbol || sample->pid < 0)
		return true;

	StPlacement placement;
	const char *path = st_space_locate(space, address, &placement) ? placement.map.path : "";
	listing = listing_of(names, sample->pid);
	bool is_generated = !listing->is_embedded && st_image_is_anonymous(path);
	if (is_generated)
		symbol = find_generated(names, listing, address, sample->time_ns);
	else if (listing->is_embedded)
		symbol = find_in(listing, address);
	if (symbol)
		put_symbol(listing, symbol, space, is_generated ? "[JIT]" : path, sample,
			   collector);
	return symbol || !is_generated || !names->is_live;
}

void st_names_announce(StNames *names, StSpace *space, const StRecord *sample,
		       StCollector *collector)
{
	uint64_t version = st_space_version(space);
	for (size_t i = 0; i < sample->n_frames; i++) {
		uint64_t address = sample->frames[i].address;
		Settled *slot = &names->settled[(address + (version << 20)) * 0x9e3779b97f4a7c15 >>
						(64 - CACHE_BITS)];
		if (G_UNLIKELY(slot->address != address || slot->version != version) &&
		    !st_location_is_named(&sample->frames[i]) &&
		    announce(names, space, address, sample, collector))
			*slot = (Settled){version, address};
	}
}
