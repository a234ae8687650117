#include "messages/args.h"

static const char *member_name(const bt_field *structure, uint64_t index)
{
	return bt_field_class_structure_member_get_name(
		bt_field_class_structure_borrow_member_by_index_const(
			bt_field_borrow_class_const(structure), index));
}

static uint64_t member_count(const bt_field *structure)
{
	return bt_field_class_structure_get_member_count(bt_field_borrow_class_const(structure));
}

static StArg literal(const char *name, const char *text)
{
	return (StArg){name, ST_ARG_LITERAL, .text = text};
}

static StArg integer_arg(const char *name, const bt_field *field, bt_field_class_type type)
{
	bt_field_class_enumeration_mapping_label_array labels = NULL;
	uint64_t n_labels = 0;
	if (type == BT_FIELD_CLASS_TYPE_SIGNED_ENUMERATION)
		bt_field_enumeration_signed_get_mapping_labels(field, &labels, &n_labels);
	else if (type == BT_FIELD_CLASS_TYPE_UNSIGNED_ENUMERATION)
		bt_field_enumeration_unsigned_get_mapping_labels(field, &labels, &n_labels);
	if (n_labels)
		return literal(name, labels[0]);

	StArg arg = {name, ST_ARG_SIGNED};
	if (bt_field_class_type_is(type, BT_FIELD_CLASS_TYPE_SIGNED_INTEGER))
		arg.integer = bt_field_integer_signed_get_value(field);
	else
		arg = (StArg){name, ST_ARG_UNSIGNED,
			      .bits = bt_field_integer_unsigned_get_value(field)};
	if (bt_field_class_integer_get_preferred_display_base(bt_field_borrow_class_const(field)) ==
	    BT_FIELD_CLASS_INTEGER_PREFERRED_DISPLAY_BASE_HEXADECIMAL)
		arg.type = ST_ARG_HEX;
	return arg;
}

static StArg scalar_arg(const char *name, const bt_field *field, bt_field_class_type type)
{
	if (bt_field_class_type_is(type, BT_FIELD_CLASS_TYPE_INTEGER))
		return integer_arg(name, field, type);
	if (type == BT_FIELD_CLASS_TYPE_STRING)
		return (StArg){name, ST_ARG_TEXT, .text = st_glue_string(field)};
	if (type == BT_FIELD_CLASS_TYPE_SINGLE_PRECISION_REAL)
		return st_arg_list_rounded(name, bt_field_real_single_precision_get_value(field),
					   true);
	if (type == BT_FIELD_CLASS_TYPE_DOUBLE_PRECISION_REAL)
		return st_arg_list_rounded(name, bt_field_real_double_precision_get_value(field),
					   false);
	if (type == BT_FIELD_CLASS_TYPE_BOOL)
		return literal(name, bt_field_bool_get_value(field) ? "true" : "false");
	if (type == BT_FIELD_CLASS_TYPE_BIT_ARRAY)
		return (StArg){name, ST_ARG_HEX,
			       .bits = bt_field_bit_array_get_value_as_integer(field)};
	return literal(name, "(bytes)");
}

static void add_value(StArgList *list, const char *name, const bt_field *field, bool are_of_call)
{
	if (!field) {
		st_arg_list_add(list, literal(name, "none"));
		return;
	}
	bt_field_class_type type = bt_field_get_class_type(field);
	if (bt_field_class_type_is(type, BT_FIELD_CLASS_TYPE_VARIANT)) {
		add_value(list, name, bt_field_variant_borrow_selected_option_field_const(field),
			  are_of_call);
	} else if (bt_field_class_type_is(type, BT_FIELD_CLASS_TYPE_OPTION)) {
		add_value(list, name, bt_field_option_borrow_field_const(field), are_of_call);
	} else if (bt_field_class_type_is(type, BT_FIELD_CLASS_TYPE_ARRAY)) {
		st_arg_list_open(list, name, true);
		for (uint64_t i = 0; st_arg_list_next(list, i, bt_field_array_get_length(field));
		     i++)
			add_value(list, NULL,
				  bt_field_array_borrow_element_field_by_index_const(field, i),
				  are_of_call);
		st_arg_list_close(list, true);
	} else if (type == BT_FIELD_CLASS_TYPE_STRUCTURE) {
		st_arg_list_open(list, name, false);
		for (uint64_t i = 0; st_arg_list_next(list, i, member_count(field)); i++)
			add_value(list, member_name(field, i),
				  bt_field_structure_borrow_member_field_by_index_const(field, i),
				  are_of_call);
		st_arg_list_close(list, false);
	} else {
		StArg arg = scalar_arg(name, field, type);
		if (are_of_call) {
			arg.digits = 0;
			arg.is_c_string = arg.type == ST_ARG_TEXT;
		}
		st_arg_list_add(list, arg);
	}
}

void st_args_add_members(StArgList *list, const bt_field *structure, bool are_of_call)
{
	for (uint64_t i = 0, count = structure ? member_count(structure) : 0; i < count; i++) {
		const char *name = member_name(structure, i);
		if (!st_arg_list_skips(name))
			add_value(
				list, name,
				bt_field_structure_borrow_member_field_by_index_const(structure, i),
				are_of_call);
	}
}
