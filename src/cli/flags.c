#include "cli/flags.h"
#include "symbols/name.h"

#include <string.h>

static const struct {
	const char *word, *name;
} short_forms[] = {{"-o", "path"}, {"-i", "input-format"}, {"-p", "pid"}, {"-e", "events"}};

const char *st_flags_short_form(const char *name)
{
	for (size_t i = 0; i < G_N_ELEMENTS(short_forms); i++)
		if (g_str_equal(short_forms[i].name, name))
			return short_forms[i].word;
	return NULL;
}

const StParamSpec *st_flags_find_spec(const StParamSpec *const *tables, const char *name)
{
	for (; *tables; tables++)
		for (const StParamSpec *spec = *tables; spec->name; spec++)
			if (g_str_equal(spec->name, name))
				return spec;
	return NULL;
}

/* "min-duration" for "--min-duration=5us", and "path" for "-o". */
static char *name_in(const char *word)
{
	for (size_t i = 0; i < G_N_ELEMENTS(short_forms); i++)
		if (g_str_equal(short_forms[i].word, word))
			return g_strdup(short_forms[i].name);
	if (g_str_equal(word, "--output") || g_str_has_prefix(word, "--output="))
		return g_strdup("path");
	return word[1] == '-' ? g_strndup(word + 2, strcspn(word + 2, "=")) : g_strdup("");
}

static bool refuse_unknown(const StParamSpec *const *tables, const char *word, GError **error)
{
	g_autoptr(GString) known = g_string_new(NULL);
	for (const StParamSpec *const *table = tables; *table; table++)
		for (const StParamSpec *spec = *table; spec->name; spec++)
			if (st_flags_find_spec(tables, spec->name) == spec)
				g_string_append_printf(known, " --%s", spec->name);
	return st_fail(error, ST_ERROR_PARAMETER, "unknown option %s; the known ones are%s", word,
		       known->str);
}

/* Reads the flag at `*cursor`, and leaves `*cursor` at its last word. */
static bool read_flag(const StParamSpec *const *tables, char ***cursor, bool runs_program,
		      StFlag *flag, GError **error)
{
	static const char *const truth_values[] = {"true", "false", "yes", "no", NULL};
	const char *word = (*cursor)[0], *next = (*cursor)[1], *equals = strchr(word, '=');
	g_autofree char *name = name_in(word);
	const StParamSpec *spec = st_flags_find_spec(tables, name);
	/* `true` and `yes` are programs too. */
	bool truth_follows = !runs_program && next && g_strv_contains(truth_values, next);

	if (!spec && !equals && g_str_has_prefix(name, "no-")) {
		spec = st_flags_find_spec(tables, name + strlen("no-"));
		if (!spec || spec->type != ST_PARAM_BOOL)
			return refuse_unknown(tables, word, error);
		*flag = (StFlag){spec->name, "false"};
	} else if (!spec) {
		return refuse_unknown(tables, word, error);
	} else if (equals) {
		*flag = (StFlag){spec->name, equals + 1};
	} else if (spec->type == ST_PARAM_BOOL && !truth_follows) {
		*flag = (StFlag){spec->name, "true"};
	} else if (next) {
		*flag = (StFlag){spec->name, *++*cursor};
	} else {
		return st_fail(error, ST_ERROR_PARAMETER, "%s needs a value", word);
	}
	return true;
}

StFlags *st_flags_parse(const StParamSpec *const *tables, char **words, bool runs_program,
			GError **error)
{
	g_autoptr(StFlags) flags = g_new0(StFlags, 1);
	flags->given = g_array_new(FALSE, FALSE, sizeof(StFlag));
	flags->operands = g_ptr_array_new();

	for (bool ended = false; *words && !flags->wants_help; words++) {
		StFlag flag;
		if (ended || **words != '-' || g_str_equal(*words, "-")) {
			g_ptr_array_add(flags->operands, *words);
			ended |= runs_program;
		} else if (g_str_equal(*words, "--")) {
			ended = true;
		} else if (g_str_equal(*words, "--help") || g_str_equal(*words, "-h")) {
			flags->wants_help = true;
		} else if (read_flag(tables, &words, runs_program, &flag, error)) {
			g_array_append_val(flags->given, flag);
		} else {
			return NULL;
		}
	}
	return g_steal_pointer(&flags);
}

