/*
 * Records: what a tracer observed. Readers make them, and they are the engine's only input.
 * docs/events.md gives their public form, the stacktrace:* events.
 */
#pragma once

#include "model/arg.h"
#include "symbols/function.h"
#include "symbols/space.h"

/* An unknown process, thread or CPU. */
#define ST_ID_NONE (-1)
/* As a tid: a thread that the trace does not identify, though a CPU is no substitute for it. */
#define ST_ID_ANY (-2)

/* Times stay within ± this, so that no difference overflows. The engine clamps them. */
#define ST_TIME_LIMIT_NS (INT64_MAX / 2 - ST_MAX_DEPTH)

static inline int64_t st_time_clamp(int64_t time_ns)
{
	return CLAMP(time_ns, -ST_TIME_LIMIT_NS, ST_TIME_LIMIT_NS);
}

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

/* What kind of thing a call is. A wait is time off the CPU that a tracer shows as a call. */
typedef enum { ST_CALL_FUNCTION, ST_CALL_SYSTEM, ST_CALL_INTERRUPT, ST_CALL_WAIT } StCallKind;
#define ST_CALL_KINDS (ST_CALL_WAIT + 1)

/* What a thread is doing. One that was woken stays blocked until it has a CPU. */
typedef enum { ST_STATE_UNKNOWN, ST_STATE_RUNNING, ST_STATE_BLOCKED, ST_STATE_PREEMPTED } StState;
#define ST_STATES (ST_STATE_PREEMPTED + 1)

static inline bool st_state_is_off_cpu(StState state)
{
	return state == ST_STATE_BLOCKED || state == ST_STATE_PREEMPTED;
}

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
	ST_BRANCH_UNWIND, /* The call that would return to `to`, or the innermost, never will. */
	ST_BRANCH_OPEN,	  /* A call that is open already. Ignored after any other branch. */
	ST_BRANCH_KINDS
} StBranchKind;

/* What a tracer's ring buffer says of itself. A loss lies between `time_ns` and `until_ns`. */
typedef enum {
	ST_BUFFER_PACKET_BEGIN, /* `cpu` is the packet's. */
	ST_BUFFER_PACKET_END,
	ST_BUFFER_LOST_EVENTS,	      /* `count` of them, modulo 2^64; 0 is unknown. */
	ST_BUFFER_PACKET_LOST_EVENTS, /* The same, as the packet that begins next counts them. */
	ST_BUFFER_LOST_PACKETS,
	ST_BUFFER_END,
} StBufferNews;

/*
 * A sample of this name is no sample of the profile. It gives the stack in which its thread waits
 * from now on: until the next such sample, which may have no frames, or until it has its lock.
 */
#define ST_WAIT_SAMPLE "stacktrace:wait"

/* Each kind lists the fields of StRecord that it uses, besides time and track. */
typedef enum {
	/* location, how, call_kind, args; call_site, frame_address, hook_site; encloses and
	   duration_ns. */
	ST_RECORD_ENTRY,
	/* location, how, args; call_site, frame_address. With no location, it ends the innermost
	   call. */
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
	/* The maps that follow list all of the process's binaries, as after a pause in tracing. */
	ST_RECORD_STATE_DUMP,
	/*
	 * The thread goes on in stack_id; if known, at hook_site with frame_address as its SP. With
	 * a `count` instead, that many calls on top were inlined in the one that goes on.
	 */
	ST_RECORD_JUMP,
	/*
	 * frames (their addresses): the calls that are open now. A `count` of 1 says that the
	 * reader has skipped to here, so a difference is no loss.
	 */
	ST_RECORD_OPEN_CALLS,
	/*
	 * state: the thread's, from now on. ST_STATE_UNKNOWN with no tid holds for all threads:
	 * context switches were lost.
	 */
	ST_RECORD_STATE,
	/* name (the cause: "mutex"), object: the thread asks for a lock. With no object, it has
	   got the lock without waiting. */
	ST_RECORD_WAIT,
	/*
	 * waker_pid, waker_tid (ST_ID_NONE if unknown, or no thread), name (the cause, if any).
	 * A scheduler puts it when it wakes the record's thread, before that runs again. With an
	 * `object`, it ends that ST_RECORD_WAIT instead, once the thread has the lock: the waker
	 * let go of it `duration_ns` earlier (0 is unknown).
	 */
	ST_RECORD_WAKE,
	/* name: one sentence on something that the recording lacks. It needs no track. */
	ST_RECORD_INCOMPLETE,
	/* name: which calls the recorder was asked to leave out. It needs no track. */
	ST_RECORD_FILTERED,
	/* news, count, until_ns. It is of its feed, and needs no track. */
	ST_RECORD_BUFFER,
	/* name: the fingerprint of a trace that the filter has already made marks and gaps of. */
	ST_RECORD_INPUT,
} StRecordKind;
#define ST_RECORD_KINDS (ST_RECORD_INPUT + 1)

