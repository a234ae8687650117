#include "record/arguments/signature.h"

#include <dwarf.h>

#include "record/arguments/abi.h"

#define WORD_BYTES 8
#define DWARF_XMM0 17

static bool is_signed(Dwarf_Die *type)
{
	Dwarf_Die base;
	Dwarf_Word encoding =
		st_die_number(st_die_type(type, &base) ? &base : type, DW_AT_encoding);
	return encoding == DW_ATE_signed || encoding == DW_ATE_signed_char;
}

/* `unsigned char *` is mostly bytes, not text. */
static bool is_string(Dwarf_Die *pointer)
{
	Dwarf_Die target;
	return st_die_type(pointer, &target) && dwarf_tag(&target) == DW_TAG_base_type &&
	       !g_strcmp0(dwarf_diename(&target), "char");
}

static StValueType classify_base(Dwarf_Die *type, Dwarf_Word size_bytes)
{
	switch (st_die_number(type, DW_AT_encoding)) {
	case DW_ATE_boolean:
		return ST_TYPE_BOOL;
	case DW_ATE_float:
		return size_bytes >= sizeof(float) ? ST_TYPE_REAL : ST_TYPE_OTHER;
	case DW_ATE_signed:
	case DW_ATE_signed_char:
	case DW_ATE_unsigned:
	case DW_ATE_unsigned_char:
	case DW_ATE_UTF:
		return ST_TYPE_INTEGER;
	}
	return ST_TYPE_OTHER;
}

static StValueType classify(Dwarf_Die *type, Dwarf_Word *size_bytes)
{
	if (dwarf_aggregate_size(type, size_bytes) || *size_bytes > WORD_BYTES ||
	    __builtin_popcountll(*size_bytes) != 1)
		return ST_TYPE_OTHER;
	switch (dwarf_tag(type)) {
	case DW_TAG_base_type:
		return classify_base(type, *size_bytes);
	case DW_TAG_enumeration_type:
		return ST_TYPE_ENUM;
	case DW_TAG_pointer_type:
		return is_string(type) ? ST_TYPE_STRING : ST_TYPE_POINTER;
	case DW_TAG_reference_type:
	case DW_TAG_rvalue_reference_type:
		return ST_TYPE_POINTER;
	}
	return ST_TYPE_OTHER;
}

static StParameter describe(const char *name, Dwarf_Die *type, StValuePlan place)
{
	Dwarf_Word size_bytes = 0;
	StValueType kind = type ? classify(type, &size_bytes) : ST_TYPE_UNKNOWN;
	bool is_misplaced =
		place.source == (kind == ST_TYPE_REAL ? ST_FROM_GENERAL : ST_FROM_VECTOR);
	if (kind != ST_TYPE_OTHER && (place.source == ST_FROM_NOWHERE || is_misplaced))
		kind = ST_TYPE_UNKNOWN;
	if (kind == ST_TYPE_OTHER || kind == ST_TYPE_UNKNOWN)
		return (StParameter){name, kind, .plan = {ST_FROM_NOWHERE, 1}};
	place.size_bytes = kind == ST_TYPE_STRING ? 0 : size_bytes;
	return (StParameter){name, kind, is_signed(type), *type, place};
}

/* What may be assumed of a function, given its compiler and its symbol. */
typedef struct {
	bool is_gcc;
	bool has_c_abi;
	bool is_old_style; /* It has no prototype, so a float arrives as a double. */
	bool is_clone;
	bool may_be_changed; /* LLVM has optimised it, and knew all of its callers. */
} Traits;

/* gcc also has suffixes for what keeps its signature: "f.0" is nested, "f.lto_priv.0" static. */
static bool is_clone(const char *symbol)
{
	g_auto(GStrv) parts = g_strsplit(symbol, ".", -1);
	for (char **part = parts; *part && *++part;)
		if (!g_ascii_isdigit(**part) && !g_str_equal(*part, "lto_priv") &&
		    !g_str_equal(*part, "localalias"))
			return true;
	return false;
}

static Traits find_traits(StCompiledFunction *function)
{
	Dwarf_Die unit, *die = &function->die;
	Dwarf_Attribute attribute;
	if (!dwarf_diecu(die, &unit, NULL, NULL))
		return (Traits){0};
	const char *producer = dwarf_formstring(dwarf_attr(&unit, DW_AT_producer, &attribute));
	int language = dwarf_srclang(&unit);
	enum { C_PLUS_PLUS_17 = 0x2a, C_PLUS_PLUS_20, C17 };
	bool is_c = language == DW_LANG_C89 || language == DW_LANG_C || language == DW_LANG_C99 ||
		    language == DW_LANG_C11 || language == C17;
	bool is_cxx = language == DW_LANG_C_plus_plus || language == DW_LANG_C_plus_plus_03 ||
		      language == DW_LANG_C_plus_plus_11 || language == DW_LANG_C_plus_plus_14 ||
		      language == C_PLUS_PLUS_17 || language == C_PLUS_PLUS_20;
	bool is_gcc = producer && g_str_has_prefix(producer, "GNU ");
	/* LLVM lists the call sites of optimised functions only, and not at all before DWARF 4. */
	Dwarf_Half version = 0;
	dwarf_cu_info(die->cu, &version, NULL, NULL, NULL, NULL, NULL, NULL);
	bool is_optimised = version < 4 || dwarf_hasattr(die, DW_AT_call_all_calls) ||
			    dwarf_hasattr(die, DW_AT_GNU_all_call_sites);
	return (Traits){
		.is_gcc = is_gcc,
		.has_c_abi = (is_c || is_cxx) &&
			     st_die_number(die, DW_AT_calling_convention) <= DW_CC_normal,
		.is_old_style = is_c && !st_die_number(die, DW_AT_prototyped),
		.is_clone = is_clone(function->symbol),
		.may_be_changed = !is_gcc && is_optimised && function->is_local,
	};
}

