#include "messages/fields.h"

#include "base/text.h"
#include "messages/args.h"

static const bt_field_class *member_class(const bt_field_class *structure, uint64_t index)
{
	return bt_field_class_structure_member_borrow_field_class_const(
		bt_field_class_structure_borrow_member_by_index_const(structure, index));
}

static bool is(const bt_field_class *class, bt_field_class_type type)
{
	return class && bt_field_class_type_is(bt_field_class_get_type(class), type);
}

int64_t st_fields_find_member(const bt_field_class *structure, const char *name,
			      bt_field_class_type type)
{
	if (!is(structure, BT_FIELD_CLASS_TYPE_STRUCTURE))
		return -1;
	for (uint64_t i = 0; i < bt_field_class_structure_get_member_count(structure); i++)
		if (g_str_equal(name, bt_field_class_structure_member_get_name(
					      bt_field_class_structure_borrow_member_by_index_const(
						      structure, i))))
			return is(member_class(structure, i), type) ? (int64_t)i : -1;
	return -1;
}

static bool sets(const StCopies *copies, size_t offset)
{
	for (size_t i = 0; i < copies->count; i++)
		if (copies->copies[i].field->type < ST_FIELD_ARGS &&
		    copies->copies[i].offset == offset)
			return true;
	return false;
}

static bool plan_elements(StCopy *copy, const bt_field_class *array)
{
	const bt_field_class *element =
		bt_field_class_array_borrow_element_field_class_const(array);
	StFieldType type = copy->field->type;
	if (type == ST_FIELD_ADDRESSES || type == ST_FIELD_BYTES)
		return is(element, BT_FIELD_CLASS_TYPE_UNSIGNED_INTEGER);
	copy->elements = g_new0(StCopies, 1);
	st_copies_init(copy->elements, element,
		       type == ST_FIELD_ARGS ? st_schema_arg : st_schema_frame, copy->elements);
	return true;
}

static bool plan_copy(StCopy *copy, const bt_field_class *structure)
{
	static const struct {
		StFieldType first, last;
		bt_field_class_type type;
		StCopyKind kind;
	} ways[] = {
		{ST_FIELD_ID, ST_FIELD_OFFSET, BT_FIELD_CLASS_TYPE_UNSIGNED_INTEGER,
		 ST_COPY_UNSIGNED},
		{ST_FIELD_ID, ST_FIELD_OFFSET, BT_FIELD_CLASS_TYPE_SIGNED_INTEGER, ST_COPY_SIGNED},
		{ST_FIELD_STRING, ST_FIELD_STRING, BT_FIELD_CLASS_TYPE_STRING, ST_COPY_STRING},
		{ST_FIELD_BYTES, ST_FIELD_BYTES, BT_FIELD_CLASS_TYPE_ARRAY, ST_COPY_BYTES},
		{ST_FIELD_WORD, ST_FIELD_ENUMERATION, BT_FIELD_CLASS_TYPE_STRING, ST_COPY_WORD},
		{ST_FIELD_WORD, ST_FIELD_ENUMERATION, BT_FIELD_CLASS_TYPE_UNSIGNED_INTEGER,
		 ST_COPY_ENUMERATION},
		{ST_FIELD_ARGS, ST_FIELD_ARGS, BT_FIELD_CLASS_TYPE_STRUCTURE, ST_COPY_STRUCTURE},
		{ST_FIELD_ARGS, ST_FIELD_ADDRESSES, BT_FIELD_CLASS_TYPE_ARRAY, ST_COPY_ARRAY},
	};
	for (size_t i = 0; i < G_N_ELEMENTS(ways); i++) {
		if (copy->field->type < ways[i].first || copy->field->type > ways[i].last)
			continue;
		int64_t member = st_fields_find_member(structure, copy->field->name, ways[i].type);
		if (member < 0)
			continue;
		copy->member = member;
		copy->kind = ways[i].kind;
		return ways[i].type != BT_FIELD_CLASS_TYPE_ARRAY ||
		       plan_elements(copy, member_class(structure, member));
	}
	return false;
}

