/* Records: what a tracer observed. They are the engine's only input. */
#pragma once

#include <stddef.h>

#include "symbols/function.h"
#include "symbols/space.h"

/* An unknown process, thread or CPU. */
#define ST_ID_NONE (-1)
/* As a tid: a thread that the trace does not identify, though a CPU is no substitute for it. */
#define ST_ID_ANY (-2)

/* Times stay within ± this, so that no difference overflows. The engine clamps them. */
#define ST_TIME_LIMIT_NS (INT64_MAX / 2 - ST_MAX_DEPTH)

/* What a unit of time is. Fields named _ns hold these units when the trace has no clock. */
typedef enum { ST_TIME_NS, ST_TIME_INSTRUCTIONS, ST_TIME_RECORDS, ST_TIME_UNITS } StTimeUnit;

/* How the beginning or the end of a call is known. */
typedef enum {
	ST_SEEN,
	ST_INFERRED, /* Running before the trace or after a gap; or one of several candidates. */
	ST_UNWOUND,  /* Left by longjmp(), an exception or exec(). */
	ST_TAIL_CALL,
	ST_CUT, /* By a gap, the end of the trace, or `begin` and `end`. */
	ST_SAMPLED,
	ST_HOWS
} StHow;

typedef enum {
	ST_ARG_TEXT,
	ST_ARG_INTEGER, /* Decimal, signed or unsigned. */
	ST_ARG_REAL,	/* As JSON writes it. */
	ST_ARG_LITERAL, /* Shown without quotes, yet no number: "0x7f00", "[1, 2]", "O_RDONLY". */
	ST_ARG_TYPES
} StArgType;

/* A mark's field, a call's argument, or its return value (named "retval"). */
typedef struct {
	const char *name;
	const char *value;
	StArgType type;
} StArg;

typedef enum {
	ST_BRANCH_JUMP,
	ST_BRANCH_CALL,
	ST_BRANCH_RETURN,
	ST_BRANCH_SYSCALL,
	ST_BRANCH_SYSRET,
	ST_BRANCH_INTERRUPT, /* Also an exception or fault: `from` is where execution may resume. */
	ST_BRANCH_IRET,
	ST_BRANCH_PAUSE,  /* Tracing stops at `from` with nothing lost that was to be traced... */
	ST_BRANCH_RESUME, /* ...and goes on at `to`. */
	ST_BRANCH_KINDS
} StBranchKind;

/* Each kind lists the fields of StRecord that it uses, besides time and track. */
typedef enum {
	/* location, how, args; call_site, frame_address, hook_site, stack_id, encloses,
	   duration_ns. */
	ST_RECORD_ENTRY,
	/* The same. With an empty location, it ends the innermost call. */
	ST_RECORD_EXIT,
	/* branch, location (from), target, return_address. */
	ST_RECORD_BRANCH,
	/* frames, name (of the event), count (its weight; 0 is 1), period_ns, problem. */
	ST_RECORD_SAMPLE,
	/* name, args, location (where it was emitted). */
	ST_RECORD_MARK,
	/*
	 * name (the reason), count (of lost records; 0 is unknown), duration_ns. It cuts the open
	 * calls of its thread; with only a CPU, of the threads last seen there; with neither, of
	 * all.
	 */
	ST_RECORD_GAP,
	/* map. With no pid it holds for all processes: a kernel, or firmware. */
	ST_RECORD_MAP,
	/* map.address, map.size. */
	ST_RECORD_UNMAP,
	/* location, map.size: names a range of the process. It must come before the range's use. */
	ST_RECORD_SYMBOL,
	/* parent_pid, parent_tid: a new thread or process inherits mappings and names. */
	ST_RECORD_FORK,
	/* Ends the process's calls and empties its address space. */
	ST_RECORD_EXEC,
	/* name: of the thread, or of the CPU's track; of the process too when tid equals pid. */
	ST_RECORD_THREAD_NAME,
	ST_RECORD_PROCESS_NAME,
	/* Ends the thread's calls. */
	ST_RECORD_THREAD_EXIT,
	/* count: LTTng announces the process's binaries anew, through the thread that this
	   identifies. */
	ST_RECORD_STATE_DUMP,
	/* The thread goes on in stack_id; if known, at hook_site with frame_address as its SP. */
	ST_RECORD_JUMP,
	ST_RECORD_KINDS
} StRecordKind;

/*
 * The track is the thread (pid, tid), where the pid may be unknown; else the process; else the
 * CPU. Thread 0 is one track on each CPU. Time must not go back on a track, and should rise across
 * tracks. Unused fields are zero. Pointers need last only for the call that is given the record.
 */
typedef struct {
	StRecordKind kind;
	int64_t time_ns;
	int64_t pid, tid, cpu;
	uint64_t pid_namespace;
	uint64_t stack_id; /* A coroutine of the process; 0 is the thread's own stack. */
	/* Nonzero when the engine's own events come back: the ids that they had then. */
	uint64_t track_id;

	StLocation location;
	StHow how;
	uint64_t call_site;	/* The return address of the machine frame. */
	uint64_t frame_address; /* The machine frame's CFA: the caller's stack pointer. */
	uint64_t hook_site;	/* The instruction that reported the entry. */
	uint64_t encloses;	/* Nonzero: an ST_EVENT_ENCLOSE that began `duration_ns` ago. */
	const StArg *args;
	size_t n_args;

	StBranchKind branch;
	StLocation target;
	uint64_t return_address; /* The instruction after the branch; 0 is unknown. */

	/* Innermost first. A caller's address lies inside its call: the return address minus 1. */
	const StLocation *frames;
	size_t n_frames;
	uint64_t period_ns;  /* The time that the sample stands for; 0 is unknown. */
	const char *problem; /* Why the outer frames are missing: "stack copy too short". */

	const char *name;
	uint64_t count;
	uint64_t duration_ns;
	StMap map;
	int64_t parent_pid, parent_tid;
} StRecord;

/* Starts a record: `StRecord record = {ST_RECORD(ST_RECORD_EXEC, now, pid, tid, cpu)};` */
#define ST_RECORD(kind_, time_ns_, pid_, tid_, cpu_) \
	.kind = (kind_), .time_ns = (time_ns_), .pid = (pid_), .tid = (tid_), .cpu = (cpu_)

/* Public names, by value. */
extern const char *const st_how_names[ST_HOWS];
extern const char *const st_arg_type_names[ST_ARG_TYPES];
extern const char *const st_branch_names[ST_BRANCH_KINDS];
extern const char *const st_time_unit_names[ST_TIME_UNITS];

/* Takes records. */
typedef struct StRecorder StRecorder;
struct StRecorder {
	void (*put)(StRecorder *recorder, const StRecord *record);
};

static inline void st_record_put(StRecorder *recorder, const StRecord *record)
{
	recorder->put(recorder, record);
}
