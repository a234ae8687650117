#include "messages/lttng-fields.h"

/* Babeltrace 2.1's, which a plugin built against 2.0 can still meet. */
extern bt_field_class *
bt_field_class_variant_without_selector_field_location_create(bt_trace_class *trace_class)
	__attribute__((weak, visibility("default")));

typedef struct {
	bt_self_component *self;
	bt_trace_class *trace_class;
	/* Under MIP 1, no array or variant is linked to the field that it depends on. */
	bool links_fields;
	const StLttngField *fields;
	bt_field_class *structure;
} Builder;

static bt_field_class *field_class(const Builder *builder, const StLttngField *field);

/* A set of the ranges of `field` that have `label`; signed or unsigned as the field is. */
static void *ranges_of(const StLttngField *field, const char *label)
{
	bool is_signed = field->kind == ST_LTTNG_SIGNED;
	void *set = is_signed ? (void *)bt_integer_range_set_signed_create()
			      : (void *)bt_integer_range_set_unsigned_create();
	for (size_t i = 0; i < field->labels->entries->len; i++) {
		const StTsdlEntry *entry = st_tsdl_entry(field->labels, i);
		const StTsdlNode *range = entry->node;
		if (!g_str_equal(entry->name, label))
			continue;
		if (is_signed)
			bt_integer_range_set_signed_add_range(set, range->number, range->last);
		else
			bt_integer_range_set_unsigned_add_range(set, range->number, range->last);
	}
	return set;
}

static void put_ranges(const StLttngField *field, void *set)
{
	if (field->kind == ST_LTTNG_SIGNED)
		bt_integer_range_set_signed_put_ref(set);
	else
		bt_integer_range_set_unsigned_put_ref(set);
}

static bt_field_class *enumeration_class(const Builder *builder, const StLttngField *field)
{
	bool is_signed = field->kind == ST_LTTNG_SIGNED;
	bt_field_class *class =
		is_signed ? bt_field_class_enumeration_signed_create(builder->trace_class)
			  : bt_field_class_enumeration_unsigned_create(builder->trace_class);
	g_autoptr(GHashTable) added = g_hash_table_new(g_str_hash, g_str_equal);
	for (size_t i = 0; i < field->labels->entries->len; i++) {
		const char *label = st_tsdl_entry(field->labels, i)->name;
		if (!g_hash_table_add(added, (void *)label))
			continue;
		void *ranges = ranges_of(field, label);
		if (is_signed)
			bt_field_class_enumeration_signed_add_mapping(class, label, ranges);
		else
			bt_field_class_enumeration_unsigned_add_mapping(class, label, ranges);
		put_ranges(field, ranges);
	}
	return class;
}

static bt_field_class *integer_class(const Builder *builder, const StLttngField *field)
{
	bt_field_class *class;
	if (field->labels)
		class = enumeration_class(builder, field);
	else if (field->kind == ST_LTTNG_SIGNED)
		class = bt_field_class_integer_signed_create(builder->trace_class);
	else
		class = bt_field_class_integer_unsigned_create(builder->trace_class);
	bt_field_class_integer_set_field_value_range(class, field->size * 8);
	bt_field_class_integer_set_preferred_display_base(class, field->base);
	return class;
}

static bt_field_class *borrow_source_class(const Builder *builder, const StLttngField *field)
{
	return bt_field_class_structure_member_borrow_field_class(
		bt_field_class_structure_borrow_member_by_index(builder->structure,
								field->source - builder->fields));
}

static bt_field_class *array_class(const Builder *builder, const StLttngField *field)
{
	bt_field_class *element = field_class(builder, field->parts);
	if (field->source && !builder->links_fields)
		return st_glue_array_class(builder->self, builder->trace_class, element);
	bt_field_class *class =
		field->source
			? bt_field_class_array_dynamic_create(builder->trace_class, element,
							      borrow_source_class(builder, field))
			: bt_field_class_array_static_create(builder->trace_class, element,
							     field->count);
	bt_field_class_put_ref(element);
	return class;
}

static bt_field_class *variant_class(const Builder *builder, const StLttngField *field)
{
	bt_field_class *class =
		builder->links_fields
			? bt_field_class_variant_create(builder->trace_class,
							borrow_source_class(builder, field))
			: bt_field_class_variant_without_selector_field_location_create(
				  builder->trace_class);
	for (const StLttngField *part = field->parts; part < field->parts + field->count; part++) {
		bt_field_class *option = field_class(builder, part);
		void *ranges = ranges_of(field->source, part->label);
		if (!builder->links_fields)
			bt_field_class_variant_without_selector_append_option(class, part->name,
									      option);
		else if (field->source->kind == ST_LTTNG_SIGNED)
			bt_field_class_variant_with_selector_field_integer_signed_append_option(
				class, part->name, option, ranges);
		else
			bt_field_class_variant_with_selector_field_integer_unsigned_append_option(
				class, part->name, option, ranges);
		put_ranges(field->source, ranges);
		bt_field_class_put_ref(option);
	}
	return class;
}

