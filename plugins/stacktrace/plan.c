#include "plan.h"

#include "base/text.h"
#include "runs.h"

#define AT(member) offsetof(StRecord, member)

/* clang-format off */
/* Of two names for one thing, the first that the event has is used. */
static const StField identity[] = {
	{"vpid", ST_FIELD_ID, AT(pid)},
	{"pid", ST_FIELD_ID, AT(pid)},
	{"vtid", ST_FIELD_ID, AT(tid)},
	{"tid", ST_FIELD_ID, AT(tid)},
	{"pthread_id", ST_FIELD_ID, AT(tid)},
	{"pid_ns", ST_FIELD_COUNT, AT(pid_namespace)},
	{"cpu_id", ST_FIELD_ID, AT(cpu)},
	{0},
};

/* LTTng's helpers set `ip` to the function's address, which identifies a fast exit. */
static const StField ip[] = {{"ip", ST_FIELD_ADDRESS, AT(location.address)}, {0}};

static const StField function[] = {
	{"addr", ST_FIELD_ADDRESS, AT(location.address)},
	{"call_site", ST_FIELD_ADDRESS, AT(call_site)},
	{"frame_address", ST_FIELD_ADDRESS, AT(frame_address)},
	{"hook_site", ST_FIELD_ADDRESS, AT(hook_site)},
	{"stack", ST_FIELD_ADDRESS, AT(stack_id)},
	{0},
};

static const StField binary[] = {
	{"baddr", ST_FIELD_ADDRESS, AT(map.address)},
	{"memsz", ST_FIELD_ADDRESS, AT(map.size)},
	{"path", ST_FIELD_STRING, AT(map.path)},
	{"sopath", ST_FIELD_STRING, AT(map.path)},
	{"has_build_id", ST_FIELD_COUNT, offsetof(StPlan, out.has_build_id) - offsetof(StPlan, out)},
	{0},
};

static const StField procname[] = {{"procname", ST_FIELD_STRING, AT(name)}, {0}};

/* dlclose() is not here: it is logged before the destructors, even if the library stays. */
static const struct {
	const char *glob;
	StRole role;
	StRecordKind kind;
	const StField *fields;
} lttng_events[] = {
	{"lttng_ust_cyg_profile*:func_entry", ST_ROLE_FUNCTION, ST_RECORD_ENTRY, function},
	{"lttng_ust_cyg_profile*:func_exit", ST_ROLE_FUNCTION, ST_RECORD_EXIT, function},
	{"bt2_stacktrace:*entry", ST_ROLE_FUNCTION, ST_RECORD_ENTRY, function},
	{"bt2_stacktrace:*exit", ST_ROLE_FUNCTION, ST_RECORD_EXIT, function},
	{"bt2_stacktrace:jump", ST_ROLE_FUNCTION, ST_RECORD_JUMP, function},
	{"lttng_ust_statedump:start", ST_ROLE_STATE, ST_RECORD_STATE_DUMP},
	{"lttng_ust_statedump:end", ST_ROLE_DUMP_END},
	{"lttng_ust_statedump:procname", ST_ROLE_STATE, ST_RECORD_PROCESS_NAME, procname},
	{"lttng_ust_statedump:bin_info", ST_ROLE_BINARY, ST_RECORD_MAP, binary},
	{"lttng_ust_statedump:soinfo", ST_ROLE_BINARY, ST_RECORD_MAP, binary},
	{"lttng_ust_lib:load", ST_ROLE_BINARY, ST_RECORD_MAP, binary},
	{"lttng_ust_dl:dl*open", ST_ROLE_BINARY, ST_RECORD_MAP, binary},
	{"lttng_ust_lib:unload", ST_ROLE_STATE, ST_RECORD_UNMAP, binary},
	{"lttng_ust_*:build_id", ST_ROLE_BUILD_ID, ST_RECORD_MAP, binary},
	{"lttng_ust_statedump:*", ST_ROLE_IGNORED},
	{"lttng_ust_lib:*", ST_ROLE_IGNORED},
	{"lttng_ust_dl:*", ST_ROLE_IGNORED},
};
/* clang-format on */

