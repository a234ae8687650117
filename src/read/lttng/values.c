#include "read/lttng/values.h"

#include "base/text.h"

static bool is_number(const StLttngField *field)
{
	return field->kind == ST_LTTNG_SIGNED || field->kind == ST_LTTNG_UNSIGNED;
}

static bool fits(const StLttngField *field, StFieldType type)
{
	if (type == ST_FIELD_STRING)
		return field->kind == ST_LTTNG_STRING || field->kind == ST_LTTNG_TEXT;
	if (type == ST_FIELD_BYTES)
		return field->kind == ST_LTTNG_ARRAY && field->size == 1;
	return is_number(field);
}

static bool sets(const StLttngCopies *copies, size_t offset)
{
	for (size_t i = 0; i < copies->count; i++)
		if (copies->copies[i].offset == offset)
			return true;
	return false;
}

void st_lttng_copies_init(StLttngCopies *copies, const StLttngPlan *plan, const StField *table,
			  const StLttngCopies *rivals)
{
	for (const StField *wanted = table; wanted && wanted->name; wanted++) {
		const StLttngField *field = st_lttng_plan_find(plan, wanted->name);
		if (!field || !fits(field, wanted->type) || sets(copies, wanted->offset) ||
		    sets(rivals, wanted->offset))
			continue;
		g_assert(copies->count < ST_LTTNG_MAX_COPIES);
		size_t place = is_number(field) ? copies->n_numbers++ : copies->count;
		copies->copies[copies->count++] = copies->copies[place];
		copies->copies[place] =
			(StLttngCopy){field, field - plan->fields, wanted->offset, wanted->type};
	}
}

G_GNUC_NO_INLINE static const char *copy_text(const StLttngCopy *copy, const char *at, size_t size,
					      StArena *texts)
{
	g_autofree char *text =
		copy->type == ST_FIELD_BYTES ? st_text_hex(at, size) : g_strndup(at, size);
	return st_arena_copy(texts, text, strlen(text) + 1);
}

const char *st_lttng_text(const StLttngCopy *copy, StLttngValues values, StArena *texts)
{
	StLttngSpan span = values.spans[copy->member];
	const char *at = (const char *)values.start + span.offset;
	bool has_end = copy->field->kind == ST_LTTNG_STRING ||
		       (copy->field->kind == ST_LTTNG_TEXT && span.count && !at[span.count - 1]);
	return G_LIKELY(has_end) ? at : copy_text(copy, at, span.count, texts);
}

static StArg integer_arg(const char *name, const StLttngField *field, uint64_t bits)
{
	bool is_signed = field->kind == ST_LTTNG_SIGNED;
	for (size_t i = 0; field->labels && i < field->labels->entries->len; i++) {
		const StTsdlEntry *label = st_tsdl_entry(field->labels, i);
		if (bits - label->node->number <= label->node->last - label->node->number)
			return (StArg){name, ST_ARG_LITERAL, .text = label->name};
	}
	if (field->base == 16)
		return (StArg){name, ST_ARG_HEX, .bits = bits};
	return (StArg){name, is_signed ? ST_ARG_SIGNED : ST_ARG_UNSIGNED, .bits = bits};
}

static void add_value(StArgList *list, const char *name, const StLttngField *field,
		      const uint8_t *at, size_t count)
{
	switch (field->kind) {
	case ST_LTTNG_UNSIGNED:
	case ST_LTTNG_SIGNED:
		st_arg_list_add(list, integer_arg(name, field, st_lttng_number(field, at)));
		break;
	case ST_LTTNG_REAL:
		st_arg_list_add(list, st_arg_list_rounded(name, st_lttng_real(field, at),
							  field->size == sizeof(float)));
		break;
	case ST_LTTNG_STRING:
		st_arg_list_add(list, (StArg){name, ST_ARG_TEXT, .text = (const char *)at});
		break;
	case ST_LTTNG_TEXT:
		st_arg_list_add_text(list, name, (const char *)at, count);
		break;
	case ST_LTTNG_ARRAY:
		st_arg_list_open(list, name, true);
		for (size_t i = 0; st_arg_list_next(list, i, count); i++)
			add_value(list, NULL, field->parts, at + i * field->size, 0);
		st_arg_list_close(list, true);
		break;
	case ST_LTTNG_VARIANT:
		add_value(list, name, &field->parts[count], at, 0);
		break;
	case ST_LTTNG_EMPTY:
		st_arg_list_add(list, (StArg){name, ST_ARG_LITERAL, .text = "{}"});
		break;
	}
}

void st_lttng_add_args(StArgList *list, const StLttngPlan *plan, StLttngValues values)
{
	for (size_t i = 0; i < plan->count; i++) {
		const StLttngField *field = &plan->fields[i];
		if (!st_arg_list_skips(field->name))
			add_value(list, field->name, field, values.start + values.spans[i].offset,
				  values.spans[i].count);
	}
}
