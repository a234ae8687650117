#include "messages/steps.h"

#include "base/heap.h"

#define MAX_STEPS 128
/* So that utils.trimmer, which sees only the event's time, is never far off. */
#define LONGEST_NS 100000
/* An element of `kinds` is a StBranchKind plus this times the distance to the return address. */
#define KIND_RADIX 16

enum { PID, CPU, OFFSETS, ADDRESSES, TIDS, FROMS, KINDS, MEMBERS };
static const char *const names[MEMBERS] = {"pid",  "cpu",   "offsets_ns", "addresses",
					   "tids", "froms", "kinds"};

/* The steps of one event. Those from `next` on have not gone to the engine. */
typedef struct {
	StFeed *feed;
	size_t next, count;
	StCompactRecord records[];
} Received;

struct StMessageSteps {
	StHeap waiting;
	uint64_t n_received;
};

static bool is_step(const StCompactRecord *record)
{
	if (record->is_whole || record->n_args)
		return false;
	if (record->kind == ST_RECORD_BRANCH)
		return !record->return_address ||
		       record->return_address - record->address - 1 < UINT8_MAX;
	return !record->how && !(record->call_site | record->frame_address | record->hook_site) &&
	       (record->address != 0) == (record->kind == ST_RECORD_ENTRY);
}

size_t st_message_steps_count(const StCompactRecord *records, size_t count)
{
	const StCompactRecord *first = records;
	size_t n_steps = 0;
	for (; first->kind != ST_RECORD_EXIT && n_steps < MIN(count, MAX_STEPS); n_steps++) {
		const StCompactRecord *step = &records[n_steps];
		if (!is_step(step) || step->pid != first->pid || step->cpu != first->cpu ||
		    (step->kind == ST_RECORD_BRANCH) != (first->kind == ST_RECORD_BRANCH) ||
		    (n_steps && step->time_ns < step[-1].time_ns) ||
		    (uint64_t)step->time_ns - first->time_ns > LONGEST_NS)
			break;
	}
	return n_steps;
}

bt_event_class *st_message_steps_new_class(bt_self_component *self, bt_stream_class *stream_class,
					   bool has_branches)
{
	bt_trace_class *trace_class = bt_stream_class_borrow_trace_class(stream_class);
	bt_field_class *payload = bt_field_class_structure_create(trace_class);
	for (size_t i = 0; i < (has_branches ? MEMBERS : FROMS); i++) {
		bt_field_class *member =
			i < OFFSETS ? bt_field_class_integer_signed_create(trace_class)
				    : bt_field_class_integer_unsigned_create(trace_class);
		if (i == ADDRESSES || i == FROMS)
			bt_field_class_integer_set_preferred_display_base(
				member, BT_FIELD_CLASS_INTEGER_PREFERRED_DISPLAY_BASE_HEXADECIMAL);
		if (i >= OFFSETS)
			member = st_glue_array_class(self, trace_class, member);
		bt_field_class_structure_append_member(payload, names[i], member);
		bt_field_class_put_ref(member);
	}

	bt_event_class *event_class = bt_event_class_create(stream_class);
	bt_event_class_set_name(event_class, has_branches ? ST_BRANCHES_EVENT : ST_CALLS_EVENT);
	bt_event_class_set_payload_field_class(event_class, payload);
	bt_field_class_put_ref(payload);
	return event_class;
}

static uint64_t encode_value(const StCompactRecord *step, const StCompactRecord *first,
			     size_t member)
{
	if (member == OFFSETS)
		return step->time_ns - first->time_ns;
	if (member == TIDS)
		return (uint64_t)step->tid;
	if (member == ADDRESSES && step->kind == ST_RECORD_BRANCH)
		return step->target;
	if (member != KINDS)
		return step->address;
	return step->branch +
	       KIND_RADIX * (step->return_address ? step->return_address - step->address : 0);
}

void st_message_steps_encode(const StCompactRecord *records, size_t count, bt_event *event)
{
	bt_field *payload = bt_event_borrow_payload_field(event);
	bt_field_integer_signed_set_value(
		bt_field_structure_borrow_member_field_by_index(payload, PID), records->pid);
	bt_field_integer_signed_set_value(
		bt_field_structure_borrow_member_field_by_index(payload, CPU), records->cpu);
	size_t n_tids = count;
	while (n_tids > 1 && records[n_tids - 2].tid == records[n_tids - 1].tid)
		n_tids--;
	for (size_t member = OFFSETS;
	     member < (records->kind == ST_RECORD_BRANCH ? MEMBERS : FROMS); member++) {
		bt_field *array = bt_field_structure_borrow_member_field_by_index(payload, member);
		size_t length = member == TIDS ? n_tids : count;
		bt_field_array_dynamic_set_length(array, length);
		for (size_t i = 0; i < length; i++)
			bt_field_integer_unsigned_set_value(
				bt_field_array_borrow_element_field_by_index(array, i),
				encode_value(&records[i], records, member));
	}
}

