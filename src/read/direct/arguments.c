#include "read/direct/arguments.h"

#include <float.h>

#include "read/lttng/tsdl.h"

struct StCallClasses {
	StTsdl *tsdl;
	GArray *classes; /* From ST_CTF_FIRST_OWN_ID on. */
};

typedef struct {
	const char *name;
	StArgType type; /* ST_ARG_TEXT is a string, which its address may stand for. */
	size_t size_bytes;
	const StTsdlNode *labels; /* Of an enumeration, or NULL. */
} Member;

static bool describe_integer(const StTsdlNode *type, Member *member)
{
	uint64_t bits = st_tsdl_number(type, "size", 0);
	member->size_bytes = bits / 8;
	member->type = st_tsdl_number(type, "signed", false) ? ST_ARG_SIGNED : ST_ARG_UNSIGNED;
	if (st_tsdl_number(type, "base", 10) == 16)
		member->type = ST_ARG_HEX;
	return type->kind == ST_TSDL_INTEGER && bits && bits <= 64 && bits % 8 == 0;
}

static bool describe(const StTsdlNode *type, Member *member)
{
	if (type->kind == ST_TSDL_REAL) {
		bool is_float = st_tsdl_number(type, "mant_dig", 0) == FLT_MANT_DIG;
		member->type = is_float ? ST_ARG_FLOAT : ST_ARG_DOUBLE;
		member->size_bytes = is_float ? sizeof(float) : sizeof(double);
		return true;
	}
	if (type->kind == ST_TSDL_VARIANT) {
		member->type = ST_ARG_TEXT;
		member->size_bytes = 1;
		return true;
	}
	if (type->kind == ST_TSDL_ENUM)
		member->labels = type;
	return describe_integer(member->labels ? type->inner : type, member);
}

static bool add_members(GArray *members, const StTsdlNode *args)
{
	for (size_t i = 0; i < args->entries->len; i++) {
		const StTsdlEntry *entry = st_tsdl_entry(args, i);
		/* A string is read together with the tag before it. */
		if (i + 1 < args->entries->len &&
		    st_tsdl_entry(args, i + 1)->node->kind == ST_TSDL_VARIANT)
			continue;
		Member member = {entry->name + (*entry->name == '_')};
		if (members->len == ST_PLAN_MAX_VALUES || !describe(entry->node, &member))
			return false;
		g_array_append_val(members, member);
	}
	return true;
}

/* The class of events.def that has this name, and these fields but for the last. */
static bool find_base(const char *name, const StTsdlNode *fields, StCtfEvent *base)
{
	static const StCtfEvent bases[] = {ST_CTF_ENTRY, ST_CTF_FULL_ENTRY, ST_CTF_EXIT,
					   ST_CTF_FULL_EXIT};
	for (size_t i = 0; i < G_N_ELEMENTS(bases); i++) {
		const StCtfClass *class = &st_ctf_classes[ *base = bases[i]];
		size_t count = 0;
		while (class->fields[count].name)
			count++;
		if (count + 1 == fields->entries->len && g_str_has_suffix(name, class->name))
			return true;
	}
	return false;
}

static bool add_class(GArray *classes, const StTsdlNode *event, uint64_t id)
{
	const StTsdlNode *fields = st_tsdl_find(event, "fields", ST_TSDL_STRUCT);
	const StTsdlNode *args = st_tsdl_find(fields, "_args", ST_TSDL_STRUCT);
	StCallClass class;
	if (id != ST_CTF_FIRST_OWN_ID + classes->len || !args ||
	    !find_base(st_tsdl_text(event, "name", ""), fields, &class.base))
		return false;
	class.members = g_array_new(FALSE, FALSE, sizeof(Member));
	g_array_append_val(classes, class);
	return add_members(class.members, args);
}

static void class_clear(StCallClass *class)
{
	g_array_unref(class->members);
}

StCallClasses *st_call_classes_new(const char *metadata, GError **error)
{
	g_autoptr(StCallClasses) all = g_new0(StCallClasses, 1);
	all->classes = g_array_new(FALSE, FALSE, sizeof(StCallClass));
	g_array_set_clear_func(all->classes, (GDestroyNotify)class_clear);
	if (!strstr(metadata, " _args;"))
		return g_steal_pointer(&all);
	if (!(all->tsdl = st_tsdl_parse(metadata, error)))
		return NULL;

	const StTsdlNode *root = st_tsdl_borrow_root(all->tsdl);
	for (size_t i = 0; i < root->entries->len; i++) {
		const StTsdlEntry *block = st_tsdl_entry(root, i);
		uint64_t id = st_tsdl_number(block->node, "id", 0);
		if (g_str_equal(block->name, "event") && id >= ST_CTF_FIRST_OWN_ID &&
		    !add_class(all->classes, block->node, id)) {
			st_fail(error, ST_ERROR_DAMAGE,
				"event %" G_GUINT64_FORMAT " is no call with arguments", id);
			return NULL;
		}
	}
	return g_steal_pointer(&all);
}

void st_call_classes_free(StCallClasses *classes)
{
	g_array_unref(classes->classes);
	g_clear_pointer(&classes->tsdl, st_tsdl_free);
	g_free(classes);
}

const StCallClass *st_call_classes_find(const StCallClasses *classes, unsigned id)
{
	unsigned index = id - ST_CTF_FIRST_OWN_ID;
	return index < classes->classes->len ? &g_array_index(classes->classes, StCallClass, index)
					     : NULL;
}

static StArg read_member(const Member *member, StBytes *bytes)
{
	StArg arg = {member->name, member->type, .bits = st_bytes_uint(bytes, member->size_bytes)};
	unsigned unused_bits = 64 - 8 * member->size_bytes;
	union {
		uint32_t bits;
		float real;
	} single = {arg.bits};
	switch (member->type) {
	case ST_ARG_TEXT:
		if (arg.bits == ST_STRING_ADDRESS)
			return (StArg){member->name, ST_ARG_HEX, .bits = st_bytes_u64(bytes)};
		arg.text = st_bytes_string(bytes);
		arg.is_c_string = true;
		break;
	case ST_ARG_SIGNED:
		arg.integer = (int64_t)(arg.bits << unused_bits) >> unused_bits;
		break;
	case ST_ARG_FLOAT:
		arg.real = single.real;
		break;
	case ST_ARG_LITERAL:
	case ST_ARG_UNSIGNED:
	case ST_ARG_HEX:
	case ST_ARG_DOUBLE:
		break;
	}
	for (size_t i = 0; member->labels && i < member->labels->entries->len; i++) {
		const StTsdlEntry *label = st_tsdl_entry(member->labels, i);
		if (label->node->number == arg.bits)
			return (StArg){member->name, ST_ARG_LITERAL, .text = label->name};
	}
	return arg;
}

size_t st_call_class_read(const StCallClass *class, StBytes *bytes, StArg args[ST_PLAN_MAX_VALUES])
{
	for (size_t i = 0; i < class->members->len; i++)
		args[i] = read_member(&g_array_index(class->members, Member, i), bytes);
	return class->members->len;
}
