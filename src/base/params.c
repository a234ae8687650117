#include "base/params.h"

#include "base/text.h"

typedef struct {
	const StParamSpec *spec;
	bool given;
	int64_t number;
	char *string;
	GPtrArray *items; /* Strings and a last NULL, or StParams. */
} Value;

struct StParams {
	GPtrArray *values;
	const StParams *base; /* It has the other values; or NULL. */
};

static void value_free(Value *value)
{
	g_free(value->string);
	g_clear_pointer(&value->items, g_ptr_array_unref);
	g_free(value);
}

static Value *find(const StParams *params, const char *name)
{
	for (size_t i = 0; i < params->values->len; i++) {
		Value *value = params->values->pdata[i];
		if (g_str_equal(value->spec->name, name))
			return value;
	}
	return params->base ? find(params->base, name) : NULL;
}

/* NULL for a list or a map. */
static char *scalar_text(GVariant *variant)
{
	switch (g_variant_classify(variant)) {
	case G_VARIANT_CLASS_STRING:
		return g_variant_dup_string(variant, NULL);
	case G_VARIANT_CLASS_ARRAY:
		return g_variant_is_of_type(variant, G_VARIANT_TYPE_BYTESTRING)
			       ? g_variant_dup_bytestring(variant, NULL)
			       : NULL;
	case G_VARIANT_CLASS_DOUBLE:
		return g_ascii_formatd(g_malloc(G_ASCII_DTOSTR_BUF_SIZE), G_ASCII_DTOSTR_BUF_SIZE,
				       "%.15g", g_variant_get_double(variant));
	default:
		return g_variant_is_container(variant) ? NULL : g_variant_print(variant, FALSE);
	}
}

static bool parse_integer(const char *text, int64_t *number)
{
	if (*text == '-')
		return g_ascii_string_to_signed(text, 10, INT64_MIN, 0, number, NULL);
	text += *text == '+';
	bool hex = !g_ascii_strncasecmp(text, "0x", 2);
	return g_ascii_string_to_unsigned(text + (hex ? 2 : 0), hex ? 16 : 10, 0, UINT64_MAX,
					  (uint64_t *)number, NULL);
}

static const char *const yes[] = {"true", "yes", NULL};
static const char *const no[] = {"false", "no", NULL};

static bool parse_choice(Value *value, const char *text)
{
	g_auto(GStrv) choices = g_strsplit(value->spec->choices, "|", -1);
	/* `-p color=true` and `-p color=no` reach us as booleans. */
	bool takes_booleans = g_strv_contains((const char *const *)choices, "always");
	if (takes_booleans && g_strv_contains(yes, text))
		text = "always";
	else if (takes_booleans && g_strv_contains(no, text))
		text = "never";
	value->string = g_strdup(text);
	while (choices[value->number] && !g_str_equal(choices[value->number], text))
		value->number++;
	return choices[value->number] != NULL;
}

static bool parse_scalar(Value *value, const char *text)
{
	switch (value->spec->type) {
	case ST_PARAM_CHOICE:
		return parse_choice(value, text);
	case ST_PARAM_BOOL:
		value->number = g_strv_contains(yes, text);
		return value->number || g_strv_contains(no, text);
	case ST_PARAM_COUNT:
		return parse_integer(text, &value->number) && value->number >= 0;
	case ST_PARAM_ADDRESS:
		return parse_integer(text, &value->number);
	case ST_PARAM_DURATION:
		return g_str_equal(text, "0") || st_text_parse_duration(text, &value->number);
	case ST_PARAM_OFFSET:
		if (!st_text_parse_duration(text + (*text == '-' || *text == '+'), &value->number))
			return parse_integer(text, &value->number);
		value->number *= *text == '-' ? -1 : 1;
		return true;
	case ST_PARAM_STRING:
		value->string = g_strdup(text);
		return true;
	case ST_PARAM_STRINGS:
	case ST_PARAM_MAPS:
		break;
	}
	g_assert_not_reached();
}

