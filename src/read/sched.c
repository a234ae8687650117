#include "read/sched.h"

#include <string.h>

#include "base/heap.h"
#include "base/slots.h"

#define NAME_BYTES 32
/* After its sched_switch event, a thread still runs the rest of the kernel's switching code. */
#define LEAVING_NS 1000000

typedef struct {
	int64_t tid, pid;
	const char *cause;
} Waker;

typedef struct {
	int64_t tid, pid;
	StState state;
	int64_t sure_ns; /* When it was last seen to be in that state. */
	int64_t left_ns; /* When it left its CPU, unless it is back. */
	int64_t cpu;	 /* Where it ran last. */
	GList link;	 /* In `off_cpu` while it is blocked or pre-empted. */
	bool has_early_waker;
	Waker early_waker; /* It began to wake the thread before that had left its CPU. */
	char name[NAME_BYTES];
} Thread;

typedef struct {
	int64_t tid;	 /* The thread that runs here; 0 if there is none, or it is unknown. */
	int64_t last_ns; /* Its last event. */
	bool is_losing;
} Cpu;

struct StSched {
	GHashTable *threads;
	GQueue off_cpu;
	StSlots cpus;
	StHeap losses; /* Those that have not begun. An entry's item is its Cpu, or NULL. */
	size_t losing_cpus;
	bool has_switches, has_half_switches, has_waking, has_pids;
	uint64_t unsure_wakes;
	StCollector *collector;
};

const char *const st_sched_kind_names[ST_SCHED_KINDS] = {
	[ST_SCHED_SWITCH] = "sched_switch",
	[ST_SCHED_WAKING] = "sched_waking",
	[ST_SCHED_WAKEUP] = "sched_wakeup",
};

bool st_sched_find_kind(const char *name, StSchedKind *kind)
{
	for (size_t i = 0; i < ST_SCHED_KINDS; i++) {
		if (g_str_equal(name, st_sched_kind_names[i])) {
			*kind = i;
			return true;
		}
	}
	return false;
}

/*
 * The bit for "pre-empted" moves between kernels, but it is always alone and above the others.
 * 16 and 32 are a thread that has exited, and 64 is one too before Linux 4.14.
 */
StState st_sched_state_of_number(uint64_t prev_state)
{
	if (!prev_state || (prev_state >= 256 && !(prev_state & (prev_state - 1))))
		return ST_STATE_PREEMPTED;
	return prev_state & (16 | 32 | 64) ? ST_STATE_UNKNOWN : ST_STATE_BLOCKED;
}

StSchedContext st_sched_context_of_flags(uint64_t common_flags)
{
	enum { HARDIRQ = 0x08, SOFTIRQ = 0x10, NMI = 0x40 };
	return common_flags & (HARDIRQ | SOFTIRQ | NMI) ? ST_SCHED_IN_INTERRUPT
							: ST_SCHED_IN_THREAD;
}

bool st_sched_is_interrupt(const char *function)
{
	static const char *const parts[] = {
		"_interrupt",
		"sysvec_",
		"do_IRQ",
		"handle_irq",
		"do_softirq",
		"handle_softirqs",
		"irq_exit",
		"do_nmi",
		"exc_nmi",
		"irq_work_run",
		"flush_smp_call_function",
		"sched_ttwu_pending",
	};
	/* Such as schedule_timeout_interruptible(). */
	if (strstr(function, "_interruptible"))
		return false;
	for (size_t i = 0; i < G_N_ELEMENTS(parts); i++)
		if (strstr(function, parts[i]))
			return true;
	return false;
}

StSched *st_sched_new(void)
{
	StSched *sched = g_new0(StSched, 1);
	sched->threads = g_hash_table_new_full(g_int64_hash, g_int64_equal, NULL, g_free);
	st_slots_init(&sched->cpus, sizeof(Cpu), NULL);
	return sched;
}

void st_sched_free(StSched *sched)
{
	g_hash_table_unref(sched->threads);
	st_slots_clear(&sched->cpus);
	st_heap_clear(&sched->losses);
	g_free(sched);
}

static Cpu *find_cpu(StSched *sched, int64_t number)
{
	return number >= 0 && number < ST_SCHED_MAX_CPUS ? st_slots_get(&sched->cpus, number)
							 : NULL;
}

static Thread *look_up(const StSched *sched, int64_t tid)
{
	return g_hash_table_lookup(sched->threads, &tid);
}

/* Where the input has pids, a record without one would go on a second track of its thread. */
static void put(StSched *sched, const Thread *thread, StRecord *record)
{
	record->pid = thread->pid;
	record->tid = thread->tid;
	record->cpu = thread->cpu;
	if (thread->pid >= 0 || !sched->has_pids)
		st_record_put(sched->collector, record);
}

static void put_state(StSched *sched, const Thread *thread)
{
	put(sched, thread, &(StRecord){ST_RECORD_STATE, thread->sure_ns, .state = thread->state});
}

