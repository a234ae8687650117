#include "record/arguments/abi.h"

#include <dwarf.h>
#include <glib.h>

#define WORD_BYTES 8
#define ARGUMENT_REGISTERS (ST_R9 + 1)
/* The largest value that goes in registers. */
#define SMALL_BYTES 16
/* These bound the work on a damaged type that contains itself. */
#define MAX_MEMBERS 10000
#define MAX_NESTING 64

Dwarf_Die *st_die_type(Dwarf_Die *die, Dwarf_Die *memory)
{
	Dwarf_Attribute attribute;
	if (!dwarf_formref_die(dwarf_attr_integrate(die, DW_AT_type, &attribute), memory) ||
	    dwarf_peel_type(memory, memory))
		return NULL;
	/* With -fdebug-types-section, the definition is in another unit. */
	if (dwarf_attr(memory, DW_AT_signature, &attribute))
		return dwarf_formref_die(&attribute, memory);
	return memory;
}

Dwarf_Word st_die_number(Dwarf_Die *die, unsigned name)
{
	Dwarf_Attribute attribute;
	Dwarf_Word number;
	bool flag;
	if (!dwarf_attr_integrate(die, name, &attribute))
		return 0;
	if (!dwarf_formflag(&attribute, &flag))
		return flag;
	return dwarf_formudata(&attribute, &number) ? 0 : number;
}

bool st_die_is_aggregate(Dwarf_Die *type)
{
	int tag = dwarf_tag(type);
	return tag == DW_TAG_structure_type || tag == DW_TAG_class_type || tag == DW_TAG_union_type;
}

/* The classes of the ABI's section 3.2.3. Where two share a word, the later one wins. */
typedef enum { CLASS_NONE, CLASS_VECTOR, CLASS_GENERAL } Class;

typedef struct {
	Class words[SMALL_BYTES / WORD_BYTES];
	Dwarf_Word size_bytes, alignment;
	bool has_x87, is_packed;
	bool is_by_reference; /* C++ passes the address of what it cannot copy byte for byte. */
	bool is_unknown;
	unsigned members, nesting;
} Layout;

static void add_bytes(Layout *layout, Class class, Dwarf_Word offset, Dwarf_Word size_bytes)
{
	for (Dwarf_Word at = offset; at < MIN(offset + size_bytes, SMALL_BYTES); at++)
		layout->words[at / WORD_BYTES] = MAX(layout->words[at / WORD_BYTES], class);
}

static void add_scalar(Layout *layout, Dwarf_Die *type, Dwarf_Word offset, Dwarf_Word size_bytes)
{
	Dwarf_Word encoding = st_die_number(type, DW_AT_encoding);
	bool is_real = encoding == DW_ATE_float || encoding == DW_ATE_complex_float;
	Dwarf_Word alignment = encoding == DW_ATE_complex_float ? size_bytes / 2 : size_bytes;
	if (is_real && alignment > WORD_BYTES && !g_strcmp0(dwarf_diename(type), "long double"))
		layout->has_x87 = true;
	/* Compilers disagree about __int128, and DWARF does not tell the other wide types apart. */
	else if (!alignment || alignment > WORD_BYTES || encoding == DW_ATE_decimal_float)
		layout->is_unknown = true;
	layout->is_packed |= alignment && offset % alignment;
	layout->alignment = MAX(layout->alignment, alignment);
	add_bytes(layout, is_real ? CLASS_VECTOR : CLASS_GENERAL, offset, size_bytes);
}

/* Whether a constructor's first parameter after `this` is a reference to its own class. */
static bool copies(Dwarf_Die *method, Dwarf_Die *class)
{
	const char *name = dwarf_diename(method), *class_name = dwarf_diename(class);
	if (!name || !class_name || strlen(name) != strcspn(class_name, "<") ||
	    !g_str_has_prefix(class_name, name))
		return false;
	Dwarf_Die parameter, type;
	for (int end = dwarf_child(method, &parameter); !end;
	     end = dwarf_siblingof(&parameter, &parameter))
		if (dwarf_tag(&parameter) == DW_TAG_formal_parameter &&
		    !st_die_number(&parameter, DW_AT_artificial))
			return st_die_type(&parameter, &type) &&
			       (dwarf_tag(&type) == DW_TAG_reference_type ||
				dwarf_tag(&type) == DW_TAG_rvalue_reference_type) &&
			       st_die_type(&type, &type) &&
			       !g_strcmp0(dwarf_diename(&type), class_name);
	return false;
}

/* gcc does not say how a class is passed, so its methods have to. */
static void add_method(Layout *layout, Dwarf_Die *method, Dwarf_Die *class)
{
	if (st_die_number(method, DW_AT_artificial) ||
	    st_die_number(method, DW_AT_defaulted) == DW_DEFAULTED_in_class)
		return;
	const char *name = dwarf_diename(method);
	if (!(name && *name == '~') && !copies(method, class))
		return;
	if (st_die_number(method, DW_AT_deleted))
		layout->is_unknown = true;
	else
		layout->is_by_reference = true;
}

static void add_type(Layout *layout, Dwarf_Die *type, Dwarf_Word offset);

