/*
 * What the events of LTTng mean, and those of any other CTF trace that is not ours. This folder is
 * the one place that knows their names and fields.
 *
 * Two decoders use it: our own reader of LTTng's files, and the plugin's for Babeltrace messages.
 * A decoder makes an StLttngTrace for each trace and an StLttngClass for each class of event. For
 * each event, it copies the fields that the class's tables name into `class->event`, and calls
 * st_lttng_interpret(), which adds any number of records to a batch.
 */
#pragma once

#include "model/batch.h"
#include "model/feed.h"
#include "model/schema.h"

/* The fields that matter. Each keeps its first value if the event's class lacks it. */
typedef struct {
	int64_t time_ns;
	int64_t pid, tid, cpu;
	uint64_t pid_namespace;
	const char *procname;

	uint64_t address; /* Of a function, a binary or a lock; else of the code that emitted it. */
	uint64_t call_site, frame_address, hook_site, stack_id;
	uint64_t number; /* A size, a status, a thread's state, or an interrupt's vector. */
	uint64_t flags;
	uint64_t lock;
	const char *text; /* A path, a name, or a build id. */
	/* The threads that a kernel's event is about. */
	int64_t from_tid, to_tid, to_pid, to_cpu;
	const char *from_name, *to_name;

	const StArg *args; /* The whole payload, if the class `wants_args`. */
	size_t n_args;
} StLttngEvent;

typedef enum {
	ST_LTTNG_IGNORED,
	ST_LTTNG_MARK,
	/* Of a program. */
	ST_LTTNG_ENTRY,
	ST_LTTNG_EXIT,
	ST_LTTNG_JUMP,
	ST_LTTNG_THREAD_EXIT,
	ST_LTTNG_DUMP_START,
	ST_LTTNG_DUMP_END,
	ST_LTTNG_PROCESS_NAME,
	ST_LTTNG_BINARY,
	ST_LTTNG_BUILD_ID,
	ST_LTTNG_UNLOAD,
	ST_LTTNG_LOCK_REQUEST,
	ST_LTTNG_LOCK_TAKEN,
	ST_LTTNG_LOCK_RELEASED,
	/* Of a kernel. */
	ST_LTTNG_SYSCALL_ENTRY,
	ST_LTTNG_SYSCALL_EXIT,
	ST_LTTNG_INTERRUPT_ENTRY,
	ST_LTTNG_INTERRUPT_EXIT,
	ST_LTTNG_SWITCH,
	ST_LTTNG_WAKING,
	ST_LTTNG_WAKEUP,
	ST_LTTNG_TASK,
} StLttngRole;

/* What a decoder can tell of a trace. */
typedef struct {
	/* An entry of its environment as text, or "". Free it. */
	char *(*entry)(const void *trace, const char *name);
	/* Whether it declares an event whose name matches a glob. */
	bool (*has_event)(const void *trace, const char *glob);
	const void *trace;
	unsigned ordinal; /* Tells apart traces that say nothing of where they come from. */
	size_t n_channels;
	bool is_live; /* Its first packets are merely the first that the viewer was sent. */
	size_t n_stream_files; /* Empty ones too; 0 if the decoder does not see the files. */
} StLttngTraceFacts;

/* What is remembered across the traces of one input. */
typedef struct StLttngMeaning StLttngMeaning;

typedef struct {
	StLttngMeaning *meaning;
	StLttngTraceFacts facts;
	StFeedInfo feed;	      /* Of each of its streams, which must add its `channel`. */
	int64_t pid;		      /* Of a trace with one process; or ST_ID_NONE. */
	struct StLttngKernel *kernel; /* NULL for a program's trace. */
} StLttngTrace;

typedef struct {
	StLttngTrace *trace;
	StLttngRole role;
	const char *name;
	uint64_t channel;
	/*
	 * The decoder's work. Of two fields with one offset, the first that the event has counts,
	 * and the payload outranks the context.
	 */
	const StField *payload_fields, *context_fields;
	bool wants_args;
	StLttngEvent event;
} StLttngClass;

/* `marks` are the globs of the other events whose fields are wanted. Both outlive the result. */
StLttngMeaning *st_lttng_meaning_new(const char *const *marks, StNotes *notes);
void st_lttng_meaning_free(StLttngMeaning *meaning);

/* `meaning` owns the result. */
StLttngTrace *st_lttng_add_trace(StLttngMeaning *meaning, const StLttngTraceFacts *facts);
/* `name` outlives the class. */
void st_lttng_class_init(StLttngClass *class, StLttngTrace *trace, const char *name,
			 uint64_t channel);

static inline bool st_lttng_is_function_event(const StLttngClass *class)
{
	return class->role == ST_LTTNG_ENTRY || class->role == ST_LTTNG_EXIT ||
	       class->role == ST_LTTNG_JUMP;
}

/* Whether its events tell of binaries, and so are needed to name functions. */
bool st_lttng_is_about_binaries(const StLttngClass *class);

void st_lttng_interpret(const StLttngClass *class, StBatch *batch);
/* Takes an ST_RECORD_BUFFER of one of the trace's streams, which has that stream's CPU. */
void st_lttng_interpret_buffer(StLttngTrace *trace, const StRecord *record, StBatch *batch);
