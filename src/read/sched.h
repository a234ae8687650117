/*
 * A Linux scheduler's events, from any tracer, become ST_RECORD_STATE and ST_RECORD_WAKE records
 * here. A reader gives them in order of time.
 *
 * A state is never guessed. While a CPU loses events, any thread may have run there, so every
 * thread that is off the other CPUs is in an unknown state. A loss that no tracer reported shows
 * when a thread turns up where it cannot be, and the threads concerned are then unknown since they
 * were last seen. Such a record is dated back, but never to before its thread's last one.
 */
#pragma once

#include "model/record.h"

#define ST_SCHED_MAX_CPUS 65536

/* The pid may be ST_ID_NONE, and the name NULL. With no tid, the event does not name a thread. */
typedef struct {
	int64_t pid, tid;
	const char *name;
} StSchedThread;

#define ST_SCHED_NO_THREAD ((StSchedThread){ST_ID_NONE, ST_ID_NONE, NULL})

typedef enum {
	ST_SCHED_SWITCH, /* Of perf's switch records, each has only one of the two threads. */
	ST_SCHED_WAKING, /* It happens in the waker... */
	ST_SCHED_WAKEUP, /* ...and this perhaps later, on the CPU of the woken thread. */
} StSchedKind;
#define ST_SCHED_KINDS (ST_SCHED_WAKEUP + 1)
/* Of their tracepoints. */
extern const char *const st_sched_kind_names[ST_SCHED_KINDS];

/* Whose work a wake-up is. That of an interrupt is not that of the thread which it interrupted. */
typedef enum { ST_SCHED_IN_UNKNOWN, ST_SCHED_IN_THREAD, ST_SCHED_IN_INTERRUPT } StSchedContext;

typedef struct {
	StSchedKind kind;
	int64_t time_ns, cpu; /* The CPU may be ST_ID_NONE. */
	StSchedThread from;   /* It leaves the CPU; or it was running at the wake-up. */
	StSchedThread to;     /* It gets the CPU; or it is woken. */
	StState state;	      /* Of `from` after a switch. */
	StSchedContext context;
} StSchedEvent;

/* Finds the kind of a tracepoint, such as "sched_switch". False for one that says nothing here. */
bool st_sched_find_kind(const char *name, StSchedKind *kind);
/* The meaning of sched_switch's `prev_state`. A thread that has exited is ST_STATE_UNKNOWN. */
StState st_sched_state_of_number(uint64_t prev_state);
/* The meaning of a trace event's `common_flags`. */
StSchedContext st_sched_context_of_flags(uint64_t common_flags);
/* Whether a kernel stack with this function in it is an interrupt's. */
bool st_sched_is_interrupt(const char *function);

typedef struct StSched StSched;

StSched *st_sched_new(void);
void st_sched_free(StSched *sched);

void st_sched_put(StSched *sched, const StSchedEvent *event, StCollector *collector);
/* Says that switches were recorded, before the first comes. Until then, nothing counts as seen. */
void st_sched_expect_switches(StSched *sched);
/* Any other event shows that its thread is running, and that its CPU loses no events now. */
void st_sched_see(StSched *sched, int64_t time_ns, int64_t cpu, StSchedThread given,
		  StCollector *collector);
/* For a thread that exits with no last switch. */
void st_sched_forget(StSched *sched, int64_t tid);
/*
 * The CPU's events are missing from after `from_ns` up to its next one. Say so as early as
 * possible: states that have ended cannot be taken back. With no CPU, the loss may be anywhere and
 * ends at once.
 */
void st_sched_lose(StSched *sched, int64_t cpu, int64_t from_ns);
/* For a loss that is learnt only at its end: it began after the CPU's last event. */
void st_sched_lose_since_last(StSched *sched, int64_t cpu);

/* Whether an event has named the thread, and so its ST_RECORD_THREAD_NAME was put here. */
bool st_sched_has_name(const StSched *sched, int64_t tid);
/* How many wake-ups have no waker because their context was ST_SCHED_IN_UNKNOWN. */
uint64_t st_sched_count_unsure_wakes(const StSched *sched);
