/*
 * Events: the calls that the engine rebuilt. Every output is written from them.
 *
 * On each track they are balanced, and `time_ns` never goes back. Across tracks they come in time
 * order, except for what is learnt late, such as a call cut at its thread's last event. Strings
 * are valid UTF-8, and may hold any character.
 */
#pragma once

#include "model/record.h"
#include "model/run.h"

/* Processes and tracks last as long as the run. Their names can change; "" is unknown. */
typedef struct {
	uint32_t index; /* Dense from 0, for StSlots. Never let it decide the output's bytes. */
	int64_t pid;	/* As recorded, or ST_ID_NONE. */
	int32_t id;	/* Positive and unique in the run: the pid where that is both. */
	const char *name;
	int64_t last_ns; /* Of its last event; known once the engine has finished. */
} StProcess;

typedef struct {
	uint32_t index;
	const StProcess *process;
	int64_t tid;	   /* As recorded; negative when unknown. */
	int32_t cpu;	   /* Of a CPU's track; otherwise ST_ID_NONE. */
	int32_t id;	   /* Positive and unique in the run: the tid where that is both. */
	uint64_t stack_id; /* Of a coroutine; otherwise 0. */
	const char *name;
} StTrack;

/* Branch on these with a switch that has no default, so that a new kind cannot be overlooked. */
typedef enum {
	/* function, call_kind, begin, args; file and line (of the call, in the caller); perhaps
 frames; period_ns if it was sampled. */
	ST_EVENT_ENTER,
	/* function, call_kind, begin, end, start_ns, self_ns, args (the return value). */
	ST_EVENT_LEAVE,
	/*
	 * function, begin, start_ns. A caller learnt late: everything on this track since its last
	 * gap, or its start, ran inside `function`, one level deeper than was said. No call is open
	 * when this comes; `function` now is, at depth 0, until its LEAVE. Where there is room,
	 * `start_ns` is 1 ns before what it encloses, so that sorting by time nests them. It can be
	 * negative, and it can lie inside the gap.
	 */
	ST_EVENT_ENCLOSE,
	/* frames, name, count, period_ns, problem. */
	ST_EVENT_SAMPLE,
	/* name, args; file and line (in the innermost call); perhaps frames. */
	ST_EVENT_MARK,
	/* name (the reason), count (0 is unknown), from start_ns to time_ns. No call is open. */
	ST_EVENT_GAP,
	/*
	 * The thread is in `state` from now on, and was in `past_state` since start_ns. If it was
	 * blocked, `name` is the cause or NULL, `args` may name a lock, and `peer` is NULL or the
	 * thread that ended the wait at `wake_ns`, and `count` numbers such wakes.
	 * call_kind is that of the innermost call. A track's state starts and ends as unknown, and
	 * it has no other event while it is blocked or pre-empted. The event that starts such a
	 * time comes late, just before the one that ends it. Outside calls, it may have the
	 * `frames` and `problem` of the place where the thread waits.
	 */
	ST_EVENT_STATE,
} StEventKind;

/* `name`, `args`, `frames` and `problem` last only for the call that is given the event. */
typedef struct {
	StEventKind kind : 8;
	StHow begin : 8, end : 8;
	StCallKind call_kind : 8;
	int32_t cpu;	/* Or ST_ID_NONE. */
	uint32_t depth; /* The number of calls open around this call, or this mark. */
	uint32_t line;	/* 0 is unknown, and then `file` may be NULL. */
	const StTrack *track;
	const StFunction *function;
	int64_t time_ns;
	int64_t start_ns;
	union {
		int64_t self_ns; /* The call's time outside the calls that are reported inside it.
				  */
		int64_t wake_ns;
	};
	const char *file;

	/* From here on, all is zero in a plain entry or exit. */
	const StArg *args;
	uint32_t n_args;
	uint32_t n_frames;
	const StFrame *frames; /* Outermost first. */
	const char *name;
	const char *problem; /* Why outer frames are missing; NULL for a whole stack. */
	uint64_t count;	     /* A sample's weight, at least 1: how many samples it stands for. */
	int64_t period_ns;   /* The time that the sample stands for in all; 0 is unknown. */
	StState state, past_state;
	const StTrack *peer;
} StEvent;

/* Whether a LEAVE's duration was measured. A tail call's jump is as exact as a return. */
static inline bool st_event_is_timed(const StEvent *leave)
{
	return (leave->begin == ST_SEEN || leave->begin == ST_TAIL_CALL) &&
	       (leave->end == ST_SEEN || leave->end == ST_TAIL_CALL);
}

static inline bool st_event_is_call(const StEvent *event)
{
	return event->kind == ST_EVENT_ENTER || event->kind == ST_EVENT_LEAVE ||
	       event->kind == ST_EVENT_ENCLOSE;
}

/* Whether it ends a time off the CPU that no call of the kind ST_CALL_WAIT shows already. */
static inline bool st_event_ends_wait(const StEvent *event)
{
	return event->kind == ST_EVENT_STATE && st_state_is_off_cpu(event->past_state) &&
	       event->call_kind != ST_CALL_WAIT;
}

/*
 * A sample this soon before a thread leaves its CPU was taken because it does so, and shows where
 * it waits.
 */
#define ST_SWITCH_SAMPLE_NS 50000

/* A sample stands for its thread until that has run for this long, and so missed two more. */
static inline int64_t st_sample_lifetime_ns(int64_t period_ns)
{
	return period_ns / 2 * 5;
}

/* What such an event's past state was, for people: "blocked on a mutex held by db (12)". Free it.
 */
char *st_event_describe_wait(const StEvent *event);

/* What a timeline shows of an ST_EVENT_STATE's past state: `cause`, `object` and `waker`. */
#define ST_STATE_ARGS 3
uint32_t st_event_list_state_args(const StEvent *event, StArg args[static ST_STATE_ARGS]);

/* Whether it is an entry or an exit with nothing in the fields from `args` on. */
static inline bool st_event_is_plain(const StEvent *event)
{
	bool is_call = event->kind == ST_EVENT_ENTER || event->kind == ST_EVENT_LEAVE;
	return is_call && !event->n_args && !event->n_frames;
}

/* The size of what would not last; and copying that to `memory`, which `event` then points to. */
size_t st_event_borrowed_bytes(const StEvent *event);
void st_event_move_borrowed(StEvent *event, void *memory);

/* Makes `event` last until the result, perhaps NULL, is freed with g_free(). */
static inline void *st_event_keep(StEvent *event)
{
	if (G_LIKELY(!event->n_args && !event->n_frames && !event->name && !event->problem))
		return NULL;
	void *memory = g_malloc(st_event_borrowed_bytes(event));
	st_event_move_borrowed(event, memory);
	return memory;
}

/* A track's name for people, never empty: "worker", "CPU 2", "thread 1234". Free it. */
char *st_track_label(const StTrack *track);
/* The label, with the id where it is a name that threads may share: "worker (1234)". */
char *st_track_title(const StTrack *track);

/* Takes events: a stage of selection, a writer, or the filter. Embed it as the first member. */
typedef struct StConsumer StConsumer;
struct StConsumer {
	void (*put)(StConsumer *consumer, const StEvent *event);
};

static inline void st_event_put(StConsumer *consumer, const StEvent *event)
{
	consumer->put(consumer, event);
}