static const bt_field_class *member_class(const bt_field_class *structure, uint64_t index)
{
	return bt_field_class_structure_member_borrow_field_class_const(
		bt_field_class_structure_borrow_member_by_index_const(structure, index));
}

static bool is(const bt_field_class *class, bt_field_class_type type)
{
	return class && bt_field_class_type_is(bt_field_class_get_type(class), type);
}

int64_t st_plan_find_member(const bt_field_class *structure, const char *name,
			    bt_field_class_type type)
{
	uint64_t count = is(structure, BT_FIELD_CLASS_TYPE_STRUCTURE)
				 ? bt_field_class_structure_get_member_count(structure)
				 : 0;
	for (uint64_t i = 0; i < count; i++)
		if (g_str_equal(name, bt_field_class_structure_member_get_name(
					      bt_field_class_structure_borrow_member_by_index_const(
						      structure, i))))
			return is(member_class(structure, i), type) ? (int64_t)i : -1;
	return -1;
}

static bool fills(const StSteps *steps, size_t offset)
{
	for (size_t i = 0; i < steps->count; i++)
		if (steps->steps[i].kind != ST_STEP_ARRAY && steps->steps[i].offset == offset)
			return true;
	return false;
}

static void add_steps(StSteps *steps, const bt_field_class *structure, const StField *table,
		      const StSteps *rivals);

static bool plan_array(StStep *step, const bt_field_class *array)
{
	const bt_field_class *element =
		bt_field_class_array_borrow_element_field_class_const(array);
	if (step->field->type == ST_FIELD_ADDRESSES)
		return is(element, BT_FIELD_CLASS_TYPE_UNSIGNED_INTEGER);
	step->elements = g_new0(StSteps, 1);
	add_steps(step->elements, element,
		  step->field->type == ST_FIELD_ARGS ? st_schema_arg : st_schema_frame,
		  step->elements);
	return true;
}

/* A field of another type than the table's is ignored. */
static bool plan_step(StStep *step, const bt_field_class *structure)
{
	static const struct {
		StFieldType first, last;
		bt_field_class_type type;
		StStepKind kind;
	} ways[] = {
		{ST_FIELD_ID, ST_FIELD_OFFSET, BT_FIELD_CLASS_TYPE_UNSIGNED_INTEGER,
		 ST_STEP_UNSIGNED},
		{ST_FIELD_ID, ST_FIELD_OFFSET, BT_FIELD_CLASS_TYPE_SIGNED_INTEGER, ST_STEP_SIGNED},
		{ST_FIELD_STRING, ST_FIELD_STRING, BT_FIELD_CLASS_TYPE_STRING, ST_STEP_STRING},
		{ST_FIELD_WORD, ST_FIELD_ENUMERATION, BT_FIELD_CLASS_TYPE_STRING, ST_STEP_WORD},
		{ST_FIELD_WORD, ST_FIELD_ENUMERATION, BT_FIELD_CLASS_TYPE_UNSIGNED_INTEGER,
		 ST_STEP_ENUMERATION},
		{ST_FIELD_ARGS, ST_FIELD_ADDRESSES, BT_FIELD_CLASS_TYPE_ARRAY, ST_STEP_ARRAY},
	};
	for (size_t i = 0; i < G_N_ELEMENTS(ways); i++) {
		int64_t member = st_plan_find_member(structure, step->field->name, ways[i].type);
		if (member < 0 || step->field->type < ways[i].first ||
		    step->field->type > ways[i].last)
			continue;
		step->member = member;
		step->kind = ways[i].kind;
		return step->kind != ST_STEP_ARRAY ||
		       plan_array(step, member_class(structure, member));
	}
	return false;
}

