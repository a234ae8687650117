#include "model/schema.h"

#define AT(member) offsetof(StRecord, member)
#define EXTRA(member) offsetof(StExtras, member), .is_extra = true
#define ALWAYS .is_always = true
#define HOWS .names = st_how_names, .n_names = ST_HOWS

/* clang-format off */
#define PROCESS \
	{"pid", ST_FIELD_ID, AT(pid), ALWAYS}, \
	{"pid_ns", ST_FIELD_COUNT, AT(pid_namespace)}, \
	{"late_ns", ST_FIELD_SIGNED, EXTRA(late_ns), ALWAYS}

#define TRACK \
	{"track", ST_FIELD_COUNT, AT(track_id), ALWAYS}, \
	{"tid", ST_FIELD_ID, AT(tid), ALWAYS}, \
	{"cpu", ST_FIELD_ID, AT(cpu), ALWAYS}, \
	{"stack", ST_FIELD_ADDRESS, AT(stack_id)}, \
	PROCESS

#define FUNCTION(base) \
	{"name", ST_FIELD_STRING, (base) + offsetof(StLocation, name), ALWAYS}, \
	{"binary", ST_FIELD_STRING, (base) + offsetof(StLocation, binary), ALWAYS}, \
	{"address", ST_FIELD_ADDRESS, (base) + offsetof(StLocation, address), ALWAYS}, \
	{"file", ST_FIELD_STRING, (base) + offsetof(StLocation, file), ALWAYS}, \
	{"line", ST_FIELD_COUNT, (base) + offsetof(StLocation, line), ALWAYS}, \
	{"category", ST_FIELD_STRING, (base) + offsetof(StLocation, category)}, \
	{"url", ST_FIELD_STRING, (base) + offsetof(StLocation, url)}

#define PLACE(base) \
	{"at_file", ST_FIELD_STRING, (base) + offsetof(StLocation, at_file)}, \
	{"at_line", ST_FIELD_COUNT, (base) + offsetof(StLocation, at_line)}

#define CALL \
	FUNCTION(AT(location)), \
	{"depth", ST_FIELD_COUNT, EXTRA(depth), ALWAYS}, \
	{"call_site", ST_FIELD_ADDRESS, AT(call_site)}, \
	{"frame_address", ST_FIELD_ADDRESS, AT(frame_address)}, \
	{"args", ST_FIELD_ARGS}, \
	{"kind", ST_FIELD_WORD, AT(call_kind), .names = st_call_kind_names, .n_names = ST_CALL_KINDS}

static const StField entry[] = {
	CALL,
	{"begin", ST_FIELD_WORD, AT(how), ALWAYS, HOWS},
	{"encloses", ST_FIELD_COUNT, AT(encloses)},
	{"duration_ns", ST_FIELD_COUNT, AT(duration_ns)},
	{"hook_site", ST_FIELD_ADDRESS, AT(hook_site)},
	PLACE(AT(location)),
	TRACK,
	{0},
};

static const StField exit_[] = {
	CALL,
	{"begin", ST_FIELD_WORD, EXTRA(begin), ALWAYS, HOWS},
	{"end", ST_FIELD_WORD, AT(how), ALWAYS, HOWS},
	{"duration_ns", ST_FIELD_COUNT, AT(duration_ns), ALWAYS},
	{"self_ns", ST_FIELD_COUNT, EXTRA(self_ns), ALWAYS},
	TRACK,
	{0},
};

static const StField branch[] = {
	{"kind", ST_FIELD_ENUMERATION, AT(branch), .names = st_branch_names, .n_names = ST_BRANCH_KINDS},
	{"from", ST_FIELD_ADDRESS, AT(location.address)},
	{"from_name", ST_FIELD_STRING, AT(location.name)},
	{"from_binary", ST_FIELD_STRING, AT(location.binary)},
	{"to", ST_FIELD_ADDRESS, AT(target.address)},
	{"to_name", ST_FIELD_STRING, AT(target.name)},
	{"to_binary", ST_FIELD_STRING, AT(target.binary)},
	{"return_address", ST_FIELD_ADDRESS, AT(return_address)},
	{"length", ST_FIELD_COUNT, AT(length)},
	{"call_kind", ST_FIELD_ENUMERATION, AT(opened_kind), .names = st_call_kind_names, .n_names = ST_CALL_KINDS},
	TRACK,
	{0},
};

