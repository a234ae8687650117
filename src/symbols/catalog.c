#include "symbols/catalog.h"

#include "base/text.h"
#include "symbols/name.h"

#define BLOCK_FUNCTIONS 1024

struct StCatalog {
	bool demangle;
	const GPtrArray *url_rules;
	GStringChunk *strings;
	GHashTable *by_spelling; /* Key to StFunction: as the input had it, and as it is shown. */
	GPtrArray *blocks; /* Of functions: every call reads one, so they lie close together. */
	uint32_t count;
};

typedef struct {
	const char *name, *binary, *file, *category;
	uint32_t line;
} Key;

static guint key_hash(const void *pointer)
{
	const Key *key = pointer;
	return g_str_hash(key->name) * 31 + key->line;
}

static gboolean key_equal(const void *left, const void *right)
{
	const Key *a = left, *b = right;
	return a->line == b->line && !strcmp(a->name, b->name) && !strcmp(a->binary, b->binary) &&
	       !strcmp(a->file, b->file) && !strcmp(a->category, b->category);
}

/* A link ends up in HTML and SVG, where other schemes can run code. */
static bool is_link(const char *url)
{
	static const char *const schemes[] = {"https://*", "http://*", "file://*", "vscode://*",
					      NULL};
	if (!url || !*url)
		return false;
	bool is_relative = url[strcspn(url, ":/?#")] != ':';
	return is_relative || st_text_matches(schemes, url);
}

StCatalog *st_catalog_new(const StParams *params, GError **error)
{
	const GPtrArray *rules = params ? st_params_maps(params, "source-url") : NULL;
	for (size_t i = 0; rules && i < rules->len; i++) {
		const char *url = st_params_string(rules->pdata[i], "template");
		if (!is_link(url) || !strstr(url, "{file}")) {
			st_fail(error, ST_ERROR_PARAMETER,
				"parameter `source-url` must be an https, http, file or vscode "
				"address, or a relative one, with {file} in it, not `%s`",
				url);
			return NULL;
		}
	}

	StCatalog *catalog = g_new0(StCatalog, 1);
	catalog->demangle = params && st_params_bool(params, "demangle");
	catalog->url_rules = rules;
	catalog->strings = g_string_chunk_new(16384);
	catalog->by_spelling = g_hash_table_new_full(key_hash, key_equal, g_free, NULL);
	catalog->blocks = g_ptr_array_new_with_free_func(g_free);
	return catalog;
}

void st_catalog_free(StCatalog *catalog)
{
	g_hash_table_unref(catalog->by_spelling);
	g_ptr_array_unref(catalog->blocks);
	g_string_chunk_free(catalog->strings);
	g_free(catalog);
}

const char *st_catalog_keep(StCatalog *catalog, const char *text)
{
	if (!text || !*text)
		return "";
	g_autofree char *repaired =
		g_utf8_validate(text, -1, NULL) ? NULL : g_utf8_make_valid(text, -1);
	return g_string_chunk_insert_const(catalog->strings, repaired ? repaired : text);
}

static const char *keep_readable_name(StCatalog *catalog, const char *name)
{
	g_autofree char *plain = catalog->demangle ? st_name_demangle(name) : NULL;
	return st_catalog_keep(catalog, plain ? plain : name);
}

static const char *keep_short_name(StCatalog *catalog, const StFunction *function)
{
	/* A symbol that is too long for the demangler to print still has a tree. */
	bool is_still_mangled = catalog->demangle && g_str_has_prefix(function->name, "_Z");
	g_autofree char *text = st_name_shorten(
		function->name, is_still_mangled ? function->name : function->mangled);
	return text ? st_catalog_keep(catalog, text) : function->name;
}

static bool lies_under(const char *file, const char *directory)
{
	return g_str_has_prefix(file, directory) &&
	       (!*directory || g_str_has_suffix(directory, "/") || file[strlen(directory)] == '/');
}

static const char *keep_url(StCatalog *catalog, const Key *key, const char *recorded)
{
	for (size_t i = 0; *key->file && catalog->url_rules && i < catalog->url_rules->len; i++) {
		const StParams *rule = catalog->url_rules->pdata[i];
		const char *binary = st_params_string(rule, "binary");
		const char *strip = st_params_string(rule, "strip");
		if ((binary &&
		     !st_text_matches_path((const char *[]){binary, NULL}, key->binary)) ||
		    (strip && !lies_under(key->file, strip)))
			continue;

		const char *file = key->file + (strip ? strlen(strip) : 0);
		g_autofree char *escaped =
			g_uri_escape_string(file + strspn(file, "/"), "/", FALSE);
		g_autofree char *line = g_strdup_printf("%u", key->line);
		g_autoptr(GString) url = g_string_new(st_params_string(rule, "template"));
		g_string_replace(url, "{file}", escaped, 0);
		g_string_replace(url, "{line}", line, 0);
		return st_catalog_keep(catalog, url->str);
	}
	return is_link(recorded) ? st_catalog_keep(catalog, recorded) : "";
}

static StFunction *add_function(StCatalog *catalog, const Key *key, const StLocation *location)
{
	if (catalog->count % BLOCK_FUNCTIONS == 0)
		g_ptr_array_add(catalog->blocks, g_new(StFunction, BLOCK_FUNCTIONS));
	StFunction *block = catalog->blocks->pdata[catalog->count / BLOCK_FUNCTIONS];
	StFunction *function = &block[catalog->count % BLOCK_FUNCTIONS];
	*function = (StFunction){
		.index = catalog->count++,
		.name = key->name,
		.binary = key->binary,
		.file = key->file,
		.line = key->line,
		.category = key->category,
		.url = keep_url(catalog, key, location->url),
		.address = location->address,
		.mangled = st_location_is_named(location) && !g_str_equal(location->name, key->name)
				   ? st_catalog_keep(catalog, location->name)
				   : "",
	};
	function->short_name = keep_short_name(catalog, function);
	g_hash_table_insert(catalog->by_spelling, g_memdup2(key, sizeof(*key)), function);
	return function;
}

static const char *or_empty(const char *text)
{
	return text ? text : "";
}

const StFunction *st_catalog_intern(StCatalog *catalog, const StLocation *location,
				    const char *build_id)
{
	char number[24];
	Key given = {or_empty(location->name), or_empty(location->binary), or_empty(location->file),
		     or_empty(location->category), location->line};
	if (!*given.name) {
		g_snprintf(number, sizeof(number), "0x%" G_GINT64_MODIFIER "x", location->address);
		given.name = location->address ? number : "?";
	}
	StFunction *function = g_hash_table_lookup(catalog->by_spelling, &given);
	if (function)
		return function;

	Key shown = {keep_readable_name(catalog, given.name),
		     st_catalog_keep(catalog, given.binary), st_catalog_keep(catalog, given.file),
		     st_catalog_keep(catalog, given.category), given.line};
	function = g_hash_table_lookup(catalog->by_spelling, &shown);
	if (!function) {
		function = add_function(catalog, &shown, location);
		function->build_id = build_id;
	}
	if (!key_equal(&given, &shown)) {
		const char **strings[] = {&given.name, &given.binary, &given.file, &given.category};
		for (size_t i = 0; i < G_N_ELEMENTS(strings); i++)
			*strings[i] = g_string_chunk_insert_const(catalog->strings, *strings[i]);
		g_hash_table_insert(catalog->by_spelling, g_memdup2(&given, sizeof(given)),
				    function);
	}
	return function;
}
