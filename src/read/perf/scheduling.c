#include "read/perf/scheduling.h"

#include "base/slots.h"
#include "read/scan.h"
#include "read/sched.h"

#define MISC_SWITCH_OUT_PREEMPT (1 << 14)

/* A field of a tracepoint's raw data. A size of 0 is a missing field. */
typedef struct {
	int64_t offset, size;
} Field;

typedef struct {
	const StPerfEvent *event;
	StSchedKind kind;
	Field flags, from_tid, state, to_tid;
} Tracepoint;

struct StPerfScheduling {
	StPerfWorld *world;
	StSched *sched;
	bool has_begun, has_switches, tells_preemption;
	GArray *tracepoints;
	StSlots previewed_ns; /* By CPU: the time of its last record. */
};

StPerfScheduling *st_perf_scheduling_new(StPerfWorld *world)
{
	StPerfScheduling *scheduling = g_new(StPerfScheduling, 1);
	*scheduling =
		(StPerfScheduling){world, st_sched_new(),
				   .tracepoints = g_array_new(FALSE, FALSE, sizeof(Tracepoint))};
	st_slots_init(&scheduling->previewed_ns, sizeof(int64_t), NULL);
	return scheduling;
}

void st_perf_scheduling_free(StPerfScheduling *scheduling)
{
	st_sched_free(scheduling->sched);
	g_array_unref(scheduling->tracepoints);
	st_slots_clear(&scheduling->previewed_ns);
	g_free(scheduling);
}

static int64_t number_after(const char *text, const char *label)
{
	char *at = strstr(text, label);
	int64_t number = 0;
	if (at && st_scan_literal(&at, label))
		st_scan_number(&at, &number);
	return number;
}

/* "field:pid_t prev_pid;  offset:24;  size:4;". `declarator` is such as " prev_pid;". */
static Field find_field(const char *format, const char *declarator)
{
	const char *at = strstr(format, declarator);
	if (!at)
		return (Field){0};
	Field field = {number_after(at, "offset:"), number_after(at, "size:")};
	return field.size <= 8 ? field : (Field){0};
}

/* The tracing data holds tracefs's `format` file of each tracepoint, among much else. Free it. */
static char *find_format(StBytes data, const char *name)
{
	enum { MAX_FIELDS_BYTES = 4096 };
	g_autofree char *title = g_strdup_printf("name: %s\nID: ", name);
	const uint8_t *start = data.left ? memmem(data.at, data.left, title, strlen(title)) : NULL;
	if (!start)
		return NULL;
	char *format =
		g_strndup((const char *)start, MIN(data.at + data.left - start, MAX_FIELDS_BYTES));
	char *end = strstr(format, "print fmt:");
	if (end)
		*end = '\0';
	return format;
}

/* A tracepoint that is sampled now and then says nothing sure of the time between. */
static bool is_every_hit(const struct perf_event_attr *attr, int64_t id)
{
	return attr->type == PERF_TYPE_TRACEPOINT && attr->config == (uint64_t)id && !attr->freq &&
	       attr->sample_period <= 1 && attr->sample_type & PERF_SAMPLE_RAW;
}

static void add_tracepoints(StPerfScheduling *scheduling, StSchedKind kind)
{
	const StPerfHeader *header = scheduling->world->header;
	g_autofree char *format =
		find_format(st_bytes(header->tracing_data, header->tracing_data_bytes),
			    st_sched_kind_names[kind]);
	for (size_t i = 0; format && i < header->events->len; i++) {
		const StPerfEvent *event = header->events->pdata[i];
		if (!is_every_hit(&event->attr, number_after(format, "ID: ")))
			continue;
		Tracepoint tracepoint = {
			event,
			kind,
			.flags = find_field(format, " common_flags;"),
			.from_tid = find_field(format, " prev_pid;"),
			.state = find_field(format, " prev_state;"),
			.to_tid = find_field(format,
					     kind == ST_SCHED_SWITCH ? " next_pid;" : " pid;"),
		};
		g_array_append_val(scheduling->tracepoints, tracepoint);
		scheduling->has_switches |= kind == ST_SCHED_SWITCH;
	}
}

/* Switch records tell a pre-empted thread from a blocked one since Linux 4.17. */
static bool tells_preemption(char *release)
{
	int64_t major, minor;
	return !release || !st_scan_number(&release, &major) || !st_scan_literal(&release, ".") ||
	       !st_scan_number(&release, &minor) || major > 4 || (major == 4 && minor >= 17);
}

/* A pipe has given all of its header before the first record with a time. */
static void begin(StPerfScheduling *scheduling)
{
	const StPerfHeader *header = scheduling->world->header;
	for (StSchedKind kind = 0; kind < ST_SCHED_KINDS; kind++)
		add_tracepoints(scheduling, kind);
	for (size_t i = 0; i < header->events->len; i++)
		scheduling->has_switches |=
			((StPerfEvent *)header->events->pdata[i])->attr.context_switch;
	if (scheduling->has_switches)
		st_sched_expect_switches(scheduling->sched);
	scheduling->tells_preemption = tells_preemption(header->release);
	scheduling->has_begun = true;
}