/*
 * The track is the thread (pid, tid), where the pid may be unknown; else the process; else the
 * CPU. Thread 0 is one track on each CPU. Time must not go back on a track, and should rise across
 * tracks. A kind's fields are zero when they are unknown. Pointers need last only for the call that
 * is given the record.
 */
typedef struct {
	StRecordKind kind;
	int64_t time_ns;
	int64_t pid, tid, cpu;
	uint64_t pid_namespace;
	uint64_t stack_id; /* A coroutine of the process; 0 is the thread's own stack. */
	/* Nonzero when the engine's own events come back: the ids that they had then. */
	uint64_t track_id;

	/* What several kinds have. */
	StLocation location;
	const char *name;
	const StArg *args;
	size_t n_args;
	uint64_t count;
	uint64_t duration_ns;

	/* Only the part of the record's own kind may be read. */
	union {
		struct { /* An entry, an exit or a jump. */
			StHow how;
			StCallKind call_kind;
			uint64_t call_site;	/* The return address of the machine frame. */
			uint64_t frame_address; /* That frame's CFA: the caller's stack pointer. */
			uint64_t hook_site;	/* The instruction that reported the entry. */
			uint64_t
				encloses; /* Nonzero: a late caller that began `duration_ns` ago. */
		};
		struct {
			StBranchKind branch;
			StCallKind opened_kind; /* Of ST_BRANCH_OPEN. */
			uint64_t length; /* Of the instruction: in place of `return_address`. */
			StLocation target;
			uint64_t return_address; /* The instruction after the branch; 0 is unknown.
						  */
		};
		struct { /* A sample, or open calls. */
			/* Innermost first. A caller's address is its return address minus 1. */
			const StLocation *frames;
			size_t n_frames;
			uint64_t period_ns;  /* The time that it stands for; 0 is unknown. */
			const char *problem; /* Why outer frames are missing. */
		};
		StMap map;
		struct {
			int64_t parent_pid, parent_tid;
		};
		struct { /* A state, a wait or a wake. */
			StState state;
			uint64_t object; /* A lock's address. */
			int64_t waker_pid, waker_tid;
		};
		struct {
			StBufferNews news;
			int64_t until_ns;
		};
	};
} StRecord;

/* Starts a record: `StRecord record = {ST_RECORD(ST_RECORD_EXEC, now, pid, tid, cpu)};` */
#define ST_RECORD(kind_, time_ns_, pid_, tid_, cpu_) \
	.kind = (kind_), .time_ns = (time_ns_), .pid = (pid_), .tid = (tid_), .cpu = (cpu_)

/* Of a branch, which may give it in either of two ways; 0 is unknown. */
static inline uint64_t st_record_return_address(const StRecord *branch)
{
	return branch->length ? branch->location.address + branch->length : branch->return_address;
}

/* Public names, by value. */
extern const char *const st_how_names[ST_HOWS];
extern const char *const st_call_kind_names[ST_CALL_KINDS];
extern const char *const st_state_names[ST_STATES];
extern const char *const st_branch_names[ST_BRANCH_KINDS];
extern const char *const st_time_unit_names[ST_TIME_UNITS];

/* Takes records, one by one: a batch, or a reader's own step on the way to one. */
typedef struct StCollector StCollector;
struct StCollector {
	void (*put)(StCollector *collector, const StRecord *record);
};

static inline void st_record_put(StCollector *collector, const StRecord *record)
{
	collector->put(collector, record);
}

/* Says what the recording lacks, in a sentence without its capital and full stop. */
void st_record_incomplete(StCollector *collector, int64_t time_ns, const char *format, ...)
	G_GNUC_PRINTF(3, 4);