static void add_steps(StSteps *steps, const bt_field_class *structure, const StField *table,
		      const StSteps *rivals)
{
	for (const StField *field = table; field && field->name; field++) {
		StStep step = {.field = field, .offset = field->offset};
		if (field->is_extra)
			step.offset += offsetof(StPlan, out.extras) - offsetof(StPlan, out);
		bool is_filled = field->type < ST_FIELD_ARGS &&
				 (fills(steps, step.offset) || fills(rivals, step.offset));
		if (!is_filled && plan_step(&step, structure))
			steps->steps[steps->count++] = step;
	}
}

static const StField *classify(StPlan *plan, const char *name, const char *const *marks)
{
	StRecord *record = &plan->out.record;
	if (g_str_equal(name, ST_RUN_EVENT) || g_str_equal(name, ST_BRANCH_RUN_EVENT)) {
		plan->role = ST_ROLE_RUN;
		return NULL;
	}
	for (size_t i = 0; g_str_has_prefix(name, ST_EVENT_PREFIX) && i < ST_RECORD_KINDS; i++)
		if (!g_strcmp0(name + strlen(ST_EVENT_PREFIX), st_schema_events[i].name)) {
			plan->role = ST_ROLE_OURS;
			int64_t pid = record->pid;
			*record = st_schema_blank_record(i);
			record->pid = pid;
			return st_schema_events[i].fields;
		}
	for (size_t i = 0; i < G_N_ELEMENTS(lttng_events); i++)
		if (g_pattern_match_simple(lttng_events[i].glob, name)) {
			plan->role = lttng_events[i].role;
			record->kind = lttng_events[i].kind;
			if (record->kind == ST_RECORD_MAP)
				record->map.offset = ST_MAP_WHOLE;
			return lttng_events[i].fields;
		}
	plan->role = ST_ROLE_MARK;
	plan->is_unwanted = !st_text_matches(marks, name);
	record->kind = ST_RECORD_MARK;
	record->name = name;
	return NULL;
}

StPlan *st_plan_new(const bt_event_class *event_class, int64_t pid, const char *const *marks)
{
	StPlan *plan = g_new0(StPlan, 1);
	bt_event_class_get_ref(plan->event_class = event_class);
	plan->out.record = (StRecord){.pid = pid, .tid = ST_ID_ANY};
	plan->args = g_array_new(FALSE, TRUE, sizeof(StArg));
	plan->frames = g_array_new(FALSE, TRUE, sizeof(StLocation));

	const char *name = bt_event_class_get_name(event_class);
	const StField *fields = classify(plan, name ? name : "event", marks);
	add_steps(&plan->payload, bt_event_class_borrow_payload_field_class_const(event_class),
		  fields, &plan->payload);

	const bt_field_class *context =
		bt_stream_class_borrow_event_common_context_field_class_const(
			bt_event_class_borrow_stream_class_const(event_class));
	add_steps(&plan->context, context, identity, &plan->payload);
	if (plan->role != ST_ROLE_OURS)
		add_steps(&plan->context, context, ip, &plan->payload);
	plan->has_cpu = fills(&plan->context, AT(cpu)) || fills(&plan->payload, AT(cpu));
	plan->has_tid = fills(&plan->context, AT(tid)) || fills(&plan->payload, AT(tid));
	plan->procname = st_plan_find_member(context, "procname", BT_FIELD_CLASS_TYPE_STRING);
	plan->debug_info =
		st_plan_find_member(context, "debug_info", BT_FIELD_CLASS_TYPE_STRUCTURE);
	return plan;
}

void st_plan_free(StPlan *plan)
{
	for (size_t i = 0; i < plan->payload.count; i++)
		g_free(plan->payload.steps[i].elements);
	g_array_unref(plan->args);
	g_array_unref(plan->frames);
	bt_event_class_put_ref(plan->event_class);
	g_free(plan);
}

