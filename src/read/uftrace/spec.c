#include "read/uftrace/spec.h"

#include <fnmatch.h>

#include "base/text.h"
#include "read/uftrace/name.h"

#define PATTERN_CHARS ".?*+-^$|()[]{}"
#define MAX_STRUCT_BYTES 65535

/* "PATTERN@ITEM,ITEM". An item declares a value, or names the module. */
typedef struct {
	char *pattern;
	bool is_exact;
	GRegex *regex;
	char **items;
} Rule;

struct StUftraceSpecs {
	const StUftraceInfo *info;
	GPtrArray *given[2];	/* Rules from -A and -R. */
	GPtrArray *built_in[2]; /* uftrace's knowledge of library functions. */
	GHashTable *enums;	/* Arrays of StUftraceEnumerator, by their declaration. */
	char **built_in_enums;
	GStringChunk *strings;
};

static void rule_free(Rule *rule)
{
	g_clear_pointer(&rule->regex, g_regex_unref);
	g_strfreev(rule->items);
	g_free(rule->pattern);
	g_free(rule);
}

static GPtrArray *parse_rules(const StUftraceInfo *info, const char *key)
{
	bool uses_globs = g_str_equal(st_uftrace_info_value(info, "pattern_type"), "glob");
	GPtrArray *rules = g_ptr_array_new_with_free_func((GDestroyNotify)rule_free);
	g_auto(GStrv) texts = g_strsplit(st_uftrace_info_value(info, key), ";", -1);
	for (char **text = texts; *text; text++) {
		char *items = strchr(*text, '@');
		if (items)
			*items++ = '\0';
		Rule *rule = g_new0(Rule, 1);
		rule->pattern = st_uftrace_simple_name(*text);
		rule->items = g_strsplit(items ? items : "", ",", -1);
		rule->is_exact = !strpbrk(rule->pattern, PATTERN_CHARS) ||
				 g_str_has_prefix(rule->pattern, "operator ");
		if (!rule->is_exact && !uses_globs) {
			rule->regex = g_regex_new(rule->pattern, G_REGEX_RAW, 0, NULL);
			rule->is_exact = !rule->regex;
		}
		g_ptr_array_add(rules, rule);
	}
	return rules;
}

StUftraceSpecs *st_uftrace_specs_new(const StUftraceInfo *info)
{
	/* Old versions keep the return values among the arguments. */
	const char *returns = *st_uftrace_info_value(info, "retspec") ? "retspec" : "argspec";
	if (!strstr(st_uftrace_info_value(info, "argspec"), "retval"))
		returns = "retspec";

	StUftraceSpecs *specs = g_new(StUftraceSpecs, 1);
	*specs = (StUftraceSpecs){
		info,
		{parse_rules(info, "argspec"), parse_rules(info, returns)},
		{parse_rules(info, "argauto"), parse_rules(info, "retauto")},
		g_hash_table_new_full(NULL, NULL, NULL, (GDestroyNotify)g_array_unref),
		g_strsplit(st_uftrace_info_value(info, "enumauto"), ";", -1),
		g_string_chunk_new(4096),
	};
	return specs;
}

void st_uftrace_specs_free(StUftraceSpecs *specs)
{
	for (size_t i = 0; i < G_N_ELEMENTS(specs->given); i++) {
		g_ptr_array_unref(specs->given[i]);
		g_ptr_array_unref(specs->built_in[i]);
	}
	g_hash_table_unref(specs->enums);
	g_strfreev(specs->built_in_enums);
	g_string_chunk_free(specs->strings);
	g_free(specs);
}

static int highest_first(const void *left, const void *right)
{
	const StUftraceEnumerator *a = left, *b = right;
	return (a->value < b->value) - (a->value > b->value);
}

