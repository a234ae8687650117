#include "symbols/name.h"

#include <libiberty/demangle.h>
#include <stdlib.h>

#include "base/error.h"

/* The demangler recurses as deeply as a symbol nests, and does not limit that for its tree. */
#define MAX_TREE_SYMBOL_BYTES 8192

typedef struct demangle_component Node;

/* The linker's own suffix, such as "@plt", is no part of the mangling. */
static char *without_suffix(const char *symbol)
{
	return g_strndup(symbol, strcspn(symbol, "@"));
}

char *st_name_demangle(const char *symbol)
{
	if (!g_str_has_prefix(symbol, "_Z") && !g_str_has_prefix(symbol, "_R"))
		return NULL;
	g_autofree char *mangled = without_suffix(symbol);
	g_autofree char *plain = cplus_demangle(mangled, DMGL_AUTO | DMGL_PARAMS | DMGL_ANSI);
	if (!plain || strlen(plain) > ST_MAX_TEXT_BYTES)
		return NULL;
	return g_strconcat(plain, symbol + strlen(mangled), NULL);
}

void st_name_clear(StName *name)
{
	g_clear_pointer(&name->parts, g_ptr_array_unref);
}

/* An identifier, operator or constructor, or an abbreviation such as "std::string". */
static bool add_leaf(StName *name, Node *node)
{
	size_t size;
	g_autofree char *text = cplus_demangle_print(DMGL_ANSI, node, 32, &size);
	g_auto(StName) leaf = {0};
	if (!text || !st_name_parse_text(&leaf, text))
		return false;
	g_ptr_array_extend_and_steal(name->parts, g_steal_pointer(&leaf.parts));
	return true;
}

static bool add_parts(StName *name, Node *node)
{
	switch (node->type) {
	case DEMANGLE_COMPONENT_QUAL_NAME:
	case DEMANGLE_COMPONENT_LOCAL_NAME:
		return add_parts(name, node->u.s_binary.left) &&
		       add_parts(name, node->u.s_binary.right);
	/* The left of each of these is a name, and the right is what a short name drops. */
	case DEMANGLE_COMPONENT_TYPED_NAME:
	case DEMANGLE_COMPONENT_TEMPLATE:
	case DEMANGLE_COMPONENT_TAGGED_NAME:
	case DEMANGLE_COMPONENT_CONST_THIS:
	case DEMANGLE_COMPONENT_VOLATILE_THIS:
	case DEMANGLE_COMPONENT_RESTRICT_THIS:
	case DEMANGLE_COMPONENT_REFERENCE_THIS:
	case DEMANGLE_COMPONENT_RVALUE_REFERENCE_THIS:
		return add_parts(name, node->u.s_binary.left);
	case DEMANGLE_COMPONENT_LAMBDA:
		g_ptr_array_add(name->parts, g_strdup_printf(ST_NAME_LAMBDA "%u}",
							     node->u.s_unary_num.num + 1U));
		return true;
	case DEMANGLE_COMPONENT_DEFAULT_ARG:
		g_ptr_array_add(name->parts,
				g_strdup_printf("{default arg#%u}", node->u.s_unary_num.num + 1U));
		return add_parts(name, node->u.s_unary_num.sub);
	case DEMANGLE_COMPONENT_THUNK:
		name->role = "non-virtual thunk to ";
		return add_parts(name, node->u.s_binary.left);
	case DEMANGLE_COMPONENT_VIRTUAL_THUNK:
		name->role = "virtual thunk to ";
		return add_parts(name, node->u.s_binary.left);
	case DEMANGLE_COMPONENT_NAME:
	case DEMANGLE_COMPONENT_SUB_STD:
	case DEMANGLE_COMPONENT_CTOR:
	case DEMANGLE_COMPONENT_DTOR:
	case DEMANGLE_COMPONENT_OPERATOR:
	case DEMANGLE_COMPONENT_UNARY: /* A literal operator. */
	case DEMANGLE_COMPONENT_UNNAMED_TYPE:
		return add_leaf(name, node);
	default:
		/* A conversion's type, for one, can be printed only along with the whole tree. */
		return false;
	}
}

static bool parse_tree(StName *name, const char *symbol)
{
	g_autofree char *mangled = without_suffix(symbol);
	/* Rust's older symbols are also valid C++ symbols, whose parts are full of escapes. */
	g_autofree char *rust = rust_demangle(mangled, DMGL_NO_OPTS);
	if (rust || !g_str_has_prefix(mangled, "_Z") || strlen(mangled) > MAX_TREE_SYMBOL_BYTES)
		return false;

	g_autofree void *memory = NULL;
	Node *tree = cplus_demangle_v3_components(mangled, DMGL_ANSI, &memory);
	st_name_clear(name);
	*name = (StName){.role = "", .parts = g_ptr_array_new_with_free_func(g_free)};
	return tree && add_parts(name, tree);
}

bool st_name_parse_symbol(StName *name, const char *symbol)
{
	if (parse_tree(name, symbol))
		return true;
	g_autofree char *text = st_name_demangle(symbol);
	bool is_parsed = text && st_name_parse_text(name, text);
	name->start = name->arguments = name->parameters = NULL;
	return is_parsed;
}

/*
 * An inline namespace that holds a library's ABI version is never written in a program. A symbol
 * does not say that a namespace is inline, so only those of the standard libraries,
 * nlohmann/json and Abseil are known.
 */
static bool is_abi_namespace(const char *part)
{
	static const char *const of_std[] = {"__cxx11", "_V2", "__1", "__ndk1", NULL};
	return g_strv_contains(of_std, part) || g_str_has_prefix(part, "json_abi") ||
	       g_str_has_prefix(part, "lts_20");
}

static char *join(const StName *name, const char *suffix)
{
	GString *out = g_string_new(name->role);
	const char *separator = "";
	for (size_t i = 0; i < name->parts->len; i++) {
		const char *part = name->parts->pdata[i];
		bool is_last = i + 1 == name->parts->len;
		if (!is_last &&
		    (g_str_equal(part, ST_NAME_ANONYMOUS) || (i && is_abi_namespace(part))))
			continue;
		g_string_append(out, separator);
		separator = "::";

		/* A lambda stands for its own body. clang calls its lambdas "$_0", "$_1" and so on.
		 */
		bool is_called = !is_last && g_str_equal(name->parts->pdata[i + 1], "operator()");
		guint64 number;
		if (is_called && g_str_has_prefix(part, "$_") &&
		    g_ascii_string_to_unsigned(part + 2, 10, 0, INT_MAX, &number, NULL)) {
			g_string_append_printf(out, ST_NAME_LAMBDA "%u}", (unsigned)number + 1);
			i++;
		} else {
			g_string_append(out, part);
			i += is_called && g_str_has_prefix(part, ST_NAME_LAMBDA);
		}
	}
	return g_string_free(g_string_append(out, suffix), FALSE);
}

char *st_name_shorten(const char *name, const char *symbol)
{
	if (!*symbol && !strpbrk(name, "(<[:"))
		return NULL;
	g_auto(StName) parsed = {0};
	if (!(*symbol && parse_tree(&parsed, symbol)) && !st_name_parse_text(&parsed, name))
		return NULL;
	return join(&parsed, name + strcspn(name, "@"));
}
