#include "read/lttng/meaning/meaning.h"

#include <inttypes.h>

#include "base/text.h"
#include "read/lttng/meaning/parts.h"

#define NAMED_THREADS 256
/* With its terminator, as Linux has it. */
#define NAME_BYTES 16

/* The name that a thread's records have given it. */
typedef struct {
	int64_t pid, tid;
	char name[NAME_BYTES];
} NamedThread;

struct StLttngMeaning {
	const char *const *marks;
	StNotes *notes;
	GPtrArray *traces;
	StLttngBinaries *binaries;
	StLttngLocks *locks;
	NamedThread named[NAMED_THREADS];
};

/* Buffers that hold the busiest CPU's whole trace lose nothing, however slow the disk. */
static char *advise_buffers(uint64_t n_events)
{
	enum { EVENT_BYTES = 64, SUBBUFFER_BYTES = 4 << 20 };
	uint64_t count = 8;
	while (count < 1024 && count * (SUBBUFFER_BYTES / EVENT_BYTES) < n_events)
		count *= 2;
	return g_strdup_printf("use `bt2-stacktrace record`, or larger buffers: lttng "
			       "enable-channel --userspace --subbuf-size=4M --num-subbuf=%" PRIu64
			       " NAME",
			       count);
}

static const StAdvice advice = {
	.no_calls =
		"build with -finstrument-functions, enable the events lttng_ust_cyg_profile*, "
		"and run with LD_PRELOAD=liblttng-ust-cyg-profile-fast.so; or use `bt2-stacktrace "
		"record`",
	.no_binaries =
		"record the events lttng_ust_statedump:* and lttng_ust_lib:* (before a "
		"snapshot, run `lttng regenerate statedump`; trim with `begin`, not --begin)",
	.mixed_threads = "threads may be mixed (record the vtid context), a child may have its "
			 "parent's ids (preload liblttng-ust-fork.so), or records are missing",
	.exact_jumps = "record with libbt2-stacktrace-hooks.so for exact stacks, as `record "
		       "--hooks exact` does",
	.larger_buffers = advise_buffers,
};

static void trace_free(StLttngTrace *trace)
{
	g_clear_pointer(&trace->kernel, st_lttng_kernel_free);
	g_free((char *)trace->feed.recording);
	g_free(trace);
}

StLttngMeaning *st_lttng_meaning_new(const char *const *marks, StNotes *notes)
{
	StLttngMeaning *meaning = g_new0(StLttngMeaning, 1);
	meaning->marks = marks;
	meaning->notes = notes;
	meaning->traces = g_ptr_array_new_with_free_func((GDestroyNotify)trace_free);
	meaning->binaries = st_lttng_binaries_new();
	meaning->locks = st_lttng_locks_new();
	return meaning;
}

void st_lttng_meaning_free(StLttngMeaning *meaning)
{
	g_ptr_array_unref(meaning->traces);
	st_lttng_binaries_free(meaning->binaries);
	st_lttng_locks_free(meaning->locks);
	g_free(meaning);
}

static int64_t entry_number(const StLttngTraceFacts *facts, const char *name, int64_t fallback)
{
	g_autofree char *text = facts->entry(facts->trace, name);
	return *text ? g_ascii_strtoll(text, NULL, 10) : fallback;
}

