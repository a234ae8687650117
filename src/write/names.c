#include "write/names.h"

#include "symbols/name.h"
#include "write/writer.h"

/* A hint comes from comparing with this many twins, and has this many types of this length. */
#define MAX_RIVALS 64
#define MAX_HINT_TYPES 3
#define MAX_TYPE_LETTERS 32
#define BRACKETS "<>()[]{},"

const StParamSpec st_names_params[] = {
	{"names", ST_PARAM_CHOICE, "auto", .choices = "auto|short|full",
	 .help = "Short C++ and Rust names have no types or parameters. auto: short on a terminal "
		 "and in a picture's labels, and full wherever a program may read them."},
	{0},
};

static bool is_for_people(const StWriterContext *context, StAudience audience)
{
	switch (audience) {
	case ST_FOR_PROGRAM:
		return false;
	case ST_FOR_TERMINAL:
		return context->output && st_output_is_terminal(context->output);
	case ST_FOR_LABEL:
		return true;
	}
	g_assert_not_reached();
}

StNamer *st_writer_names(const StWriterContext *context, StAudience audience)
{
	bool is_short = st_params_is(context->params, "names", "auto")
				? is_for_people(context, audience)
				: st_params_is(context->params, "names", "short");
	return is_short ? context->names : NULL;
}

/* One full name. */
typedef struct {
	const StFunction *function;
	const char *signature; /* The name after its return type. Found once it has a twin. */
	const char *shown;     /* NULL until it or a twin is asked for. */
} Entry;

struct StNamer {
	GHashTable *entries; /* By full name. */
	GHashTable *
		twins; /* By short name, a GPtrArray of entries. Those that are shown come first. */
	GHashTable *uses; /* By short name with its hint, how many entries have come to that. */
	GStringChunk *texts;
};

StNamer *st_namer_new(void)
{
	StNamer *names = g_new(StNamer, 1);
	*names = (StNamer){g_hash_table_new_full(g_str_hash, g_str_equal, NULL, g_free),
			   g_hash_table_new_full(g_str_hash, g_str_equal, NULL,
						 (GDestroyNotify)g_ptr_array_unref),
			   g_hash_table_new(g_str_hash, g_str_equal), g_string_chunk_new(4096)};
	return names;
}

void st_namer_free(StNamer *names)
{
	g_hash_table_unref(names->entries);
	g_hash_table_unref(names->twins);
	g_hash_table_unref(names->uses);
	g_string_chunk_free(names->texts);
	g_free(names);
}

static Entry *find_entry(StNamer *names, const StFunction *function)
{
	Entry *entry = g_hash_table_lookup(names->entries, function->name);
	if (entry)
		return entry;
	entry = g_memdup2(&(Entry){function}, sizeof(Entry));
	g_hash_table_insert(names->entries, (char *)function->name, entry);
	GPtrArray *twins = g_hash_table_lookup(names->twins, function->short_name);
	if (!twins) {
		twins = g_ptr_array_new();
		g_hash_table_insert(names->twins, (char *)function->short_name, twins);
	}
	g_ptr_array_add(twins, entry);
	return entry;
}

void st_namer_introduce(StNamer *names, const StFunction *function)
{
	if (names && function)
		find_entry(names, function);
}

void st_namer_introduce_all(StNamer *names, const GPtrArray *functions)
{
	for (size_t i = 0; i < functions->len; i++)
		st_namer_introduce(names, functions->pdata[i]);
}

static const char *signature_of(Entry *entry)
{
	if (!entry->signature) {
		g_auto(StName) parsed = {0};
		const char *name = entry->function->name;
		entry->signature = st_name_parse_text(&parsed, name) ? parsed.start : name;
	}
	return entry->signature;
}

/* The start of the type in which `own` first differs from `other`. A type lies between BRACKETS. */
static const char *find_difference(const char *own, const char *other)
{
	const char *at = own;
	for (; *at && *at == *other; other++)
		at++;
	/* Where both types end there, as in "f<int>" and "f<int, char>", the next one differs. */
	if (!strchr(BRACKETS, *at) || !strchr(BRACKETS, *other))
		while (at > own && !strchr(BRACKETS, at[-1]))
			at--;
	return at + strspn(at, BRACKETS " ");
}