void st_copies_init(StCopies *copies, const bt_field_class *structure, const StField *table,
		    const StCopies *rivals)
{
	for (const StField *field = table; field && field->name; field++) {
		StCopy copy = {.field = field, .offset = field->offset};
		if (field->is_extra)
			copy.offset += offsetof(StDecodedEvent, extras);
		bool is_set = field->type < ST_FIELD_ARGS &&
			      (sets(copies, copy.offset) || sets(rivals, copy.offset));
		g_assert(copies->count < G_N_ELEMENTS(copies->copies));
		if (!is_set && plan_copy(&copy, structure))
			copies->copies[copies->count++] = copy;
	}
}

void st_copies_clear(StCopies *copies)
{
	for (size_t i = 0; i < copies->count; i++)
		g_free(copies->copies[i].elements);
}

/* A choice that this release does not know is the first. */
static unsigned read_choice(const StCopy *copy, const bt_field *field)
{
	if (copy->kind == ST_COPY_ENUMERATION) {
		uint64_t value = bt_field_integer_unsigned_get_value(field);
		return value < copy->field->n_names ? value : 0;
	}
	for (size_t i = 0; i < copy->field->n_names; i++)
		if (!g_strcmp0(st_glue_string(field), copy->field->names[i]))
			return i;
	return 0;
}

static const bt_field *element(const bt_field *array, size_t index)
{
	return bt_field_array_borrow_element_field_by_index_const(array, index);
}

static const char *read_hex(const bt_field *array, StArena *texts)
{
	size_t count = bt_field_array_get_length(array);
	char *text = st_arena_take(texts, 2 * count + 1);
	*text = '\0';
	for (size_t i = 0; i < count; i++)
		g_snprintf(text + 2 * i, 3, "%02x",
			   (uint8_t)bt_field_integer_unsigned_get_value(element(array, i)));
	return text;
}

static void read_args(const StCopy *copy, const bt_field *field, StRecord *record,
		      StCopyMemory *memory)
{
	st_arg_list_empty(&memory->args);
	if (copy->kind == ST_COPY_STRUCTURE)
		st_args_add_members(&memory->args, field, true);
	size_t count = copy->elements ? MIN(bt_field_array_get_length(field), ST_MAX_DEPTH) : 0;
	for (size_t i = 0; i < count; i++) {
		StShownArg shown = {"", ""};
		st_copies_run(copy->elements, element(field, i), &shown, memory);
		st_arg_list_add(&memory->args,
				st_arg_from_word(shown.name, shown.value, shown.type));
	}
	record->args = (const StArg *)memory->args.args->data;
	record->n_args = memory->args.args->len;
}

static void read_frames(const StCopy *copy, const bt_field *array, StRecord *record,
			StCopyMemory *memory)
{
	size_t count = MIN(bt_field_array_get_length(array), ST_MAX_DEPTH);
	StLocation *frames = (StLocation *)g_array_set_size(memory->frames, count)->data;
	for (size_t i = 0; i < count; i++) {
		frames[i] = (StLocation){0};
		if (copy->elements)
			st_copies_run(copy->elements, element(array, i), &frames[i], memory);
		else
			frames[i].address = bt_field_integer_unsigned_get_value(element(array, i));
	}
	record->frames = frames;
	record->n_frames = count;
}

void st_copies_run(const StCopies *copies, const bt_field *structure, void *target,
		   StCopyMemory *memory)
{
	for (const StCopy *copy = copies->copies; copy < copies->copies + copies->count; copy++) {
		const bt_field *field = bt_field_structure_borrow_member_field_by_index_const(
			structure, copy->member);
		void *at = (char *)target + copy->offset;
		if (copy->kind == ST_COPY_SIGNED)
			*(int64_t *)at = bt_field_integer_signed_get_value(field);
		else if (copy->kind == ST_COPY_UNSIGNED)
			*(uint64_t *)at = bt_field_integer_unsigned_get_value(field);
		else if (copy->kind == ST_COPY_STRING)
			*(const char **)at = st_glue_string(field);
		else if (copy->kind == ST_COPY_BYTES)
			*(const char **)at = read_hex(field, &memory->args.texts);
		else if (copy->kind == ST_COPY_WORD || copy->kind == ST_COPY_ENUMERATION)
			*(unsigned *)at = read_choice(copy, field);
		else if (copy->field->type == ST_FIELD_ARGS)
			read_args(copy, field, target, memory);
		else
			read_frames(copy, field, target, memory);
	}
}
