#include "messages/debug-info.h"

#include "messages/fields.h"

void st_debug_info_clear(StDebugInfo *info)
{
	g_free(info->name);
	g_free(info->binary);
	g_free(info->file);
}

static const bt_field *member(const bt_field *structure, const char *name, bt_field_class_type type)
{
	int64_t index = structure ? st_fields_find_member(bt_field_borrow_class_const(structure),
							  name, type)
				  : -1;
	return index < 0 ? NULL
			 : bt_field_structure_borrow_member_field_by_index_const(structure, index);
}

/* Keeps in `*head` what a string has before its last separator, and returns the rest. */
static const char *split(const bt_field *fields, const char *name, const char *separators,
			 char **head)
{
	const bt_field *field = member(fields, name, BT_FIELD_CLASS_TYPE_STRING);
	const char *text = field ? st_glue_string(field) : "";
	size_t length = strlen(text);
	while (length && !strchr(separators, text[length - 1]))
		length--;
	g_free(*head);
	*head = length ? g_strndup(text, length - 1) : g_strdup(text);
	return text + length;
}

bool st_debug_info_read(StDebugInfo *info, const bt_event *event, StLocation *location)
{
	const bt_field *fields = member(bt_event_borrow_common_context_field_const(event),
					"debug_info", BT_FIELD_CLASS_TYPE_STRUCTURE);
	split(fields, "func", "+", &info->name);
	if (!*info->name)
		return false;
	split(fields, "bin", "+@", &info->binary);
	location->line = g_ascii_strtoull(split(fields, "src", ":", &info->file), NULL, 10);
	location->name = info->name;
	location->binary = info->binary;
	location->file = info->file;
	return true;
}