static const StField sample[] = {
	{"name", ST_FIELD_STRING, AT(name), ALWAYS},
	{"count", ST_FIELD_COUNT, AT(count), ALWAYS},
	{"period_ns", ST_FIELD_COUNT, AT(period_ns), ALWAYS},
	{"problem", ST_FIELD_STRING, AT(problem), ALWAYS},
	{"addresses", ST_FIELD_ADDRESSES},
	{"frames", ST_FIELD_FRAMES, ALWAYS},
	TRACK,
	{0},
};

static const StField mark[] = {
	{"name", ST_FIELD_STRING, AT(name), ALWAYS},
	{"args", ST_FIELD_ARGS, ALWAYS},
	{"depth", ST_FIELD_COUNT, EXTRA(depth), ALWAYS},
	{"address", ST_FIELD_ADDRESS, AT(location.address)},
	PLACE(AT(location)),
	TRACK,
	{0},
};

static const StField gap[] = {
	{"reason", ST_FIELD_STRING, AT(name), ALWAYS},
	{"count", ST_FIELD_COUNT, AT(count), ALWAYS},
	{"duration_ns", ST_FIELD_COUNT, AT(duration_ns), ALWAYS},
	TRACK,
	{0},
};

static const StField map[] = {
	{"address", ST_FIELD_ADDRESS, AT(map.address)},
	{"size", ST_FIELD_ADDRESS, AT(map.size)},
	{"offset", ST_FIELD_OFFSET, AT(map.offset)},
	{"path", ST_FIELD_STRING, AT(map.path)},
	{"build_id", ST_FIELD_STRING, AT(map.build_id)},
	{"used_ns", ST_FIELD_COUNT, AT(map.used_ns)},
	PROCESS,
	{0},
};

static const StField unmap[] = {
	{"address", ST_FIELD_ADDRESS, AT(map.address)},
	{"size", ST_FIELD_ADDRESS, AT(map.size)},
	PROCESS,
	{0},
};

static const StField symbol[] = {
	FUNCTION(AT(location)),
	{"size", ST_FIELD_ADDRESS, AT(map.size)},
	PROCESS,
	{0},
};

static const StField fork_[] = {
	{"parent_pid", ST_FIELD_ID, AT(parent_pid)},
	{"parent_tid", ST_FIELD_ID, AT(parent_tid)},
	TRACK,
	{0},
};

static const StField jump[] = {
	{"frame_address", ST_FIELD_ADDRESS, AT(frame_address)},
	{"hook_site", ST_FIELD_ADDRESS, AT(hook_site)},
	{"count", ST_FIELD_COUNT, AT(count)},
	TRACK,
	{0},
};

static const StField open_calls[] = {{"addresses", ST_FIELD_ADDRESSES}, TRACK, {0}};

#define STATES .names = st_state_names, .n_names = ST_STATES

static const StField state[] = {{"state", ST_FIELD_WORD, AT(state), ALWAYS, STATES}, TRACK, {0}};

static const StField wait_[] = {
	{"cause", ST_FIELD_STRING, AT(name), ALWAYS},
	{"object", ST_FIELD_ADDRESS, AT(object), ALWAYS},
	TRACK,
	{0},
};

static const StField wake[] = {
	{"waker_pid", ST_FIELD_ID, AT(waker_pid), ALWAYS},
	{"waker_tid", ST_FIELD_ID, AT(waker_tid), ALWAYS},
	{"cause", ST_FIELD_STRING, AT(name)},
	{"object", ST_FIELD_ADDRESS, AT(object)},
	{"duration_ns", ST_FIELD_COUNT, AT(duration_ns)},
	TRACK,
	{0},
};