static GArray *parse_enumerators(StUftraceSpecs *specs, const char *body)
{
	GArray *all = g_array_new(FALSE, FALSE, sizeof(StUftraceEnumerator));
	g_auto(GStrv) items = g_strsplit_set(body, ",}", -1);
	uint64_t value = 0;
	for (char **item = items; *item; item++) {
		char *equals = strchr(*item, '=');
		if (equals) {
			*equals = '\0';
			value = g_ascii_strtoull(equals + 1, NULL, 0);
		}
		if (!*g_strstrip(*item))
			continue;
		StUftraceEnumerator one = {(int64_t)value++,
					   g_string_chunk_insert_const(specs->strings, *item)};
		g_array_append_val(all, one);
	}
	g_array_sort(all, highest_first);
	return all;
}

static const GArray *find_enum(StUftraceSpecs *specs, char **declarations, size_t count,
			       const char *name)
{
	g_autofree char *prefix = g_strconcat("enum ", name, NULL);
	for (size_t i = 0; i < count; i++) {
		const char *body = declarations[i] + strspn(declarations[i], " ");
		if (!g_str_has_prefix(body, prefix))
			continue;
		body += strlen(prefix);
		body += strspn(body, " ");
		if (*body++ != '{')
			continue;
		if (!g_hash_table_contains(specs->enums, body))
			g_hash_table_insert(specs->enums, (void *)body,
					    parse_enumerators(specs, body));
		return g_hash_table_lookup(specs->enums, body);
	}
	return NULL;
}

static bool declares_value(const char *item)
{
	return g_str_has_prefix(item, "retval") ||
	       (g_str_has_prefix(item, "arg") && g_ascii_isdigit(item[3])) ||
	       (g_str_has_prefix(item, "fparg") && g_ascii_isdigit(item[5]));
}

static const char *keep_part(StUftraceSpecs *specs, const char *text, const char *ends)
{
	g_autofree char *part = g_strndup(text, strcspn(text, ends));
	return g_string_chunk_insert_const(specs->strings, part);
}

/* NAME[/FORMAT[BITS][:TYPE]][%REGISTER]. Returns false for what the recorder refuses too. */
static bool parse_spec(StUftraceSpecs *specs, const char *item, StUftraceSpec *spec)
{
	const char *at = item + strcspn(item, "/%");
	spec->name = keep_part(specs, item, "/%");
	spec->format = item[0] == 'f' ? 'f' : 'd';
	if (*at == '/' && g_ascii_isalpha(*++at))
		spec->format = *at++;
	spec->size = specs->info->word_bytes;
	if (spec->format == 'c')
		spec->size = 1;
	else if (spec->format == 'f')
		spec->size = sizeof(double);

	if (g_ascii_isdigit(*at)) {
		char *end;
		uint64_t number = g_ascii_strtoull(at, &end, 10);
		at = end;
		bool is_width = number == 8 || number == 16 || number == 32 || number == 64 ||
				(number == 80 && spec->format == 'f');
		if (spec->format == 't' ? number > MAX_STRUCT_BYTES : !is_width)
			return false;
		spec->size = spec->format == 't' ? number : number / 8;
	}
	/* A long double is a double on 32-bit Arm. */
	if (spec->format == 'f' && spec->size == 10 &&
	    g_str_has_prefix(st_uftrace_info_value(specs->info, "cpuinfo"), "desc=ARMv"))
		spec->size = 8;

	spec->type_name = keep_part(specs, *at == ':' ? at + 1 : "", "%");
	/* Declarations of one place replace each other. A structure's place is its last register.
	 */
	const char *place = strchr(at, '%');
	if (place && !g_str_has_prefix(place, "%stack") && strchr(place, '+'))
		place = strrchr(place, '+');
	char kind = spec->format == 'f' ? 'f' : 'i';
	const char *number = spec->name + strcspn(spec->name, "0123456789");
	g_autofree char *key =
		place ? g_ascii_strdown(place + 1, -1) : g_strdup_printf("%c%s", kind, number);
	spec->place = g_string_chunk_insert_const(specs->strings, key);
	return strchr("diuxosScfpet", spec->format);
}