/* Without its scopes. Returns false if it would tell nothing, as "::size" after "vector<int>". */
static bool append_type(GString *hint, const char *start)
{
	g_autofree char *type = g_strchomp(g_strndup(start, strcspn(start, BRACKETS)));
	const char *colons = g_strrstr(type, "::"), *own = colons ? colons + 2 : type;
	g_autofree char *cut =
		g_utf8_substring(own, 0, MIN(g_utf8_strlen(own, -1), MAX_TYPE_LETTERS));
	if (!*cut || *type == ':' || g_str_equal(hint->str, cut))
		return false;
	g_string_append(g_string_append(hint, hint->len ? ", " : ""), cut);
	return true;
}

static int compare_places(const void *left, const void *right)
{
	const char *a = *(const char *const *)left, *b = *(const char *const *)right;
	return (a > b) - (a < b);
}

static void write_hint(GString *hint, Entry *entry, const GPtrArray *twins)
{
	const char *types[MAX_RIVALS];
	size_t count = 0;
	for (size_t i = 0; i < MIN(twins->len, MAX_RIVALS); i++)
		if (twins->pdata[i] != entry)
			types[count++] =
				find_difference(signature_of(entry), signature_of(twins->pdata[i]));
	qsort(types, count, sizeof(*types), compare_places);
	for (size_t i = 0, n_types = 0; i < count && n_types < MAX_HINT_TYPES; i++)
		if (!i || types[i] != types[i - 1])
			n_types += append_type(hint, types[i]);
}

static const char *keep_hinted(StNamer *names, const char *name, const GString *hint)
{
	if (!hint->len)
		return name;
	g_autofree char *text = g_strdup_printf("%s [%s]", name, hint->str);
	return g_string_chunk_insert_const(names->texts, text);
}

/* Twins that a hint does not tell apart are numbered, from the second on. */
static void show(StNamer *names, Entry *entry, const GPtrArray *twins)
{
	const StFunction *function = entry->function;
	g_autoptr(GString) hint = g_string_new(NULL);
	if (!g_str_equal(function->name, function->short_name))
		write_hint(hint, entry, twins);
	entry->shown = keep_hinted(names, function->short_name, hint);

	unsigned use = GPOINTER_TO_UINT(g_hash_table_lookup(names->uses, entry->shown)) + 1;
	g_hash_table_insert(names->uses, (char *)entry->shown, GUINT_TO_POINTER(use));
	if (use > 1) {
		g_string_append_printf(hint, "%sno. %u", hint->len ? ", " : "", use);
		entry->shown = keep_hinted(names, function->short_name, hint);
	}
}

static int compare_entries(const void *left, const void *right)
{
	const Entry *a = *(Entry *const *)left, *b = *(Entry *const *)right;
	return strcmp(a->function->name, b->function->name);
}

const char *st_function_name(const StFunction *function, StNamer *names)
{
	if (!names)
		return function->name;
	Entry *entry = find_entry(names, function);
	if (entry->shown)
		return entry->shown;

	/* Sorted, so that the order in which they were introduced does not count. */
	GPtrArray *twins = g_hash_table_lookup(names->twins, entry->function->short_name);
	size_t first = twins->len;
	while (first && !((Entry *)twins->pdata[first - 1])->shown)
		first--;
	qsort(twins->pdata + first, twins->len - first, sizeof(void *), compare_entries);
	for (size_t i = first; i < twins->len; i++)
		show(names, twins->pdata[i], twins);
	return entry->shown;
}

void st_names_append_place(GString *out, const StFunction *function)
{
	size_t start = out->len;
	const char *parts[] = {function->category, st_text_basename(function->binary),
			       st_text_basename(function->file)};
	for (size_t i = 0; i < G_N_ELEMENTS(parts); i++)
		if (*parts[i])
			st_text_append_printable(
				g_string_append(out, out->len > start ? ", " : " ("), parts[i]);
	if (*function->file && function->line)
		g_string_append_printf(out, ":%u", function->line);
	if (out->len > start)
		g_string_append_c(out, ')');
}
