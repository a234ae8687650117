#include "write/uftrace/records.h"

#include <inttypes.h>
#include <linux/perf_event.h>

#include "base/uftrace-format.h"

#define MAX_EVENT_NAMES 1000000

typedef struct {
	StConsumer consumer;
	StRecords *records;
	StOutput *out;
	/* After the thread's end, uftrace itself ends its calls, unless the tid is used again. */
	bool has_exited;
	GArray *unended; /* Of StEvent. */
} TaskFile;

void st_records_init(StRecords *records, StFolder *folder, StModules *modules)
{
	*records = (StRecords){folder,
			       modules,
			       0,
			       false,
			       g_hash_table_new_full(g_str_hash, g_str_equal, g_free, g_free),
			       g_string_new(NULL)};
	st_payload_init(&records->payload);
}

void st_records_clear(StRecords *records)
{
	g_clear_pointer(&records->messages, st_output_free);
	g_clear_pointer(&records->renames, st_output_free);
	g_string_free(records->event_list, TRUE);
	g_hash_table_unref(records->event_ids);
	st_payload_clear(&records->payload);
}

static void put_record(TaskFile *file, int64_t time_ns, unsigned type, uint32_t depth,
		       uint64_t value)
{
	uint64_t words[] = {
		GUINT64_TO_LE(time_ns - file->records->earliest_ns),
		GUINT64_TO_LE(type | ST_UFTRACE_MAGIC |
			      MIN(depth, ST_UFTRACE_DEPTHS - 1) << ST_UFTRACE_DEPTH_SHIFT |
			      value << ST_UFTRACE_ADDRESS_SHIFT),
	};
	st_output_write(file->out, words, sizeof(words));
}

static void put_with_payload(TaskFile *file, const StEvent *event, unsigned type, uint64_t value)
{
	const GString *bytes = file->records->payload.bytes;
	/* An empty structure is a value of no bytes. */
	bool has_payload = bytes->len || type != ST_UFTRACE_EVENT;
	put_record(file, event->time_ns, type | (has_payload ? ST_UFTRACE_HAS_PAYLOAD : 0),
		   event->depth, value);
	st_output_write(file->out, bytes->str, bytes->len);
}

static void put_event(TaskFile *file, int64_t time_ns, uint32_t depth, const char *provider,
		      const char *name)
{
	StRecords *records = file->records;
	const char *colon = strchr(name, ':');
	g_autofree char *head = colon ? g_strndup(name, colon - name) : g_strdup(provider);
	g_autofree char *first = st_modules_word(head);
	g_autofree char *second = st_modules_word(colon ? colon + 1 : name);
	g_autofree char *full = g_strconcat(first, ":", second, NULL);
	unsigned *id = g_hash_table_lookup(records->event_ids, full);
	if (!id) {
		if (g_hash_table_size(records->event_ids) == MAX_EVENT_NAMES)
			return;
		id = g_new(unsigned, 1);
		*id = ST_UFTRACE_FIRST_USER_EVENT + g_hash_table_size(records->event_ids);
		g_string_append_printf(records->event_list, "EVENT: %u %s\n", *id, full);
		g_hash_table_insert(records->event_ids, g_steal_pointer(&full), id);
	}
	put_record(file, time_ns, ST_UFTRACE_EVENT, depth, *id);
}

/* Returns false if the call shows no values. */
static bool put_with_values(TaskFile *file, const StEvent *event, unsigned type)
{
	StRecords *records = file->records;
	StPayload *payload = &records->payload;
	st_payload_encode_call(payload, records->modules, event);
	if (!payload->spec->len)
		return false;
	uint64_t address =
		st_modules_declare(records->modules, event->function, payload->spec->str);
	if (address)
		put_with_payload(file, event, type, address);
	payload->shortened += !address;
	return address;
}

/* uftrace makes calls of its own out of a pair of events. */
static void put_switch(TaskFile *file, int64_t time_ns, uint32_t depth, StState state)
{
	unsigned out = state == ST_STATE_PREEMPTED ? ST_UFTRACE_PREEMPTED : ST_UFTRACE_SCHED_OUT;
	put_record(file, time_ns, ST_UFTRACE_EVENT, depth,
		   state == ST_STATE_RUNNING ? ST_UFTRACE_SCHED_IN : out);
}