void st_flags_free(StFlags *flags)
{
	g_array_unref(flags->given);
	g_ptr_array_unref(flags->operands);
	g_free(flags);
}

/* Paths need not be UTF-8, which GVariant's strings must be. */
static GVariant *new_text(const char *start, const char *end)
{
	g_autofree char *text = g_strndup(start, end - start);
	return g_variant_new_bytestring(text);
}

/* The field whose `NAME=` begins `text`, or NULL. */
static const StParamSpec *field_at(const StParamSpec *spec, const char *text)
{
	for (const StParamSpec *field = spec->fields; field && field->name; field++)
		if (g_str_has_prefix(text, field->name) && text[strlen(field->name)] == '=')
			return field;
	return NULL;
}

bool st_flags_is_map(const StParamSpec *spec, const char *value)
{
	return field_at(spec, value) != NULL;
}

/*
 * Only a comma before a field's name separates, so that paths and addresses keep theirs. A field
 * that comes again begins the next map.
 */
static void add_maps(GVariantBuilder *list, const StParamSpec *spec, const char *text)
{
	while (*text) {
		g_auto(GVariantDict) map = G_VARIANT_DICT_INIT(NULL);
		while (*text && !g_variant_dict_contains(&map, field_at(spec, text)->name)) {
			const char *name = field_at(spec, text)->name;
			const char *start = text + strlen(name) + 1, *end = start;
			while (*end && !(*end == ',' && field_at(spec, end + 1)))
				end++;
			g_variant_dict_insert_value(&map, name, new_text(start, end));
			text = end + (*end == ',');
		}
		g_variant_builder_add(list, "v", g_variant_dict_end(&map));
	}
}

/* Commas separate, but not inside brackets (C++ names) nor in the path of an existing file. */
static void add_strings(GVariantBuilder *list, const char *text)
{
	const char *start = text;
	int depth = g_file_test(text, G_FILE_TEST_EXISTS) ? INT_MAX / 2 : 0;
	for (; *text; text++) {
		size_t operator_length = st_name_operator_length(start, text);
		if (operator_length) {
			text += operator_length - 1;
			continue;
		}
		depth += !!strchr("<([{", *text) - !!strchr(">)]}", *text);
		if (*text == ',' && !depth && text[1]) {
			g_variant_builder_add(list, "v", new_text(start, text));
			start = text + 1;
		}
	}
	g_variant_builder_add(list, "v", new_text(start, text));
}

/* A list gathers its flags; for any other type the last one counts. NULL if none was given. */
static GVariant *new_value(const GArray *given, const StParamSpec *spec)
{
	g_auto(GVariantBuilder) list = G_VARIANT_BUILDER_INIT(G_VARIANT_TYPE("av"));
	const char *last = NULL;
	for (size_t i = 0; i < given->len; i++) {
		const StFlag *flag = &g_array_index(given, StFlag, i);
		if (!g_str_equal(flag->name, spec->name))
			continue;
		last = flag->value;
		if (spec->type == ST_PARAM_STRINGS)
			add_strings(&list, last);
		else if (st_flags_is_map(spec, last))
			add_maps(&list, spec, last);
		else if (spec->type == ST_PARAM_MAPS)
			g_variant_builder_add(&list, "v", g_variant_new_bytestring(last));
	}
	if (!last)
		return NULL;
	return spec->type == ST_PARAM_STRINGS || spec->type == ST_PARAM_MAPS
		       ? g_variant_builder_end(&list)
		       : g_variant_new_bytestring(last);
}

GVariant *st_flags_to_dictionary(const GArray *given, const StParamSpec *const *tables)
{
	g_auto(GVariantDict) dictionary = G_VARIANT_DICT_INIT(NULL);
	for (; *tables; tables++) {
		for (const StParamSpec *spec = *tables; spec->name; spec++) {
			GVariant *value = new_value(given, spec);
			if (value)
				g_variant_dict_insert_value(&dictionary, spec->name, value);
		}
	}
	return g_variant_dict_end(&dictionary);
}