StLttngTrace *st_lttng_add_trace(StLttngMeaning *meaning, const StLttngTraceFacts *facts)
{
	g_autofree char *domain = facts->entry(facts->trace, "domain");
	g_autofree char *host = facts->entry(facts->trace, "hostname");
	g_autofree char *session = facts->entry(facts->trace, "trace_name");
	g_autofree char *created = facts->entry(facts->trace, "trace_creation_datetime");
	bool is_kernel = g_str_equal(domain, "kernel");
	/* A live trace declares an event only once a program has registered it. */
	bool has_calls = facts->is_live || facts->has_event(facts->trace, "*_cyg_profile*:*") ||
			 facts->has_event(facts->trace, "*stacktrace:*");
	bool is_ring_buffer = *created && !facts->is_live;
	int64_t minor = entry_number(facts, "tracer_minor", 0);
	/* From 2.15, LTTng opens no packet before there is an event for it. */
	bool is_always_open = entry_number(facts, "tracer_major", 0) == 2 && minor < 15;
	/* A kernel has no stream for a CPU that is offline, and older tracers left idle ones empty.
	 */
	bool has_every_cpu = is_ring_buffer && is_always_open && minor >= 13 && !is_kernel;

	StLttngTrace *trace = g_new(StLttngTrace, 1);
	*trace = (StLttngTrace){meaning, *facts, .pid = entry_number(facts, "vpid", ST_ID_NONE)};
	trace->feed = (StFeedInfo){
		.recording = *created ? g_strjoin("/", host, session, created, NULL)
				      : g_strdup_printf("trace %u", facts->ordinal),
		.is_companion = is_kernel || !has_calls,
		.owner = trace,
		.has_rival_channels = facts->n_channels > 1,
		.is_ring_buffer = is_ring_buffer,
		.is_always_open = is_always_open,
		.has_every_cpu = has_every_cpu,
		.n_streams = entry_number(facts, ST_ENV_STREAMS,
					  has_every_cpu ? (int64_t)facts->n_stream_files : 0),
		.advice = &advice,
	};
	if (is_kernel)
		trace->kernel = st_lttng_kernel_new(facts, meaning->notes);
	g_ptr_array_add(meaning->traces, trace);
	return trace;
}

void st_lttng_class_init(StLttngClass *class, StLttngTrace *trace, const char *name,
			 uint64_t channel)
{
	*class = (StLttngClass){trace, .name = name, .channel = channel};
	class->event = (StLttngEvent){
		.pid = trace->pid, .tid = ST_ID_ANY, .cpu = ST_ID_NONE, .to_pid = ST_ID_NONE};
	st_lttng_classify(class);
	/* Another tracer follows the binaries of the program, and knows best when it execs. */
	if (trace->feed.is_companion && st_lttng_is_about_binaries(class))
		class->role = ST_LTTNG_IGNORED;

	bool is_mark = class->role == ST_LTTNG_MARK || class->role == ST_LTTNG_LOCK_REQUEST ||
		       class->role == ST_LTTNG_LOCK_TAKEN || class->role == ST_LTTNG_LOCK_RELEASED;
	class->wants_args = class->role == ST_LTTNG_SYSCALL_ENTRY ||
			    class->role == ST_LTTNG_SYSCALL_EXIT ||
			    (is_mark && st_text_matches(trace->meaning->marks, name));
}

bool st_lttng_is_about_binaries(const StLttngClass *class)
{
	return class->role == ST_LTTNG_DUMP_START || class->role == ST_LTTNG_DUMP_END ||
	       class->role == ST_LTTNG_BINARY || class->role == ST_LTTNG_BUILD_ID ||
	       class->role == ST_LTTNG_UNLOAD;
}

G_GNUC_NO_INLINE static void meet_thread(const StLttngClass *class, NamedThread *named,
					 StCollector *collector)
{
	const StLttngEvent *event = &class->event;
	bool is_known = named->tid == event->tid && named->pid == event->pid;
	/* Without ids, the names are those of all threads in turn. */
	if (is_known && event->tid == ST_ID_ANY)
		return;
	*named = (NamedThread){event->pid, event->tid};
	if (event->tid == ST_ID_ANY && st_lttng_is_function_event(class))
		st_notes_add(class->trace->meaning->notes,
			     "the trace has no vtid context, so its stacks are right only if one "
			     "thread ran: for threads, record with `lttng add-context --userspace "
			     "--type=vtid`");
	if (!event->procname)
		return;
	g_strlcpy(named->name, event->procname, sizeof(named->name));
	st_record_put(collector, &(StRecord){ST_LTTNG_RECORD(ST_RECORD_THREAD_NAME, event),
					     .name = event->procname});
}

static inline bool is_named(const NamedThread *named, const char *name)
{
	return !name || !strncmp(named->name, name, NAME_BYTES - 1);
}

/* A thread may rename itself at any time. */
static inline void follow_name(const StLttngClass *class, StCollector *collector)
{
	const StLttngEvent *event = &class->event;
	NamedThread *named = &class->trace->meaning->named[(uint64_t)event->tid % NAMED_THREADS];
	if (G_UNLIKELY(named->tid != event->tid || named->pid != event->pid ||
		       !is_named(named, event->procname)))
		meet_thread(class, named, collector);
}