static void put_wait_call(TaskFile *file, const StEvent *event)
{
	bool is_preempted = g_str_equal(event->function->name, ST_UFTRACE_PREEMPTED_NAME);
	StState state = is_preempted ? ST_STATE_PREEMPTED : ST_STATE_BLOCKED;
	put_switch(file, event->time_ns, event->depth,
		   event->kind == ST_EVENT_ENTER ? state : ST_STATE_RUNNING);
}

static void put_wait(TaskFile *file, const StEvent *event)
{
	if (event->depth >= ST_UFTRACE_DEPTHS)
		return;
	put_switch(file, event->start_ns, event->depth, event->past_state);
	put_switch(file, event->time_ns, event->depth, ST_STATE_RUNNING);
}

static void put_entry_or_exit(TaskFile *file, const StEvent *event, unsigned type)
{
	if (G_UNLIKELY(event->call_kind == ST_CALL_WAIT) && event->depth)
		put_wait_call(file, event);
	else if (G_LIKELY(!event->n_args) || !put_with_values(file, event, type))
		put_record(file, event->time_ns, type, event->depth,
			   st_modules_address(file->records->modules, event->function));
}

/* The format has no word for a guess, so an event inside the call says it. */
static void put_call(TaskFile *file, const StEvent *event)
{
	bool is_entry = event->kind == ST_EVENT_ENTER;
	if (event->depth >= ST_UFTRACE_DEPTHS) {
		file->records->too_deep += is_entry;
		return;
	}
	if (!is_entry && event->end != ST_SEEN && event->end != ST_TAIL_CALL &&
	    event->end != ST_SAMPLED)
		put_event(file, event->time_ns, event->depth + 1, ST_UFTRACE_EXIT_PROVIDER,
			  st_how_names[event->end]);
	put_entry_or_exit(file, event, is_entry ? ST_UFTRACE_ENTRY : ST_UFTRACE_EXIT);
	if (is_entry && event->begin != ST_SEEN && event->begin != ST_TAIL_CALL &&
	    (event->begin != ST_SAMPLED || !event->depth))
		put_event(file, event->time_ns, event->depth + 1, ST_UFTRACE_ENTRY_PROVIDER,
			  st_how_names[event->begin]);
}

/* A LOST record would break uftrace's JSON, and an event outside any call is not shown. */
static void put_gap(TaskFile *file, int64_t time_ns)
{
	uint64_t address = st_modules_gap_address(file->records->modules);
	put_record(file, time_ns, ST_UFTRACE_ENTRY, 0, address);
	put_event(file, time_ns, 1, "", ST_UFTRACE_GAP_EVENT);
	put_record(file, time_ns, ST_UFTRACE_EXIT, 0, address);
}

static bool is_text_of(const StEvent *event, const char *name)
{
	return event->kind == ST_EVENT_MARK && event->n_args == 1 && st_arg_has_text(event->args) &&
	       g_str_equal(event->name, name);
}

static void put_mark(TaskFile *file, const StEvent *mark)
{
	unsigned id = st_payload_encode_mark(&file->records->payload, mark);
	if (id)
		put_with_payload(file, mark, ST_UFTRACE_EVENT, id);
	else if (!is_text_of(mark, ST_UFTRACE_MESSAGE_NAME) &&
		 !is_text_of(mark, ST_UFTRACE_TASK_NAME_NAME))
		put_event(file, mark->time_ns, mark->depth, "mark", mark->name);
	file->has_exited = id == ST_UFTRACE_TASK_EXIT;
}

/* Returns whether `event` is held back. */
static bool follow_exit(TaskFile *file, const StEvent *event)
{
	if (event->kind == ST_EVENT_LEAVE &&
	    (event->end == ST_UNWOUND || event->end == ST_INFERRED) && !event->n_args) {
		g_array_append_val(file->unended, *event);
		return true;
	}
	for (size_t i = 0; i < file->unended->len; i++)
		put_call(file, &g_array_index(file->unended, StEvent, i));
	g_array_set_size(file->unended, 0);
	return file->has_exited = false;
}

static void put_task_event(StConsumer *consumer, const StEvent *event)
{
	TaskFile *file = (TaskFile *)consumer;
	if (G_UNLIKELY(file->has_exited) &&
	    (event->kind == ST_EVENT_STATE || follow_exit(file, event)))
		return;
	switch (event->kind) {
	case ST_EVENT_ENTER:
	case ST_EVENT_LEAVE:
		put_call(file, event);
		break;
	case ST_EVENT_MARK:
		put_mark(file, event);
		break;
	case ST_EVENT_GAP:
		put_gap(file, event->start_ns);
		break;
	case ST_EVENT_STATE:
		put_wait(file, event);
		break;
	case ST_EVENT_ENCLOSE:
	case ST_EVENT_SAMPLE:
		g_assert_not_reached();
	}
}