static StValuePlan place_of_register(unsigned number)
{
	static const uint8_t dwarf_numbers[] = {
		[ST_RDI] = 5, [ST_RSI] = 4, [ST_RDX] = 1, [ST_RCX] = 2, [ST_R8] = 8, [ST_R9] = 9};
	for (unsigned i = 0; i < G_N_ELEMENTS(dwarf_numbers); i++)
		if (number == dwarf_numbers[i])
			return (StValuePlan){ST_FROM_GENERAL, .index = i};
	if (number - DWARF_XMM0 < ST_VECTOR_REGISTERS)
		return (StValuePlan){ST_FROM_VECTOR, .index = number - DWARF_XMM0};
	return (StValuePlan){ST_FROM_NOWHERE};
}

static size_t get_expression(Dwarf_Die *die, unsigned name, Dwarf_Addr address, Dwarf_Op **ops)
{
	Dwarf_Attribute attribute;
	size_t count;
	bool is_found = dwarf_attr(die, name, &attribute) &&
			dwarf_getlocation_addr(&attribute, address, ops, &count, 1) == 1;
	return is_found ? count : 0;
}

/* LLVM describes a bool as the content of its register, masked or converted to one bit. */
static bool is_bool_in_register(Dwarf_Die *parameter, const Dwarf_Op *ops, size_t count)
{
	static const uint8_t narrowing[] = {DW_OP_constu,  DW_OP_lit1,	      DW_OP_and,
					    DW_OP_convert, DW_OP_GNU_convert, DW_OP_stack_value};
	for (size_t i = 1; i < count; i++)
		if (!memchr(narrowing, ops[i].atom, sizeof narrowing))
			return false;
	Dwarf_Die type;
	return ops[0].atom >= DW_OP_breg0 && ops[0].atom <= DW_OP_breg31 && !ops[0].number &&
	       ops[count - 1].atom == DW_OP_stack_value && st_die_type(parameter, &type) &&
	       st_die_number(&type, DW_AT_encoding) == DW_ATE_boolean;
}

/* Where DWARF puts a parameter at the function's entry, if that is a place for arguments. */
static StValuePlan locate(StCompiledFunction *function, Dwarf_Die *parameter)
{
	Dwarf_Op *op = NULL, *base;
	size_t count = get_expression(parameter, DW_AT_location, function->address, &op);
	if (count && is_bool_in_register(parameter, op, count))
		return place_of_register(op->atom - DW_OP_breg0);
	if (count != 1)
		return (StValuePlan){ST_FROM_NOWHERE};
	if (op->atom >= DW_OP_reg0 && op->atom <= DW_OP_reg31)
		return place_of_register(op->atom - DW_OP_reg0);
	if (op->atom == DW_OP_fbreg && op->number % WORD_BYTES == 0 &&
	    op->number / WORD_BYTES < UINT16_MAX &&
	    get_expression(&function->die, DW_AT_frame_base, function->address, &base) == 1 &&
	    base->atom == DW_OP_call_frame_cfa)
		return (StValuePlan){ST_FROM_STACK, .index = op->number / WORD_BYTES};
	return (StValuePlan){ST_FROM_NOWHERE};
}

/* Whether the function takes the parameter as it is passed: its first location is not computed. */
static bool is_received(Dwarf_Die *parameter)
{
	Dwarf_Attribute attribute;
	Dwarf_Addr base, start, end;
	Dwarf_Op *ops;
	size_t count;
	return dwarf_attr(parameter, DW_AT_location, &attribute) &&
	       dwarf_getlocations(&attribute, 0, &base, &start, &end, &ops, &count) > 0 && count &&
	       (ops[count - 1].atom != DW_OP_stack_value ||
		is_bool_in_register(parameter, ops, count));
}

typedef struct {
	Dwarf_Die die;
	StValuePlan by_abi, by_location;
} Evidence;

static void list_parameters(Dwarf_Die *parent, GArray *list)
{
	Dwarf_Die die;
	for (int end = dwarf_child(parent, &die); !end; end = dwarf_siblingof(&die, &die)) {
		if (dwarf_tag(&die) == DW_TAG_formal_parameter)
			g_array_append_vals(list, &(Evidence){die}, 1);
		else if (dwarf_tag(&die) == DW_TAG_GNU_formal_parameter_pack &&
			 dwarf_tag(parent) == DW_TAG_subprogram)
			list_parameters(&die, list);
	}
}