static bool refuse(const StParamSpec *spec, const char *text, GError **error)
{
	static const char *const expected[] = {
		[ST_PARAM_STRING] = "a string",
		[ST_PARAM_CHOICE] = "one of ",
		[ST_PARAM_BOOL] = "true or false",
		[ST_PARAM_COUNT] = "a whole number, 0 or more",
		[ST_PARAM_ADDRESS] = "an address such as 0x400000",
		[ST_PARAM_DURATION] = "a duration with its unit, such as \"50us\" (ns, us, ms, s)",
		[ST_PARAM_OFFSET] = "a duration such as \"-1.5s\", or nanoseconds",
		[ST_PARAM_STRINGS] = "a string or a list of strings",
		[ST_PARAM_MAPS] = "a list of maps: ",
	};
	g_autofree char *detail =
		spec->choices || spec->fields ? st_params_describe_type(spec) : g_strdup("");
	g_autofree char *got = text ? g_strdup_printf(", not `%s`", text) : g_strdup("");
	return st_fail(error, ST_ERROR_PARAMETER, "parameter `%s` must be %s%s%s", spec->name,
		       expected[spec->type], detail, got);
}

static bool add_item(Value *value, GVariant *item, GError **error)
{
	const StParamSpec *spec = value->spec;
	g_autofree char *text = scalar_text(item);
	bool is_map = g_variant_is_of_type(item, G_VARIANT_TYPE_VARDICT);
	if (!text && !(is_map && spec->type == ST_PARAM_MAPS))
		return refuse(spec, NULL, error);
	if (spec->type == ST_PARAM_STRINGS) {
		g_ptr_array_insert(value->items, (int)value->items->len - 1,
				   g_steal_pointer(&text));
		return true;
	}

	GVariant *map = is_map ? item : g_variant_new_parsed("{%s: %v}", spec->fields->name, item);
	StParams *fields = st_params_new((const StParamSpec *[]){spec->fields, NULL}, map, error);
	if (!fields) {
		g_prefix_error(error, "in `%s`: ", spec->name);
		return false;
	}
	g_ptr_array_add(value->items, fields);
	return true;
}

static bool set_value(Value *value, GVariant *given, GError **error)
{
	if (!value->items) {
		g_autofree char *text = scalar_text(given);
		return (text && parse_scalar(value, text)) || refuse(value->spec, text, error);
	}
	if (!g_variant_is_of_type(given, G_VARIANT_TYPE("av")))
		return add_item(value, given, error);

	for (size_t i = 0; i < g_variant_n_children(given); i++) {
		g_autoptr(GVariant) item = NULL;
		g_variant_get_child(given, i, "v", &item);
		if (!add_item(value, item, error))
			return false;
	}
	return true;
}

static Value *value_new(const StParamSpec *spec)
{
	Value *value = g_new0(Value, 1);
	value->spec = spec;
	if (spec->type == ST_PARAM_MAPS) {
		value->items = g_ptr_array_new_with_free_func((GDestroyNotify)st_params_free);
	} else if (spec->type == ST_PARAM_STRINGS) {
		value->items = g_ptr_array_new_with_free_func(g_free);
		g_ptr_array_add(value->items, NULL);
	}
	return value;
}

static bool check_names(const StParams *params, GVariant *given, GError **error)
{
	for (size_t i = 0; i < g_variant_n_children(given); i++) {
		g_autofree char *name = NULL;
		g_variant_get_child(given, i, "{sv}", &name, NULL);
		if (find(params, name))
			continue;

		g_autoptr(GString) known = g_string_new(NULL);
		for (size_t k = 0; k < params->values->len; k++)
			g_string_append_printf(known, "%s%s", k ? ", " : "",
					       ((Value *)params->values->pdata[k])->spec->name);
		return st_fail(error, ST_ERROR_PARAMETER,
			       "unknown parameter `%s`; the known ones are %s", name, known->str);
	}
	return true;
}

StParams *st_params_new(const StParamSpec *const *tables, GVariant *given, GError **error)
{
	g_autoptr(GVariant) map = g_variant_ref_sink(given ? given : g_variant_new("a{sv}", NULL));
	g_autoptr(StParams) params = g_new0(StParams, 1);
	params->values = g_ptr_array_new_with_free_func((GDestroyNotify)value_free);
	for (; *tables; tables++)
		for (const StParamSpec *spec = *tables; spec->name; spec++)
			g_ptr_array_add(params->values, value_new(spec));
	if (!check_names(params, map, error))
		return NULL;

	for (size_t i = 0; i < params->values->len; i++) {
		Value *value = params->values->pdata[i];
		const StParamSpec *spec = value->spec;
		g_autoptr(GVariant) variant = g_variant_lookup_value(map, spec->name, NULL);
		value->given = variant != NULL;
		if (!variant && spec->required) {
			st_fail(error, ST_ERROR_PARAMETER, "parameter `%s` is missing: %s",
				spec->name, spec->help);
			return NULL;
		}
		if (!variant && spec->fallback)
			variant = g_variant_ref_sink(g_variant_new_string(spec->fallback));
		if (variant && !set_value(value, variant, error))
			return NULL;
	}
	return g_steal_pointer(&params);
}