static void put_rename(StRecords *records, const StEvent *mark, GError **error)
{
	if (!records->renames &&
	    !(records->renames = st_folder_add(records->folder, "perf-cpu0.dat", error)))
		return;
	const StTrack *track = mark->track;
	uint32_t pid = GUINT32_TO_LE(track->process->pid < 0 ? track->id : track->process->id);
	uint32_t tid = GUINT32_TO_LE(track->id);
	struct {
		struct perf_event_header header;
		uint32_t ids[2];
		char name[16];
		uint32_t sample_ids[2];
		uint64_t time_ns;
	} record = {{GUINT32_TO_LE(PERF_RECORD_COMM), 0, GUINT16_TO_LE(sizeof(record))},
		    {pid, tid},
		    "",
		    {pid, tid},
		    GUINT64_TO_LE(mark->time_ns - records->earliest_ns)};
	/* uftrace does not escape the name in its JSON. */
	g_strlcpy(record.name, mark->args[0].text, sizeof(record.name));
	for (char *at = record.name; *at; at++)
		*at = (char)(g_ascii_isprint(*at) && !strchr("\"\\", *at) ? *at : '_');
	st_output_write(records->renames, &record, sizeof(record));
	records->has_perf_file = true;
}

void st_records_put_message(StRecords *records, const StEvent *event, GError **error)
{
	if (is_text_of(event, ST_UFTRACE_TASK_NAME_NAME)) {
		put_rename(records, event, error);
		return;
	}
	if (event->kind == ST_EVENT_MARK &&
	    (!event->n_args || st_payload_encode_mark(&records->payload, event)))
		return;
	if (!records->messages &&
	    !(records->messages = st_folder_add(records->folder, "extern.dat", error)))
		return;

	bool is_gap = event->kind == ST_EVENT_GAP;
	g_autoptr(GString) text = g_string_new(NULL);
	g_string_printf(text, "[%d] %s%s", event->track->id, is_gap ? "gap: " : "", event->name);
	if (is_gap && event->count)
		g_string_append_printf(text, ", %" PRIu64 " lost", event->count);
	char buffer[ST_ARG_TEXT_BYTES];
	for (size_t i = 0; i < event->n_args; i++)
		g_string_append_printf(text, " %s=%s", event->args[i].name,
				       st_arg_text(&event->args[i], buffer));
	if (is_text_of(event, ST_UFTRACE_MESSAGE_NAME))
		g_string_assign(text, event->args[0].text);

	g_autoptr(GString) line = g_string_new(NULL);
	st_text_append_printable(line, text->str);
	g_autofree char *start =
		g_utf8_substring(line->str, 0, MIN(g_utf8_strlen(line->str, -1), 200));
	char *at = st_output_reserve(records->messages, ST_PUT_MAX_BYTES);
	int64_t time_ns = (is_gap ? event->start_ns : event->time_ns) - records->earliest_ns;
	st_output_advance(records->messages, st_put_fixed(at, MAX(time_ns, 0), 9));
	st_output_printf(records->messages, " %s\n", start);
}

bool st_records_write_task(StRecords *records, StStore *store, const StTrack *track, GError **error)
{
	g_autofree char *name = g_strdup_printf("%d.dat", track->id);
	g_autoptr(StOutput) out = st_folder_add(records->folder, name, error);
	g_autoptr(GArray) unended = g_array_new(FALSE, FALSE, sizeof(StEvent));
	TaskFile file = {{put_task_event}, records, out, .unended = unended};
	return out && st_store_replay(store, track, &file.consumer, error) &&
	       st_output_commit(out, error);
}

bool st_records_finish(StRecords *records, StNotes *notes, GError **error)
{
	if (records->too_deep)
		st_notes_add(notes,
			     "%" PRIu64 " calls deeper than uftrace's 1024 levels are left out; "
			     "the other sinks keep them",
			     records->too_deep);
	if (records->payload.shortened)
		st_notes_add(notes,
			     "%" PRIu64 " calls have more values than uftrace can show, and lose "
			     "some; the other sinks keep them",
			     records->payload.shortened);
	return st_folder_add_text(records->folder, "events.txt", records->event_list, error) &&
	       (!records->renames || st_output_commit(records->renames, error)) &&
	       (!records->messages || st_output_commit(records->messages, error));
}
