#include "read/lttng/plan.h"

enum { MAX_FIELDS = 1024, MAX_OPTIONS = 64, MAX_ELEMENTS = 1 << 24 };

static bool unknown(GError **error, const char *what)
{
	return st_fail(error, ST_ERROR_UNSUPPORTED, "%s is not supported", what);
}

static bool is_whole_word(uint64_t bits)
{
	return bits == 8 || bits == 16 || bits == 32 || bits == 64;
}

static bool is_ordered(const StLttngField *field, uint64_t low, uint64_t high)
{
	return field->kind == ST_LTTNG_SIGNED ? (int64_t)low <= (int64_t)high : low <= high;
}

static bool set_align(StLttngField *field, uint64_t bits, GError **error)
{
	field->align = bits / 8;
	return is_whole_word(bits) || unknown(error, "this alignment");
}

static bool compile_number(StLttngField *field, const StTsdlNode *type, GError **error)
{
	uint64_t bits = st_tsdl_number(type, "size", 0);
	if (type->kind == ST_TSDL_REAL) {
		uint64_t exponent = st_tsdl_number(type, "exp_dig", 0);
		bits = exponent + st_tsdl_number(type, "mant_dig", 0);
		if (!(exponent == 8 && bits == 32) && !(exponent == 11 && bits == 64))
			return unknown(error, "this floating-point format");
		field->kind = ST_LTTNG_REAL;
	} else {
		field->kind =
			st_tsdl_number(type, "signed", 0) ? ST_LTTNG_SIGNED : ST_LTTNG_UNSIGNED;
	}
	if (!is_whole_word(bits))
		return unknown(error, "an integer of this size");
	field->size = bits / 8;

	uint64_t base = st_tsdl_number(type, "base", 10);
	if (base != 2 && base != 8 && base != 10 && base != 16)
		return unknown(error, "this base");
	field->base = base;

	const char *order = st_tsdl_text(type, "byte_order", "native");
	if (!g_str_equal(order, "native"))
		field->big_endian = !g_str_equal(order, "le");
	bool is_native = field->big_endian == (G_BYTE_ORDER == G_BIG_ENDIAN);
	if (is_native && field->kind == ST_LTTNG_SIGNED && bits == 32)
		field->shape = ST_LTTNG_INT32;
	else if (is_native && field->kind == ST_LTTNG_UNSIGNED && bits == 64)
		field->shape = ST_LTTNG_UINT64;
	return set_align(field, st_tsdl_number(type, "align", 8), error) &&
	       st_tsdl_check_names(
		       type, "size align signed encoding base byte_order map exp_dig mant_dig",
		       error);
}

static bool compile_enum(StLttngField *field, const StTsdlNode *type, GError **error)
{
	if (type->inner->kind != ST_TSDL_INTEGER)
		return unknown(error, "an enumeration that is no integer");
	if (!compile_number(field, type->inner, error))
		return false;
	field->labels = type;
	for (size_t i = 0; i < type->entries->len; i++) {
		const StTsdlNode *range = st_tsdl_entry(type, i)->node;
		if (!is_ordered(field, range->number, range->last))
			return unknown(error, "a range that ends before it begins");
	}
	return true;
}

static bool compile_scalar(StLttngField *field, const StTsdlNode *type, GError **error)
{
	switch (type->kind) {
	case ST_TSDL_INTEGER:
	case ST_TSDL_REAL:
		return compile_number(field, type, error);
	case ST_TSDL_ENUM:
		return compile_enum(field, type, error);
	case ST_TSDL_STRING:
		field->kind = ST_LTTNG_STRING;
		return true;
	default:
		if (type->kind != ST_TSDL_STRUCT || type->entries->len)
			return unknown(error, "a nested type");
		field->kind = ST_LTTNG_EMPTY;
		return set_align(field, MAX(type->number, 8), error);
	}
}

static void name_field(StLttngField *field, const char *label, bool big_endian)
{
	*field = (StLttngField){.align = 1, .big_endian = big_endian, .label = label};
	field->name = label + (label[0] == '_');
}

static const StLttngField *find_field(const StLttngField *fields, size_t count, const char *name)
{
	for (size_t i = 0; i < count; i++) {
		if (g_str_equal(fields[i].name, name))
			return &fields[i];
	}
	return NULL;
}

/* The field before `field` that `label` stands for. */
static const StLttngField *find_source(const StLttngPlan *plan, const StLttngField *field,
				       const char *label)
{
	return find_field(plan->fields, field - plan->fields, label + (label[0] == '_'));
}

static bool compile_run(const StLttngPlan *plan, StLttngField *field, const StTsdlNode *type,
			GError **error)
{
	StLttngField *element = field->parts = g_new(StLttngField, 1);
	name_field(element, "", field->big_endian);
	if (!compile_scalar(element, type->inner, error))
		return false;
	if (element->align > element->size)
		return unknown(error, "an array of anything but packed numbers");

	const char *encoding = st_tsdl_text(type->inner, "encoding", "none");
	bool is_text = element->size == 1 && g_ascii_strcasecmp(encoding, "none") != 0;
	field->kind = is_text ? ST_LTTNG_TEXT : ST_LTTNG_ARRAY;
	field->size = element->size;
	field->align = element->align;
	field->count = type->number;
	if (type->kind == ST_TSDL_ARRAY)
		return type->number <= MAX_ELEMENTS || unknown(error, "so long an array");

	field->source = find_source(plan, field, type->text);
	return (field->source && field->source->kind == ST_LTTNG_UNSIGNED) ||
	       unknown(error, "a length that is no unsigned member of the same structure");
}

