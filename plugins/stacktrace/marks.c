#include "marks.h"

#include <inttypes.h>
#include <math.h>

#include "base/text.h"

#define MAX_ELEMENTS 256

struct StMarkFields {
	GArray *args;
	GArray *offsets; /* Of each value in `text`, which moves as it grows. */
	GString *text;
};

StMarkFields *st_mark_fields_new(void)
{
	StMarkFields *fields = g_new0(StMarkFields, 1);
	fields->args = g_array_new(FALSE, FALSE, sizeof(StArg));
	fields->offsets = g_array_new(FALSE, FALSE, sizeof(size_t));
	fields->text = g_string_new(NULL);
	return fields;
}

void st_mark_fields_free(StMarkFields *fields)
{
	g_array_unref(fields->args);
	g_array_unref(fields->offsets);
	g_string_free(fields->text, TRUE);
	g_free(fields);
}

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

static StArgWord append_integer(GString *out, const bt_field *field, bt_field_class_type type)
{
	bool is_signed = bt_field_class_type_is(type, BT_FIELD_CLASS_TYPE_SIGNED_INTEGER);
	bt_field_class_enumeration_mapping_label_array labels = NULL;
	uint64_t n_labels = 0;
	if (type == BT_FIELD_CLASS_TYPE_SIGNED_ENUMERATION)
		bt_field_enumeration_signed_get_mapping_labels(field, &labels, &n_labels);
	else if (type == BT_FIELD_CLASS_TYPE_UNSIGNED_ENUMERATION)
		bt_field_enumeration_unsigned_get_mapping_labels(field, &labels, &n_labels);
	if (n_labels) {
		g_string_append(out, labels[0]);
		return ST_WORD_LITERAL;
	}

	uint64_t value = is_signed ? (uint64_t)bt_field_integer_signed_get_value(field)
				   : bt_field_integer_unsigned_get_value(field);
	if (bt_field_class_integer_get_preferred_display_base(bt_field_borrow_class_const(field)) ==
	    BT_FIELD_CLASS_INTEGER_PREFERRED_DISPLAY_BASE_HEXADECIMAL) {
		g_string_append_printf(out, "0x%" PRIx64, value);
		return ST_WORD_LITERAL;
	}
	char digits[ST_PUT_MAX_BYTES];
	char *end = is_signed ? st_put_i64(digits, (int64_t)value) : st_put_u64(digits, value);
	g_string_append_len(out, digits, end - digits);
	return ST_WORD_INTEGER;
}

static StArgWord append_real(GString *out, double value, const char *format)
{
	char digits[G_ASCII_DTOSTR_BUF_SIZE];
	g_string_append(out, g_ascii_formatd(digits, sizeof(digits), format, value));
	return isfinite(value) ? ST_WORD_REAL : ST_WORD_LITERAL;
}

static StArgWord append_value(GString *out, const bt_field *field, bool is_nested);

static void append_parts(GString *out, const bt_field *field, bool is_array)
{
	uint64_t count = is_array ? bt_field_array_get_length(field) : member_count(field);
	g_string_append_c(out, is_array ? '[' : '{');
	for (uint64_t i = 0; i < count; i++) {
		g_string_append(out, i ? ", " : "");
		if (i == MAX_ELEMENTS || out->len > ST_MAX_TEXT_BYTES) {
			g_string_append_printf(out, "and %" PRIu64 " more", count - i);
			break;
		}
		if (!is_array)
			g_string_append_printf(out, "%s=", member_name(field, i));
		append_value(
			out,
			is_array ? bt_field_array_borrow_element_field_by_index_const(field, i)
				 : bt_field_structure_borrow_member_field_by_index_const(field, i),
			true);
	}
	g_string_append_c(out, is_array ? ']' : '}');
}

static StArgWord append_value(GString *out, const bt_field *field, bool is_nested)
{
	if (!field) {
		g_string_append(out, "none");
		return ST_WORD_LITERAL;
	}
	bt_field_class_type type = bt_field_get_class_type(field);
	if (bt_field_class_type_is(type, BT_FIELD_CLASS_TYPE_INTEGER))
		return append_integer(out, field, type);
	if (type == BT_FIELD_CLASS_TYPE_SINGLE_PRECISION_REAL)
		return append_real(out, bt_field_real_single_precision_get_value(field), "%.7g");
	if (type == BT_FIELD_CLASS_TYPE_DOUBLE_PRECISION_REAL)
		return append_real(out, bt_field_real_double_precision_get_value(field), "%.15g");
	if (bt_field_class_type_is(type, BT_FIELD_CLASS_TYPE_VARIANT))
		return append_value(out, bt_field_variant_borrow_selected_option_field_const(field),
				    is_nested);
	if (bt_field_class_type_is(type, BT_FIELD_CLASS_TYPE_OPTION))
		return append_value(out, bt_field_option_borrow_field_const(field), is_nested);

	if (type == BT_FIELD_CLASS_TYPE_STRING) {
		const char *text = st_glue_string(field);
		if (is_nested)
			st_text_append_json(out, text);
		else
			g_string_append_len(out, text, (gssize)strnlen(text, ST_MAX_TEXT_BYTES));
		return ST_WORD_TEXT;
	}
	if (type == BT_FIELD_CLASS_TYPE_BOOL)
		g_string_append(out, bt_field_bool_get_value(field) ? "true" : "false");
	else if (type == BT_FIELD_CLASS_TYPE_BIT_ARRAY)
		g_string_append_printf(out, "0x%" PRIx64,
				       bt_field_bit_array_get_value_as_integer(field));
	else if (bt_field_class_type_is(type, BT_FIELD_CLASS_TYPE_ARRAY) ||
		 type == BT_FIELD_CLASS_TYPE_STRUCTURE)
		append_parts(out, field, type != BT_FIELD_CLASS_TYPE_STRUCTURE);
	else
		g_string_append(out, "(bytes)");
	return ST_WORD_LITERAL;
}

void st_mark_fields_read(StMarkFields *fields, const bt_event *event, StRecord *record)
{
	const bt_field *payload = bt_event_borrow_payload_field_const(event);
	g_array_set_size(fields->args, 0);
	g_array_set_size(fields->offsets, 0);
	g_string_truncate(fields->text, 0);
	for (uint64_t i = 0, count = payload ? member_count(payload) : 0; i < count; i++) {
		StArg arg = {member_name(payload, i)};
		/* LTTng puts one before each sequence. */
		if (*arg.name == '_' && g_str_has_suffix(arg.name, "_length"))
			continue;
		g_array_append_val(fields->offsets, fields->text->len);
		arg.digits = append_value(
			fields->text,
			bt_field_structure_borrow_member_field_by_index_const(payload, i), false);
		g_string_append_c(fields->text, '\0');
		g_array_append_val(fields->args, arg);
	}

	for (size_t i = 0; i < fields->args->len; i++) {
		StArg *arg = &g_array_index(fields->args, StArg, i);
		*arg = st_arg_from_word(
			arg->name, fields->text->str + g_array_index(fields->offsets, size_t, i),
			arg->digits);
	}
	record->args = (StArg *)fields->args->data;
	record->n_args = fields->args->len;
}