static void add_member(Layout *layout, Dwarf_Die *member, Dwarf_Word offset)
{
	if (st_die_number(member, DW_AT_declaration))
		return;
	offset += st_die_number(member, DW_AT_data_member_location);
	layout->alignment = MAX(layout->alignment, st_die_number(member, DW_AT_alignment));
	Dwarf_Word bits = st_die_number(member, DW_AT_bit_size);
	Dwarf_Word first_bit = st_die_number(member, DW_AT_data_bit_offset);
	Dwarf_Die type;
	if (bits)
		add_bytes(layout, CLASS_GENERAL, offset + first_bit / 8,
			  (first_bit % 8 + bits + 7) / 8);
	else
		add_type(layout, st_die_type(member, &type), offset);
}

static void add_aggregate(Layout *layout, Dwarf_Die *type, Dwarf_Word offset)
{
	Dwarf_Word convention = st_die_number(type, DW_AT_calling_convention);
	layout->is_by_reference |= convention == DW_CC_pass_by_reference;
	layout->alignment = MAX(layout->alignment, st_die_number(type, DW_AT_alignment));
	Dwarf_Die child;
	for (int end = dwarf_child(type, &child); !end; end = dwarf_siblingof(&child, &child)) {
		int tag = dwarf_tag(&child);
		if (st_die_number(&child, DW_AT_virtuality))
			layout->is_by_reference = true;
		else if (tag == DW_TAG_member || tag == DW_TAG_inheritance)
			add_member(layout, &child, offset);
		else if (tag == DW_TAG_subprogram && !convention)
			add_method(layout, &child, type);
	}
}

static void add_array(Layout *layout, Dwarf_Die *type, Dwarf_Word offset, Dwarf_Word size_bytes)
{
	Dwarf_Die element;
	Dwarf_Word step;
	if (dwarf_hasattr(type, DW_AT_GNU_vector) || !st_die_type(type, &element) ||
	    dwarf_aggregate_size(&element, &step)) {
		layout->is_unknown = true;
		return;
	}
	for (Dwarf_Word at = 0; step && at < MIN(size_bytes, SMALL_BYTES); at += step)
		add_type(layout, &element, offset + at);
}

static void add_type(Layout *layout, Dwarf_Die *type, Dwarf_Word offset)
{
	Dwarf_Word size_bytes;
	if (!type || ++layout->members > MAX_MEMBERS || layout->nesting > MAX_NESTING ||
	    dwarf_aggregate_size(type, &size_bytes)) {
		layout->is_unknown = true;
		return;
	}
	if (!layout->nesting++)
		layout->size_bytes = size_bytes;
	if (st_die_is_aggregate(type))
		add_aggregate(layout, type, offset);
	else if (dwarf_tag(type) == DW_TAG_array_type)
		add_array(layout, type, offset, size_bytes);
	else if (dwarf_tag(type) == DW_TAG_ptr_to_member_type)
		layout->is_unknown = true;
	else
		add_scalar(layout, type, offset, size_bytes);
	layout->nesting--;
}

static Layout lay_out(Dwarf_Die *type)
{
	Layout layout = {0};
	add_type(&layout, type, 0);
	if (layout.is_by_reference)
		return (Layout){{CLASS_GENERAL}, WORD_BYTES, .is_by_reference = true};
	/* How a class without data is passed has changed between releases of gcc. */
	layout.is_unknown |= !layout.words[0];
	return layout;
}

StAbi st_abi_begin(Dwarf_Die *result)
{
	if (!result || dwarf_tag(result) == DW_TAG_base_type)
		return (StAbi){0};
	Layout layout = lay_out(result);
	return (StAbi){.general = layout.is_by_reference || layout.is_packed ||
				  layout.size_bytes > SMALL_BYTES,
		       .is_unknown = layout.is_unknown ||
				     (layout.has_x87 && layout.size_bytes <= SMALL_BYTES)};
}

StValuePlan st_abi_next(StAbi *abi, Dwarf_Die *type)
{
	Layout layout = lay_out(type);
	abi->is_unknown |= layout.is_unknown || layout.alignment > SMALL_BYTES ||
			   layout.size_bytes / WORD_BYTES + abi->stack_words >= UINT16_MAX;
	if (abi->is_unknown)
		return (StValuePlan){ST_FROM_NOWHERE};

	StAbi before = *abi;
	for (size_t i = 0; i < G_N_ELEMENTS(layout.words); i++) {
		abi->general += layout.words[i] == CLASS_GENERAL;
		abi->vectors += layout.words[i] == CLASS_VECTOR;
	}
	if (layout.size_bytes <= SMALL_BYTES && !layout.has_x87 && !layout.is_packed &&
	    abi->general <= ARGUMENT_REGISTERS && abi->vectors <= ST_VECTOR_REGISTERS)
		return layout.words[0] == CLASS_GENERAL
			       ? (StValuePlan){ST_FROM_GENERAL, .index = before.general}
			       : (StValuePlan){ST_FROM_VECTOR, .index = before.vectors};

	/* What does not fit in the remaining registers as a whole goes on the stack. */
	*abi = before;
	if (layout.alignment > WORD_BYTES) {
		abi->is_unknown = layout.is_packed;
		abi->stack_words += abi->stack_words % 2;
	}
	StValuePlan place = {ST_FROM_STACK, .index = abi->stack_words};
	abi->stack_words += (layout.size_bytes + WORD_BYTES - 1) / WORD_BYTES;
	return place;
}