static void set_state(StSched *sched, Thread *thread, StState state, int64_t time_ns)
{
	thread->sure_ns = MAX(thread->sure_ns, time_ns);
	if (state == thread->state)
		return;
	if (st_state_is_off_cpu(thread->state))
		g_queue_unlink(&sched->off_cpu, &thread->link);
	if (st_state_is_off_cpu(state))
		g_queue_push_tail_link(&sched->off_cpu, &thread->link);
	thread->state = state;
	put_state(sched, thread);
}

/* The thread's state is unknown from `time_ns`, or from when it was last sure if that is later. */
static void doubt(StSched *sched, Thread *thread, int64_t time_ns)
{
	if (thread && thread->state != ST_STATE_UNKNOWN)
		set_state(sched, thread, ST_STATE_UNKNOWN, time_ns);
}

/* The thread that was running on `cpu` left it unseen, after `time_ns`. */
static void doubt_cpu(StSched *sched, Cpu *cpu, int64_t time_ns)
{
	Thread *thread = look_up(sched, cpu->tid);
	if (thread && thread->state == ST_STATE_RUNNING && find_cpu(sched, thread->cpu) == cpu)
		doubt(sched, thread, time_ns);
	cpu->tid = 0;
}

static void begin_loss(StSched *sched, Cpu *cpu, int64_t from_ns)
{
	while (sched->off_cpu.head)
		doubt(sched, sched->off_cpu.head->data, from_ns);
	if (cpu) {
		doubt_cpu(sched, cpu, from_ns);
		sched->losing_cpus += !cpu->is_losing;
		cpu->is_losing = true;
		return;
	}
	/* In the order of their tids, so that the records do not depend on the table's order. */
	StHeap running = {0};
	GHashTableIter all;
	g_hash_table_iter_init(&all, sched->threads);
	for (void *thread; g_hash_table_iter_next(&all, NULL, &thread);)
		st_heap_add(&running, ((Thread *)thread)->tid, 0, thread);
	for (; running.count; st_heap_remove_first(&running))
		doubt(sched, st_heap_first(&running), from_ns);
	st_heap_clear(&running);
}

/* Begins the losses that lie before an event, and returns that event's CPU, if it is known. */
static Cpu *arrive(StSched *sched, int64_t time_ns, int64_t number, StCollector *collector)
{
	sched->collector = collector;
	for (; sched->losses.count && sched->losses.entries->time_ns < time_ns;
	     st_heap_remove_first(&sched->losses))
		begin_loss(sched, sched->losses.entries->item, sched->losses.entries->time_ns);
	Cpu *cpu = find_cpu(sched, number);
	if (cpu) {
		sched->losing_cpus -= cpu->is_losing;
		cpu->is_losing = false;
	}
	return cpu;
}

/* NULL for no thread, and for a CPU's idle task, whose states mean nothing. */
static Thread *find_thread(StSched *sched, const StSchedThread *given, int64_t time_ns)
{
	sched->has_pids |= given->pid >= 0;
	if (given->tid <= 0)
		return NULL;
	Thread *thread = look_up(sched, given->tid);
	if (!thread) {
		thread = g_new(Thread, 1);
		*thread = (Thread){given->tid,
				   given->pid,
				   .sure_ns = -ST_TIME_LIMIT_NS,
				   .left_ns = -ST_TIME_LIMIT_NS,
				   .cpu = ST_ID_NONE,
				   .link.data = thread};
		g_hash_table_insert(sched->threads, &thread->tid, thread);
	}
	if (given->pid >= 0 && given->pid != thread->pid) {
		thread->pid = given->pid;
		*thread->name = '\0';
		if (thread->state != ST_STATE_UNKNOWN)
			put_state(sched, thread);
	}
	if (given->name && strncmp(given->name, thread->name, NAME_BYTES - 1) != 0) {
		g_strlcpy(thread->name, given->name, NAME_BYTES);
		put(sched, thread,
		    &(StRecord){ST_RECORD_THREAD_NAME, time_ns, .name = thread->name});
	}
	return thread;
}

/* `thread`, or else the idle task, is found running. If it should not be, switches were missed. */
static void find_running(StSched *sched, Thread *thread, int64_t time_ns, int64_t number)
{
	Cpu *cpu = find_cpu(sched, number);
	int64_t tid = thread ? thread->tid : 0;
	if (cpu && cpu->tid != tid)
		doubt_cpu(sched, cpu, cpu->last_ns);
	if (cpu) {
		cpu->tid = tid;
		cpu->last_ns = time_ns;
	}
	if (!thread)
		return;
	if (st_state_is_off_cpu(thread->state) ||
	    (cpu && thread->cpu >= 0 && thread->cpu != number))
		doubt(sched, thread, thread->sure_ns);
	thread->cpu = number;
	set_state(sched, thread, ST_STATE_RUNNING, time_ns);
}

void st_sched_see(StSched *sched, int64_t time_ns, int64_t cpu, StSchedThread given,
		  StCollector *collector)
{
	if (!sched->has_switches)
		return;
	arrive(sched, time_ns, cpu, collector);
	Thread *thread = find_thread(sched, &given, time_ns);
	if (!thread)
		return;
	/* Round a switch, events of both threads come on the wrong side of its record. */
	bool is_leaving = time_ns < thread->left_ns + LEAVING_NS;
	bool is_arriving = sched->has_half_switches && st_state_is_off_cpu(thread->state);
	if (!is_leaving && !is_arriving)
		find_running(sched, thread, time_ns, cpu);
}