static bt_field_class *field_class(const Builder *builder, const StLttngField *field)
{
	bt_trace_class *trace_class = builder->trace_class;
	switch (field->kind) {
	case ST_LTTNG_UNSIGNED:
	case ST_LTTNG_SIGNED:
		return integer_class(builder, field);
	case ST_LTTNG_REAL:
		return field->size == sizeof(float)
			       ? bt_field_class_real_single_precision_create(trace_class)
			       : bt_field_class_real_double_precision_create(trace_class);
	case ST_LTTNG_STRING:
	case ST_LTTNG_TEXT:
		return bt_field_class_string_create(trace_class);
	case ST_LTTNG_ARRAY:
		return array_class(builder, field);
	case ST_LTTNG_VARIANT:
		return variant_class(builder, field);
	default:
		return bt_field_class_structure_create(trace_class);
	}
}

bt_field_class *st_lttng_structure_class(bt_self_component *self, bt_trace_class *trace_class,
					 const StLttngField *fields, size_t count)
{
	Builder builder = {self, trace_class, bt_self_component_get_graph_mip_version(self) == 0,
			   fields, bt_field_class_structure_create(trace_class)};
	for (const StLttngField *field = fields; field < fields + count; field++) {
		bt_field_class *member = field_class(&builder, field);
		bt_field_class_structure_append_member(builder.structure, field->name, member);
		bt_field_class_put_ref(member);
	}
	return builder.structure;
}

static void fill_real(bt_field *target, const StLttngField *field, const uint8_t *at)
{
	double value = st_lttng_real(field, at);
	if (field->size == sizeof(float))
		bt_field_real_single_precision_set_value(target, (float)value);
	else
		bt_field_real_double_precision_set_value(target, value);
}

static void fill_text(bt_field *target, const char *text, size_t size)
{
	if (G_LIKELY(size && !text[size - 1])) {
		bt_field_string_set_value(target, text);
	} else {
		bt_field_string_clear(target);
		bt_field_string_append_with_length(target, text, strnlen(text, size));
	}
}

static void fill(bt_field *target, const StLttngField *field, const uint8_t *at, size_t count)
{
	switch (field->kind) {
	case ST_LTTNG_UNSIGNED:
		bt_field_integer_unsigned_set_value(target, st_lttng_number(field, at));
		break;
	case ST_LTTNG_SIGNED:
		bt_field_integer_signed_set_value(target, (int64_t)st_lttng_number(field, at));
		break;
	case ST_LTTNG_REAL:
		fill_real(target, field, at);
		break;
	case ST_LTTNG_STRING:
		bt_field_string_set_value(target, (const char *)at);
		break;
	case ST_LTTNG_TEXT:
		fill_text(target, (const char *)at, count);
		break;
	case ST_LTTNG_ARRAY:
		if (field->source && bt_field_array_dynamic_set_length(target, count))
			g_error("out of memory");
		for (size_t i = 0; i < count; i++)
			fill(bt_field_array_borrow_element_field_by_index(target, i), field->parts,
			     at + i * field->size, 0);
		break;
	case ST_LTTNG_VARIANT:
		bt_field_variant_select_option_by_index(target, count);
		fill(bt_field_variant_borrow_selected_option_field(target), &field->parts[count],
		     at, 0);
		break;
	case ST_LTTNG_EMPTY:
		break;
	}
}

void st_lttng_fill_structure(bt_field *structure, const StLttngPlan *plan, StLttngValues values)
{
	const StLttngField *field = plan->fields;
	for (size_t i = 0, count = plan->count; i < count; i++, field++) {
		bt_field *target = bt_field_structure_borrow_member_field_by_index(structure, i);
		const uint8_t *at = values.start + values.spans[i].offset;
		if (field->shape == ST_LTTNG_INT32)
			bt_field_integer_signed_set_value(target,
							  (int64_t)st_lttng_number(field, at));
		else if (field->shape == ST_LTTNG_UINT64)
			bt_field_integer_unsigned_set_value(target, st_lttng_number(field, at));
		else if (field->kind == ST_LTTNG_TEXT)
			fill_text(target, (const char *)at, values.spans[i].count);
		else
			fill(target, field, at, values.spans[i].count);
	}
}
