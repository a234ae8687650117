#include "record/arguments/declare.h"

#include <dwarf.h>
#include <inttypes.h>

#include "record/arguments/abi.h"

#define IDENTIFIER G_CSET_a_2_z G_CSET_A_2_Z G_CSET_DIGITS "_"

static void add_integer(GString *text, const StParameter *parameter)
{
	g_string_append_printf(text, "integer { size = %d; align = 8; signed = %s; }",
			       8 * parameter->plan.size_bytes,
			       parameter->is_signed ? "true" : "false");
}

/* An enumerator's value, in the width and with the sign of the parameter. */
static bool get_value(Dwarf_Die *enumerator, const StParameter *parameter, uint64_t *value)
{
	Dwarf_Attribute attribute;
	if (dwarf_tag(enumerator) != DW_TAG_enumerator || !dwarf_diename(enumerator) ||
	    dwarf_formudata(dwarf_attr(enumerator, DW_AT_const_value, &attribute), value))
		return false;
	unsigned unused_bits = 64 - 8 * parameter->plan.size_bytes;
	*value <<= unused_bits;
	*value = parameter->is_signed ? (uint64_t)((int64_t)*value >> unused_bits)
				      : *value >> unused_bits;
	return true;
}

static void add_enumeration(GString *text, const StParameter *parameter)
{
	g_autoptr(GString) labels = g_string_new(NULL);
	Dwarf_Die type = parameter->die, die;
	for (int end = dwarf_child(&type, &die); !end; end = dwarf_siblingof(&die, &die)) {
		uint64_t value;
		if (!get_value(&die, parameter, &value))
			continue;
		g_autofree char *name = g_strcanon(g_strdup(dwarf_diename(&die)), IDENTIFIER, '_');
		g_string_append_printf(labels, "%s\"%s\" = ", labels->len ? ", " : "", name);
		g_string_append_printf(labels, parameter->is_signed ? "%" PRId64 : "%" PRIu64,
				       value);
	}
	/* CTF has no enumeration without labels, such as std::byte. */
	g_string_append(text, labels->len ? "enum : " : "");
	add_integer(text, parameter);
	if (labels->len)
		g_string_append_printf(text, " { %s }", labels->str);
}

static void add_member(GString *text, const StParameter *parameter, const char *name)
{
	g_string_append_c(text, '\t');
	switch (parameter->type) {
	case ST_TYPE_INTEGER:
		add_integer(text, parameter);
		break;
	case ST_TYPE_BOOL:
		g_string_append(text, "enum : ");
		add_integer(text, parameter);
		g_string_append(text, " { \"false\" = 0, \"true\" = 1 }");
		break;
	case ST_TYPE_ENUM:
		add_enumeration(text, parameter);
		break;
	case ST_TYPE_REAL:
		g_string_append_printf(text, "floating_point { %s; align = 8; }",
				       parameter->plan.size_bytes == sizeof(float)
					       ? "exp_dig = 8; mant_dig = 24"
					       : "exp_dig = 11; mant_dig = 53");
		break;
	case ST_TYPE_POINTER:
		g_string_append(text, "x64");
		break;
	case ST_TYPE_STRING:
		g_string_append_printf(text,
				       "enum : u8 { text = %d, address = %d } __%s_kind; "
				       "variant <__%s_kind> { string text; x64 address; }",
				       ST_STRING_TEXT, ST_STRING_ADDRESS, name, name);
		break;
	case ST_TYPE_OTHER:
		g_string_append(text, "enum : u8 { \"{...}\" = 0 }");
		break;
	case ST_TYPE_UNKNOWN:
		g_string_append(text, "enum : u8 { \"<unknown>\" = 0 }");
		break;
	}
	/* Readers drop a name's first underscore, which keeps it apart from the language's words.
	 */
	g_string_append_printf(text, " _%s;\n", name);
}

/* A name that no other member has, and that cannot be taken for the tag of a string. */
static char *choose_name(GHashTable *taken, const char *wanted, size_t position)
{
	char *name = wanted && *wanted ? g_strcanon(g_strdup(wanted), IDENTIFIER, '_')
				       : g_strdup_printf("arg%zu", position);
	while (g_hash_table_contains(taken, name) ||
	       (*name == '_' &&
		(g_str_has_suffix(name, "_kind") || g_str_has_suffix(name, "_length")))) {
		g_autofree char *old = name;
		name = g_strdup_printf("%s_%zu", old, position);
	}
	g_hash_table_add(taken, name);
	return name;
}

char *st_declare_values(const StParameter *parameters, size_t count)
{
	g_autoptr(GHashTable) taken = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
	GString *text = g_string_new("struct {\n");
	for (size_t i = 0; i < count; i++)
		add_member(text, &parameters[i], choose_name(taken, parameters[i].name, i + 1));
	return g_string_free(g_string_append_c(text, '}'), FALSE);
}