static void put_switch(StSched *sched, const StSchedEvent *event, Cpu *cpu)
{
	bool is_half = event->from.tid == ST_ID_NONE || event->to.tid == ST_ID_NONE;
	sched->has_switches = true;
	sched->has_half_switches |= is_half;
	/* perf may record each switch in both ways. */
	if (sched->has_half_switches && !is_half)
		return;

	Thread *from = find_thread(sched, &event->from, event->time_ns);
	if (event->from.tid != ST_ID_NONE) {
		find_running(sched, from, event->time_ns, event->cpu);
		if (cpu)
			cpu->tid = 0;
	}
	if (from) {
		set_state(sched, from, sched->losing_cpus ? ST_STATE_UNKNOWN : event->state,
			  event->time_ns);
		from->left_ns = event->time_ns;
	}

	Thread *to = find_thread(sched, &event->to, event->time_ns);
	if (to) {
		if (to->state == ST_STATE_RUNNING)
			doubt(sched, to, to->sure_ns);
		to->cpu = event->cpu;
		to->has_early_waker = false;
		to->left_ns = -ST_TIME_LIMIT_NS;
		set_state(sched, to, ST_STATE_RUNNING, event->time_ns);
	}
	if (event->to.tid != ST_ID_NONE)
		find_running(sched, to, event->time_ns, event->cpu);
}

static Waker find_waker(StSched *sched, const StSchedEvent *event)
{
	bool is_idle = event->from.tid == 0;
	if (event->context == ST_SCHED_IN_THREAD && !is_idle)
		return (Waker){event->from.tid, event->from.pid};
	/* The interrupt in which a sched_wakeup comes may only bring another CPU's request. */
	bool is_interrupt = is_idle || event->context == ST_SCHED_IN_INTERRUPT;
	sched->unsure_wakes += !is_interrupt;
	return (Waker){ST_ID_NONE, ST_ID_NONE,
		       is_interrupt && event->kind == ST_SCHED_WAKING ? "interrupt" : NULL};
}

static void put_wake(StSched *sched, const StSchedEvent *event)
{
	sched->has_waking |= event->kind == ST_SCHED_WAKING;
	Thread *thread = find_thread(sched, &event->to, event->time_ns);
	if (!thread)
		return;
	bool is_sequel = sched->has_waking && event->kind == ST_SCHED_WAKEUP;
	if (is_sequel && !thread->has_early_waker)
		return;

	Waker waker = is_sequel ? thread->early_waker : find_waker(sched, event);
	thread->has_early_waker = thread->state == ST_STATE_RUNNING && !is_sequel;
	thread->early_waker = waker;
	if (thread->state == ST_STATE_RUNNING || thread->state == ST_STATE_PREEMPTED)
		return;
	thread->sure_ns = MAX(thread->sure_ns, event->time_ns);
	put(sched, thread,
	    &(StRecord){ST_RECORD_WAKE, event->time_ns, .name = waker.cause, .waker_pid = waker.pid,
			.waker_tid = waker.tid});
}

void st_sched_put(StSched *sched, const StSchedEvent *event, StCollector *collector)
{
	Cpu *cpu = arrive(sched, event->time_ns, event->cpu, collector);
	sched->has_pids |= event->from.pid >= 0;
	switch (event->kind) {
	case ST_SCHED_SWITCH:
		put_switch(sched, event, cpu);
		break;
	case ST_SCHED_WAKING:
	case ST_SCHED_WAKEUP:
		st_sched_see(sched, event->time_ns, event->cpu, event->from, collector);
		put_wake(sched, event);
		break;
	}
}

void st_sched_expect_switches(StSched *sched)
{
	sched->has_switches = true;
}

void st_sched_forget(StSched *sched, int64_t tid)
{
	Thread *thread = look_up(sched, tid);
	if (thread && st_state_is_off_cpu(thread->state))
		g_queue_unlink(&sched->off_cpu, &thread->link);
	g_hash_table_remove(sched->threads, &tid);
}

void st_sched_lose(StSched *sched, int64_t cpu, int64_t from_ns)
{
	/* They pile up only in an input that has no switches. */
	if (sched->losses.count < ST_SCHED_MAX_CPUS)
		st_heap_add(&sched->losses, from_ns, cpu, find_cpu(sched, cpu));
}

void st_sched_lose_since_last(StSched *sched, int64_t cpu)
{
	const Cpu *known = find_cpu(sched, cpu);
	st_sched_lose(sched, cpu, known ? known->last_ns : -ST_TIME_LIMIT_NS);
}

bool st_sched_has_name(const StSched *sched, int64_t tid)
{
	const Thread *thread = look_up(sched, tid);
	return thread && *thread->name;
}

uint64_t st_sched_count_unsure_wakes(const StSched *sched)
{
	return sched->unsure_wakes;
}