static const StField incomplete[] = {{"reason", ST_FIELD_STRING, AT(name), ALWAYS}, {0}};
static const StField filtered[] = {{"description", ST_FIELD_STRING, AT(name), ALWAYS}, {0}};
static const StField process[] = {PROCESS, {0}};
static const StField track[] = {TRACK, {0}};
static const StField process_name[] = {{"name", ST_FIELD_STRING, AT(name), ALWAYS}, PROCESS, {0}};
static const StField thread_name[] = {{"name", ST_FIELD_STRING, AT(name), ALWAYS}, TRACK, {0}};
static const StField input[] = {{"fingerprint", ST_FIELD_STRING, AT(name), ALWAYS}, {0}};

const StEventSchema st_schema_events[ST_RECORD_KINDS] = {
	[ST_RECORD_ENTRY] = {"entry", entry},
	[ST_RECORD_EXIT] = {"exit", exit_},
	[ST_RECORD_BRANCH] = {"branch", branch},
	[ST_RECORD_SAMPLE] = {"sample", sample},
	[ST_RECORD_MARK] = {"mark", mark},
	[ST_RECORD_GAP] = {"gap", gap},
	[ST_RECORD_MAP] = {"map", map},
	[ST_RECORD_UNMAP] = {"unmap", unmap},
	[ST_RECORD_SYMBOL] = {"symbol", symbol},
	[ST_RECORD_FORK] = {"fork", fork_},
	[ST_RECORD_EXEC] = {"exec", process},
	[ST_RECORD_THREAD_NAME] = {"thread_name", thread_name},
	[ST_RECORD_PROCESS_NAME] = {"process_name", process_name},
	[ST_RECORD_THREAD_EXIT] = {"thread_exit", track},
	[ST_RECORD_JUMP] = {"jump", jump},
	[ST_RECORD_OPEN_CALLS] = {"open_calls", open_calls},
	[ST_RECORD_STATE] = {"state", state},
	[ST_RECORD_WAIT] = {"wait", wait_},
	[ST_RECORD_WAKE] = {"wake", wake},
	[ST_RECORD_INCOMPLETE] = {"incomplete", incomplete},
	[ST_RECORD_FILTERED] = {"filtered", filtered},
	[ST_RECORD_INPUT] = {"input", input},
};

const StField st_schema_arg[] = {
	{"name", ST_FIELD_STRING, offsetof(StShownArg, name)},
	{"value", ST_FIELD_STRING, offsetof(StShownArg, value)},
	{"type", ST_FIELD_WORD, offsetof(StShownArg, type), .names = st_arg_word_names, .n_names = ST_ARG_WORDS},
	{0},
};

const StField st_schema_frame[] = {
	FUNCTION(0),
	PLACE(0),
	{"inlined", ST_FIELD_COUNT, offsetof(StLocation, inlined)},
	{0},
};

const StField st_schema_context[] = {
	{"vpid", ST_FIELD_ID, AT(pid)},
	{"pid", ST_FIELD_ID, AT(pid)},
	{"vtid", ST_FIELD_ID, AT(tid)},
	{"tid", ST_FIELD_ID, AT(tid)},
	{"pthread_id", ST_FIELD_ID, AT(tid)},
	{"pid_ns", ST_FIELD_COUNT, AT(pid_namespace)},
	{"cpu_id", ST_FIELD_ID, AT(cpu)},
	{0},
};
/* clang-format on */

bool st_schema_find_kind(const char *event_name, StRecordKind *kind)
{
	for (*kind = 0; g_str_has_prefix(event_name, ST_EVENT_PREFIX) && *kind < ST_RECORD_KINDS;
	     ++*kind)
		if (!g_strcmp0(event_name + strlen(ST_EVENT_PREFIX), st_schema_events[*kind].name))
			return true;
	return false;
}

StRecord st_schema_blank_record(StRecordKind kind)
{
	StRecord record = {ST_RECORD(kind, 0, ST_ID_NONE, ST_ID_NONE, ST_ID_NONE)};
	for (const StField *field = st_schema_events[kind].fields; field && field->name; field++)
		if (field->type == ST_FIELD_ID || field->type == ST_FIELD_OFFSET)
			*(int64_t *)((char *)&record + field->offset) = -1;
	return record;
}