/* The kernel reports a loss with the CPU's first record after it. */
void st_perf_scheduling_preview(StPerfScheduling *scheduling, const StPerfRecord *record,
				const StPerfOrigin *origin)
{
	if (origin->cpu < 0 || origin->cpu >= ST_SCHED_MAX_CPUS || !origin->time_ns)
		return;
	int64_t *last_ns = st_slots_get(&scheduling->previewed_ns, origin->cpu);
	if (record->type == PERF_RECORD_LOST)
		st_sched_lose(scheduling->sched, origin->cpu, *last_ns);
	*last_ns = origin->time_ns;
}

static bool read_field(StBytes raw, Field field, uint64_t *value)
{
	st_bytes_take(&raw, field.offset);
	*value = st_bytes_uint(&raw, field.size);
	return field.size && !raw.overrun;
}

static bool read_thread(const StPerfScheduling *scheduling, StBytes raw, Field field,
			StSchedThread *thread)
{
	uint64_t tid;
	if (!read_field(raw, field, &tid) || tid > INT32_MAX)
		return false;
	void *pid;
	bool is_known = g_hash_table_lookup_extended(scheduling->world->pids, GSIZE_TO_POINTER(tid),
						     NULL, &pid);
	if (is_known || (int64_t)tid != thread->tid)
		thread->pid = is_known ? (int64_t)GPOINTER_TO_SIZE(pid) : ST_ID_NONE;
	thread->tid = (int64_t)tid;
	return true;
}

/* Fills `event` from a sample of one of the tracepoints. Returns false for any other sample. */
static bool read_tracepoint(const StPerfScheduling *scheduling, const StPerfOrigin *origin,
			    StSchedEvent *event)
{
	const Tracepoint *tracepoint = (Tracepoint *)scheduling->tracepoints->data;
	size_t left = scheduling->tracepoints->len;
	for (; left && tracepoint->event != origin->event; left--)
		tracepoint++;
	if (!left)
		return false;

	StBytes bytes = origin->rest;
	if (origin->event->attr.sample_type & PERF_SAMPLE_CALLCHAIN) {
		uint64_t n_addresses = st_bytes_u64(&bytes);
		st_bytes_take(&bytes, 8 * MIN(n_addresses, UINT16_MAX));
	}
	StBytes raw = st_bytes_slice(&bytes, st_bytes_u32(&bytes));
	uint64_t value;
	event->kind = tracepoint->kind;
	if (read_field(raw, tracepoint->flags, &value))
		event->context = st_sched_context_of_flags(value);
	if (read_field(raw, tracepoint->state, &value))
		event->state = st_sched_state_of_number(value);
	return read_thread(scheduling, raw, tracepoint->to_tid, &event->to) &&
	       (event->kind != ST_SCHED_SWITCH ||
		read_thread(scheduling, raw, tracepoint->from_tid, &event->from));
}

static void read_switch_record(const StPerfScheduling *scheduling, const StPerfRecord *record,
			       StSchedEvent *event)
{
	if (!(record->misc & PERF_RECORD_MISC_SWITCH_OUT)) {
		event->to = event->from;
		event->from = ST_SCHED_NO_THREAD;
	} else if (record->misc & MISC_SWITCH_OUT_PREEMPT) {
		event->state = ST_STATE_PREEMPTED;
	} else {
		event->state = scheduling->tells_preemption ? ST_STATE_BLOCKED : ST_STATE_UNKNOWN;
	}
}

void st_perf_scheduling_put(StPerfScheduling *scheduling, const StPerfRecord *record,
			    const StPerfOrigin *origin)
{
	if (!origin->time_ns)
		return;
	if (G_UNLIKELY(!scheduling->has_begun))
		begin(scheduling);
	if (!scheduling->has_switches)
		return;

	StSched *sched = scheduling->sched;
	StCollector *collector = &scheduling->world->machine->collector;
	StSchedEvent event = {ST_SCHED_SWITCH,
			      origin->time_ns,
			      origin->cpu,
			      {origin->pid, origin->tid},
			      ST_SCHED_NO_THREAD};
	bool is_sample = record->type == PERF_RECORD_SAMPLE;
	if (record->type == PERF_RECORD_SWITCH || record->type == PERF_RECORD_SWITCH_CPU_WIDE) {
		read_switch_record(scheduling, record, &event);
		st_sched_put(sched, &event, collector);
	} else if (is_sample && read_tracepoint(scheduling, origin, &event)) {
		st_sched_put(sched, &event, collector);
	} else if (is_sample || record->type == PERF_RECORD_COMM) {
		st_sched_see(sched, event.time_ns, event.cpu, event.from, collector);
	} else if (record->type == PERF_RECORD_EXIT) {
		st_sched_forget(sched, origin->tid);
	} else if (record->type == PERF_RECORD_LOST && origin->cpu < 0) {
		st_sched_lose_since_last(sched, ST_ID_NONE);
	}
}

bool st_perf_scheduling_has_switches(const StPerfScheduling *scheduling)
{
	return scheduling->has_switches;
}