StParams *st_params_override(const StParams *base, const StParamSpec *table, GVariant *given)
{
	StParams *params = st_params_new((const StParamSpec *[]){table, NULL}, given, NULL);
	g_assert(params);
	params->base = base;
	return params;
}

void st_params_free(StParams *params)
{
	g_ptr_array_unref(params->values);
	g_free(params);
}

static const Value *get(const StParams *params, const char *name)
{
	const Value *value = find(params, name);
	if (!value)
		g_error("no table has the parameter `%s`", name);
	return value;
}

bool st_params_given(const StParams *params, const char *name)
{
	return get(params, name)->given;
}

bool st_params_bool(const StParams *params, const char *name)
{
	return get(params, name)->number;
}

int64_t st_params_int(const StParams *params, const char *name)
{
	return get(params, name)->number;
}

const char *st_params_string(const StParams *params, const char *name)
{
	return get(params, name)->string;
}

size_t st_params_choice(const StParams *params, const char *name)
{
	const Value *value = get(params, name);
	g_assert(value->spec->type == ST_PARAM_CHOICE);
	return value->number;
}

bool st_params_is(const StParams *params, const char *name, const char *value)
{
	return !g_strcmp0(st_params_string(params, name), value);
}

const char *const *st_params_strings(const StParams *params, const char *name)
{
	return (const char *const *)get(params, name)->items->pdata;
}

const GPtrArray *st_params_maps(const StParams *params, const char *name)
{
	return get(params, name)->items;
}

char *st_params_describe_type(const StParamSpec *spec)
{
	static const char *const names[] = {
		[ST_PARAM_STRING] = "STRING",	  [ST_PARAM_BOOL] = "true|false",
		[ST_PARAM_COUNT] = "N",		  [ST_PARAM_ADDRESS] = "ADDRESS",
		[ST_PARAM_DURATION] = "DURATION", [ST_PARAM_OFFSET] = "[-]DURATION",
		[ST_PARAM_STRINGS] = "[STRING]",
	};
	if (spec->type != ST_PARAM_MAPS)
		return g_strdup(spec->type == ST_PARAM_CHOICE ? spec->choices : names[spec->type]);

	GString *text = g_string_new("[{");
	for (const StParamSpec *field = spec->fields; field->name; field++)
		g_string_append_printf(text, "%s%s", field == spec->fields ? "" : ", ",
				       field->name);
	return g_string_free(g_string_append(text, "}]"), FALSE);
}

void st_params_append_wrapped(GString *out, const char *text, unsigned indent)
{
	g_auto(GStrv) words = g_strsplit(text, " ", -1);
	size_t column = 0;
	for (char **word = words; *word; word++) {
		if (column && column + 1 + strlen(*word) > 78) {
			g_string_append_c(out, '\n');
			column = 0;
		}
		size_t before = out->len;
		g_string_append_printf(out, "%*s%s", column ? 1 : (int)indent, "", *word);
		column += out->len - before;
	}
	g_string_append_c(out, '\n');
}

void st_params_append_help(GString *out, const StParamSpec *table)
{
	for (const StParamSpec *spec = table; spec->name; spec++) {
		g_autofree char *type = st_params_describe_type(spec);
		g_string_append_printf(out, "  %s=%s", spec->name, type);
		if (spec->fallback)
			g_string_append_printf(out, " (default: %s)", spec->fallback);
		g_string_append(out, spec->required ? " (required)\n" : "\n");
		st_params_append_wrapped(out, spec->help, 6);
		for (const StParamSpec *field = spec->fields; field && field->name; field++) {
			g_autofree char *line = g_strdup_printf("%s: %s", field->name, field->help);
			st_params_append_wrapped(out, line, 8);
		}
	}
}