/* LTTng's tags, those of application contexts, give each option one value, in order. */
static bool selects_in_order(const StLttngField *tag, const StTsdlNode *variant)
{
	if (!tag || !tag->labels || tag->labels->entries->len != variant->entries->len)
		return false;
	for (size_t i = 0; i < variant->entries->len; i++) {
		const StTsdlEntry *range = st_tsdl_entry(tag->labels, i);
		if (range->node->number != i || range->node->last != i ||
		    !g_str_equal(range->name, st_tsdl_entry(variant, i)->name))
			return false;
	}
	return true;
}

static bool compile_variant(const StLttngPlan *plan, StLttngField *field, const StTsdlNode *type,
			    GError **error)
{
	field->kind = ST_LTTNG_VARIANT;
	field->source = find_source(plan, field, type->text);
	field->count = type->entries->len;
	if (!field->count || field->count > MAX_OPTIONS || !selects_in_order(field->source, type))
		return unknown(error, "a variant unlike that of an application context");

	field->parts = g_new0(StLttngField, field->count);
	for (size_t i = 0; i < field->count; i++) {
		const StTsdlEntry *option = st_tsdl_entry(type, i);
		name_field(&field->parts[i], option->name, field->big_endian);
		if (find_field(field->parts, i, field->parts[i].name))
			return unknown(error, "a repeated option");
		if (!compile_scalar(&field->parts[i], option->node, error))
			return false;
	}
	return true;
}

static bool compile_field(const StLttngPlan *plan, StLttngField *field, const StTsdlNode *type,
			  GError **error)
{
	if (find_source(plan, field, field->label))
		return unknown(error, "a repeated name");
	if (type->kind == ST_TSDL_ARRAY || type->kind == ST_TSDL_SEQUENCE)
		return compile_run(plan, field, type, error);
	if (type->kind == ST_TSDL_VARIANT)
		return compile_variant(plan, field, type, error);
	return compile_scalar(field, type, error);
}

static bool is_run(const StLttngField *field)
{
	return field->kind == ST_LTTNG_TEXT || field->kind == ST_LTTNG_ARRAY;
}

/* A structure begins at its widest alignment, so its padding is the same each time. */
static void fix_spans(StLttngPlan *plan)
{
	g_autofree StLttngSpan *spans = g_new(StLttngSpan, plan->count + 1);
	uint64_t size = 0;
	for (size_t i = 0; i < plan->count; i++) {
		const StLttngField *field = &plan->fields[i];
		size += -size & (field->align - 1);
		spans[i] = (StLttngSpan){size, field->count};
		size += (uint64_t)field->size * (is_run(field) ? field->count : 1);
		if (field->source || field->kind == ST_LTTNG_STRING || size > UINT32_MAX)
			return;
	}
	plan->fixed = g_steal_pointer(&spans);
	plan->fixed_size = size;
}

bool st_lttng_plan_init(StLttngPlan *plan, const StTsdlNode *type, bool big_endian, GError **error)
{
	size_t count = type ? type->entries->len : 0;
	StLttngField whole;
	*plan = (StLttngPlan){0};
	if (count > MAX_FIELDS)
		return unknown(error, "a structure of so many fields");
	if (!set_align(&whole, type ? MAX(type->number, 8) : 8, error))
		return false;

	*plan = (StLttngPlan){g_new0(StLttngField, count), count, whole.align, type != NULL};
	for (size_t i = 0; i < count; i++) {
		StLttngField *field = &plan->fields[i];
		name_field(field, st_tsdl_entry(type, i)->name, big_endian);
		if (!compile_field(plan, field, st_tsdl_entry(type, i)->node, error)) {
			g_prefix_error(error, "field `%s`: ", field->name);
			return false;
		}
		plan->align = MAX(plan->align, field->align);
	}
	fix_spans(plan);
	return true;
}

void st_lttng_plan_clear(StLttngPlan *plan)
{
	for (size_t i = 0; i < plan->count; i++)
		g_free(plan->fields[i].parts);
	g_free(plan->fields);
	g_free(plan->fixed);
}

const StLttngField *st_lttng_plan_find(const StLttngPlan *plan, const char *name)
{
	return find_field(plan->fields, plan->count, name);
}

void st_lttng_plan_walk(const StLttngPlan *plan, StBytes *bytes, const uint8_t *packet,
			StLttngSpan *spans)
{
	const uint8_t *start = bytes->at;
	g_assert(start);
	for (size_t i = 0; i < plan->count && !bytes->overrun; i++) {
		const StLttngField *field = &plan->fields[i];
		uint64_t count = field->count;
		if (field->source)
			count = st_lttng_number(field->source,
						start + spans[field->source - plan->fields].offset);
		if (field->kind == ST_LTTNG_VARIANT ? count >= field->count
						    : count > MAX_ELEMENTS) {
			bytes->overrun = true;
			return;
		}
		if (field->kind == ST_LTTNG_VARIANT)
			field = &field->parts[count];

		st_lttng_align(bytes, packet, field->align);
		spans[i] = (StLttngSpan){bytes->at - start, count};
		if (field->kind == ST_LTTNG_STRING)
			st_bytes_string(bytes);
		else
			st_bytes_take(bytes, field->size * (is_run(field) ? count : 1));
	}
}