static unsigned read_choice(const StStep *step, const bt_field *field)
{
	if (step->kind == ST_STEP_ENUMERATION) {
		uint64_t value = bt_field_integer_unsigned_get_value(field);
		return value < step->field->n_names ? value : 0;
	}
	for (size_t i = 0; i < step->field->n_names; i++)
		if (!g_strcmp0(st_glue_string(field), step->field->names[i]))
			return i;
	return 0;
}

static void read_array(StPlan *plan, const StStep *step, const bt_field *field);

G_GNUC_NO_INLINE static void read_other(StPlan *plan, const StStep *step, const bt_field *field,
					void *at)
{
	if (step->kind == ST_STEP_STRING)
		*(const char **)at = st_glue_string(field);
	else if (step->kind == ST_STEP_ARRAY)
		read_array(plan, step, field);
	else
		*(unsigned *)at = read_choice(step, field);
}

static inline void run_steps(StPlan *plan, const StSteps *steps, const bt_field *structure,
			     void *base)
{
	for (const StStep *step = steps->steps, *end = step + steps->count; step < end; step++) {
		const bt_field *field = bt_field_structure_borrow_member_field_by_index_const(
			structure, step->member);
		void *at = (char *)base + step->offset;
		if (step->kind == ST_STEP_SIGNED)
			*(int64_t *)at = bt_field_integer_signed_get_value(field);
		else if (step->kind == ST_STEP_UNSIGNED)
			*(uint64_t *)at = bt_field_integer_unsigned_get_value(field);
		else
			read_other(plan, step, field, at);
	}
}

static void read_array(StPlan *plan, const StStep *step, const bt_field *field)
{
	GArray *items = step->field->type == ST_FIELD_ARGS ? plan->args : plan->frames;
	size_t item_bytes = g_array_get_element_size(items);
	size_t count = MIN(bt_field_array_get_length(field), ST_MAX_DEPTH);
	if (count > items->len)
		g_array_set_size(items, count);
	for (size_t i = 0; i < count; i++) {
		const bt_field *element =
			bt_field_array_borrow_element_field_by_index_const(field, i);
		void *item = items->data + i * item_bytes;
		StShownArg shown = {"", ""};
		if (items == plan->args) {
			run_steps(plan, step->elements, element, &shown);
			*(StArg *)item = st_arg_from_word(shown.name, shown.value, shown.type);
		} else if (step->elements)
			run_steps(plan, step->elements, element, item);
		else
			*(StLocation *)item =
				(StLocation){bt_field_integer_unsigned_get_value(element)};
	}

	StRecord *record = &plan->out.record;
	if (items == plan->args) {
		record->args = (StArg *)items->data;
		record->n_args = count;
	} else {
		record->frames = (StLocation *)items->data;
		record->n_frames = count;
	}
}

void st_plan_run(StPlan *plan, const bt_event *event)
{
	if (plan->context.count)
		run_steps(plan, &plan->context, bt_event_borrow_common_context_field_const(event),
			  &plan->out);
	if (plan->payload.count)
		run_steps(plan, &plan->payload, bt_event_borrow_payload_field_const(event),
			  &plan->out);
}

/* A function event's steps are all integers, and its members are numbered as in a message. */
static inline void run_item_steps(StPlan *plan, const StSteps *steps, const StLttngPlan *layout,
				  StLttngValues values)
{
	for (const StStep *step = steps->steps, *end = step + steps->count; step < end; step++)
		*(uint64_t *)((char *)&plan->out + step->offset) =
			st_lttng_number(&layout->fields[step->member],
					values.start + values.spans[step->member].offset);
}

void st_plan_run_item(StPlan *plan, const StLttngItem *item)
{
	run_item_steps(plan, &plan->context, &item->stream->class->context, item->context);
	run_item_steps(plan, &plan->payload, &item->class->payload, item->payload);
}