G_GNUC_NO_INLINE static void put_whole_call(const StLttngEvent *event, StRecordKind kind,
					    StCollector *collector)
{
	st_record_put(collector,
		      &(StRecord){ST_LTTNG_RECORD(kind, event), .stack_id = event->stack_id,
				  .location.address = event->address, .call_site = event->call_site,
				  .frame_address = event->frame_address,
				  .hook_site = event->hook_site});
}

static inline void put_call(const StLttngClass *class, StRecordKind kind, StBatch *batch)
{
	const StLttngEvent *event = &class->event;
	follow_name(class, &batch->collector);
	bool is_compact = !(event->pid_namespace | event->stack_id) &&
			  event->pid == (int32_t)event->pid && event->tid == (int32_t)event->tid;
	if (G_UNLIKELY(!is_compact || kind == ST_RECORD_JUMP)) {
		put_whole_call(event, kind, &batch->collector);
		return;
	}
	*st_batch_add(batch) = (StCompactRecord){
		event->time_ns,
		kind,
		.feed = batch->feed,
		.pid = (int32_t)event->pid,
		.tid = (int32_t)event->tid,
		.cpu = (int32_t)event->cpu,
		.address = event->address,
		.call_site = event->call_site,
		.frame_address = event->frame_address,
		.hook_site = event->hook_site,
	};
}

void st_lttng_put_mark(const StLttngClass *class, int64_t tid, StCollector *collector)
{
	const StLttngEvent *event = &class->event;
	StRecord mark = {ST_LTTNG_RECORD(ST_RECORD_MARK, event), .name = class->name,
			 .args = event->args, .n_args = event->n_args,
			 .location.address = event->address};
	mark.tid = tid;
	st_record_put(collector, &mark);
}

G_GNUC_NO_INLINE static void interpret_other(const StLttngClass *class, StBatch *batch)
{
	StLttngMeaning *meaning = class->trace->meaning;
	const StLttngEvent *event = &class->event;
	StCollector *collector = &batch->collector;
	if (class->role == ST_LTTNG_IGNORED)
		return;
	if (class->trace->kernel) {
		st_lttng_kernel_put(class->trace->kernel, class, collector);
	} else if (st_lttng_is_about_binaries(class)) {
		st_lttng_binaries_put(meaning->binaries, class, collector);
	} else if (class->role == ST_LTTNG_PROCESS_NAME) {
		st_record_put(collector, &(StRecord){ST_LTTNG_RECORD(ST_RECORD_PROCESS_NAME, event),
						     .name = event->text});
	} else if (class->role == ST_LTTNG_MARK) {
		follow_name(class, collector);
		st_lttng_put_mark(class, event->tid, collector);
	} else if (class->role == ST_LTTNG_JUMP) {
		put_call(class, ST_RECORD_JUMP, batch);
	} else if (class->role == ST_LTTNG_THREAD_EXIT) {
		/* Without ids, it would end the calls of all threads. */
		if (event->tid != ST_ID_ANY)
			st_record_put(collector,
				      &(StRecord){ST_LTTNG_RECORD(ST_RECORD_THREAD_EXIT, event)});
	} else {
		follow_name(class, collector);
		st_lttng_locks_put(meaning->locks, class, collector);
	}
}

void st_lttng_interpret(const StLttngClass *class, StBatch *batch)
{
	/* One test for both, which a processor can predict. */
	if (G_LIKELY((unsigned)(class->role - ST_LTTNG_ENTRY) <= ST_LTTNG_EXIT - ST_LTTNG_ENTRY))
		put_call(class, class->role == ST_LTTNG_ENTRY ? ST_RECORD_ENTRY : ST_RECORD_EXIT,
			 batch);
	else
		interpret_other(class, batch);
}

void st_lttng_interpret_buffer(StLttngTrace *trace, const StRecord *record, StBatch *batch)
{
	st_record_put(&batch->collector, record);
	if (trace->kernel)
		st_lttng_kernel_put_buffer(trace->kernel, record, &batch->collector);
}