StMessageSteps *st_message_steps_new(void)
{
	return g_new0(StMessageSteps, 1);
}

void st_message_steps_free(StMessageSteps *steps)
{
	for (size_t i = 0; i < steps->waiting.count; i++)
		g_free(steps->waiting.entries[i].item);
	st_heap_clear(&steps->waiting);
	g_free(steps);
}

/* By name, since CTF adds members for the lengths. NULL unless it has the right type. */
static const bt_field *find_member(const bt_field *payload, size_t member)
{
	const bt_field *field = payload ? bt_field_structure_borrow_member_field_by_name_const(
						  payload, names[member])
					: NULL;
	const bt_field_class *class = field ? bt_field_borrow_class_const(field) : NULL;
	if (class && member >= OFFSETS)
		class = bt_field_class_type_is(bt_field_class_get_type(class),
					       BT_FIELD_CLASS_TYPE_ARRAY)
				? bt_field_class_array_borrow_element_field_class_const(class)
				: NULL;
	bt_field_class_type type = member < OFFSETS ? BT_FIELD_CLASS_TYPE_SIGNED_INTEGER
						    : BT_FIELD_CLASS_TYPE_UNSIGNED_INTEGER;
	return class && bt_field_class_get_type(class) == type ? field : NULL;
}

static uint64_t element(const bt_field *array, size_t index)
{
	return bt_field_integer_unsigned_get_value(
		bt_field_array_borrow_element_field_by_index_const(array, index));
}

static void make_branch(StCompactRecord *step, uint64_t from, uint64_t kind)
{
	step->kind = ST_RECORD_BRANCH;
	step->branch = kind % KIND_RADIX < ST_BRANCH_KINDS ? kind % KIND_RADIX : ST_BRANCH_JUMP;
	step->target = step->address;
	step->address = from;
	step->return_address = kind / KIND_RADIX ? from + kind / KIND_RADIX : 0;
}

void st_message_steps_add(StMessageSteps *steps, StFeed *feed, const bt_event *event,
			  int64_t time_ns)
{
	const bt_field *fields[MEMBERS];
	bool has_branches = g_str_equal(bt_event_class_get_name(bt_event_borrow_class_const(event)),
					ST_BRANCHES_EVENT);
	size_t count = SIZE_MAX;
	for (size_t i = 0; i < (has_branches ? MEMBERS : FROMS); i++) {
		if (!(fields[i] = find_member(bt_event_borrow_payload_field_const(event), i)))
			return;
		if (i >= OFFSETS && i != TIDS)
			count = MIN(count, bt_field_array_get_length(fields[i]));
	}
	size_t n_tids = bt_field_array_get_length(fields[TIDS]);
	if (!count || !n_tids)
		return;

	Received *received = g_malloc(sizeof(Received) + count * sizeof(StCompactRecord));
	*received = (Received){feed, .count = count};
	StCompactRecord step = {.pid = (int32_t)bt_field_integer_signed_get_value(fields[PID]),
				.cpu = (int32_t)bt_field_integer_signed_get_value(fields[CPU])};
	for (size_t i = 0; i < count; i++) {
		step.time_ns = (int64_t)(time_ns + element(fields[OFFSETS], i));
		step.address = element(fields[ADDRESSES], i);
		step.kind = step.address ? ST_RECORD_ENTRY : ST_RECORD_EXIT;
		if (i < n_tids)
			step.tid = (int32_t)element(fields[TIDS], i);
		if (has_branches)
			make_branch(&step, element(fields[FROMS], i), element(fields[KINDS], i));
		received->records[i] = step;
	}
	st_heap_add(&steps->waiting, received->records->time_ns, steps->n_received++, received);
}

bool st_message_steps_release(StMessageSteps *steps, int64_t time_ns)
{
	StHeap *waiting = &steps->waiting;
	for (Received *first;
	     (first = st_heap_first(waiting)) && waiting->entries->time_ns <= time_ns;) {
		size_t end = first->next + 1;
		while (end < first->count && first->records[end].time_ns <= time_ns &&
		       first->records[end].time_ns < waiting->rival_ns)
			end++;
		st_engine_put_batch(&first->feed, first->records + first->next, end - first->next);
		first->next = end;
		if (end < first->count) {
			st_heap_move_first(waiting, first->records[end].time_ns);
		} else {
			st_heap_remove_first(waiting);
			g_free(first);
		}
	}
	return waiting->count;
}