static void add_spec(GArray *all, const StUftraceSpec *spec)
{
	for (size_t i = 0; i < all->len; i++) {
		StUftraceSpec *old = &g_array_index(all, StUftraceSpec, i);
		if (old->place != spec->place)
			continue;
		if (spec->is_exact || !old->is_exact)
			*old = *spec;
		return;
	}
	g_array_append_val(all, *spec);
}

static void add_items(StUftraceSpecs *specs, StUftraceSymbol *symbol, bool is_return, char **items,
		      bool is_exact)
{
	const GPtrArray *own = symbol->module->enums;
	for (; *items; items++) {
		StUftraceSpec spec = {.is_exact = is_exact};
		if (!declares_value(*items) || (**items == 'r') != is_return ||
		    !parse_spec(specs, *items, &spec))
			continue;
		if (spec.format == 'e')
			spec.enumerators =
				find_enum(specs, (char **)own->pdata, own->len, spec.type_name);
		if (spec.format == 'e' && !spec.enumerators)
			spec.enumerators =
				find_enum(specs, specs->built_in_enums,
					  g_strv_length(specs->built_in_enums), spec.type_name);
		add_spec(symbol->specs[is_return], &spec);
	}
}

/* From debug information, or else from uftrace's own table. */
static void add_automatic(StUftraceSpecs *specs, StUftraceSymbol *symbol, const char *name,
			  bool is_return, bool is_exact)
{
	const char *debug = symbol->debug_specs[is_return];
	if (debug) {
		g_auto(GStrv) items = g_strsplit(debug + (*debug == '@'), ",", -1);
		add_items(specs, symbol, is_return, items, is_exact);
		return;
	}
	for (size_t i = 0; i < specs->built_in[is_return]->len; i++) {
		const Rule *rule = specs->built_in[is_return]->pdata[i];
		if (g_str_equal(rule->pattern, name))
			add_items(specs, symbol, is_return, rule->items, is_exact);
	}
}

/* `module` is "plt", or the start of a binary's name. */
static bool is_in_module(const StUftraceSymbol *symbol, const char *module)
{
	if (!g_ascii_strcasecmp(module, "plt"))
		return symbol->type == 'P';
	return g_str_has_prefix(st_text_basename(symbol->module->path), module);
}

static bool applies(const Rule *rule, const StUftraceSymbol *symbol, const char *name)
{
	for (char **item = rule->items; *item; item++)
		if (!declares_value(*item) && !is_in_module(symbol, *item))
			return false;
	if (rule->is_exact)
		return g_str_equal(rule->pattern, name);
	return rule->regex ? g_regex_match(rule->regex, name, 0, NULL)
			   : !fnmatch(rule->pattern, name, 0);
}

const GArray *st_uftrace_specs_find(StUftraceSpecs *specs, StUftraceSymbol *symbol, bool is_return)
{
	if (G_LIKELY(symbol->specs[is_return]))
		return symbol->specs[is_return];

	symbol->specs[is_return] = g_array_new(FALSE, FALSE, sizeof(StUftraceSpec));
	const char *name = st_uftrace_symbol_simple_name(symbol);
	for (size_t i = 0; i < specs->given[is_return]->len; i++) {
		const Rule *rule = specs->given[is_return]->pdata[i];
		if (!applies(rule, symbol, name))
			continue;
		char **item = rule->items;
		while (*item && !declares_value(*item))
			item++;
		if (*item)
			add_items(specs, symbol, is_return, item, rule->is_exact);
		else
			add_automatic(specs, symbol, name, is_return, rule->is_exact);
	}
	if (!symbol->specs[is_return]->len && *st_uftrace_info_value(specs->info, "auto-args"))
		add_automatic(specs, symbol, name, is_return, false);
	return symbol->specs[is_return];
}