static Dwarf_Off declared_at(Dwarf_Die die)
{
	Dwarf_Attribute attribute;
	dwarf_formref_die(dwarf_attr(&die, DW_AT_abstract_origin, &attribute), &die);
	return dwarf_dieoffset(&die);
}

static int compare_declarations(const void *a, const void *b)
{
	Dwarf_Off first = declared_at(((const Evidence *)a)->die);
	Dwarf_Off second = declared_at(((const Evidence *)b)->die);
	return (first > second) - (first < second);
}

/* A clone has its parameters in any order, and one that became a constant may stand twice. */
static void put_as_declared(GArray *list)
{
	g_array_sort(list, compare_declarations);
	for (unsigned i = list->len; i-- > 1;)
		if (!compare_declarations(&g_array_index(list, Evidence, i - 1),
					  &g_array_index(list, Evidence, i)))
			g_array_remove_index(list, i);
}

static bool is_same_place(StValuePlan a, StValuePlan b)
{
	return a.source == b.source && a.index == b.index;
}

/* Fills in the places. Returns whether the function is sure to follow the ABI. */
static bool gather(StCompiledFunction *function, const Traits *traits, GArray *list)
{
	Dwarf_Die memory, *result = st_die_type(&function->die, &memory);
	StAbi abi = st_abi_begin(result);
	bool follows_abi =
		traits->has_c_abi && !traits->is_clone && !(traits->may_be_changed && abi.general);
	for (unsigned i = 0; i < list->len; i++) {
		Evidence *each = &g_array_index(list, Evidence, i);
		Dwarf_Die *type = st_die_type(&each->die, &memory);
		each->by_abi = st_abi_next(&abi, type);
		bool is_aggregate = !type || st_die_is_aggregate(type);
		if (!is_aggregate)
			each->by_location = locate(function, &each->die);
		if (each->by_location.source && each->by_abi.source &&
		    !is_same_place(each->by_location, each->by_abi))
			follows_abi = false;
		if (traits->may_be_changed && (is_aggregate || !is_received(&each->die)))
			follows_abi = false;
	}
	return follows_abi;
}

static StValuePlan decide(const Traits *traits, bool follows_abi, GArray *list, Evidence *parameter)
{
	static const StValuePlan nowhere = {ST_FROM_NOWHERE};
	/* LLVM's callers pass nothing for a parameter that the function does not use. */
	if (!traits->is_gcc && !is_received(&parameter->die))
		return nowhere;
	if (follows_abi && parameter->by_abi.source)
		return parameter->by_abi;

	/* gcc does not describe ms_abi, and its stack slots for register arguments start empty. */
	if (parameter->by_location.source == ST_FROM_STACK && !follows_abi && !traits->is_clone)
		return nowhere;
	/* After `a = b` at the top of the function, both claim the register of b. */
	for (unsigned i = 0; i < list->len; i++) {
		const Evidence *other = &g_array_index(list, Evidence, i);
		if (other != parameter && is_same_place(other->by_location, parameter->by_location))
			return nowhere;
	}
	return parameter->by_location;
}

GArray *st_signature_parameters(StCompiledFunction *function)
{
	Traits traits = find_traits(function);
	g_autoptr(GArray) list = g_array_new(FALSE, FALSE, sizeof(Evidence));
	list_parameters(&function->die, list);
	if (traits.is_clone)
		put_as_declared(list);
	bool follows_abi = gather(function, &traits, list);

	GArray *parameters = g_array_new(FALSE, FALSE, sizeof(StParameter));
	for (unsigned i = 0; i < list->len; i++) {
		Evidence *each = &g_array_index(list, Evidence, i);
		Dwarf_Die memory, *type = st_die_type(&each->die, &memory);
		StValuePlan place = decide(&traits, follows_abi, list, each);
		if (traits.is_old_style && type && dwarf_bytesize(type) == sizeof(float) &&
		    st_die_number(type, DW_AT_encoding) == DW_ATE_float)
			place.source = ST_FROM_NOWHERE;
		StParameter parameter = describe(dwarf_diename(&each->die), type, place);
		g_array_append_val(parameters, parameter);
	}
	return parameters;
}

GArray *st_signature_result(StCompiledFunction *function)
{
	GArray *results = g_array_new(FALSE, FALSE, sizeof(StParameter));
	Dwarf_Die memory, *type = st_die_type(&function->die, &memory);
	if (!type)
		return results;

	StValuePlan place = {ST_FROM_GENERAL, .index = ST_RAX};
	if (st_die_number(type, DW_AT_encoding) == DW_ATE_float)
		place = (StValuePlan){ST_FROM_VECTOR};
	/* Nothing tells whether an optimiser has dropped a result that no caller needs. */
	Traits traits = find_traits(function);
	if (!traits.has_c_abi || traits.is_clone || traits.may_be_changed)
		place.source = ST_FROM_NOWHERE;
	StParameter result = describe("retval", type, place);
	return g_array_append_val(results, result);
}
