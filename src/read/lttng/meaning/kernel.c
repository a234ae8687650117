/*
 * A kernel's trace, from LTTng or perf. Most of its events do not say which thread they are of.
 * That is the thread which their CPU last switched to; before the first switch, and after a loss,
 * they go on the CPU's own track. States and wakers are read/sched.h's work.
 */
#include "base/slots.h"
#include "read/lttng/meaning/parts.h"
#include "read/sched.h"

#define MAX_CPUS 65536
#define NAME_BYTES 96

typedef struct {
	bool is_known;
	int64_t tid;
	int64_t number, last_ns;
	unsigned interrupts; /* How many are open. */
	bool is_lossy;	     /* Its packet ends in a loss, and any event may be the last before. */
	bool is_losing;	     /* It has had no event since another CPU had one. */
} Cpu;

struct StLttngKernel {
	StSched *sched;
	StSlots cpus;
	GPtrArray *lossy_cpus;
	GHashTable *syscalls; /* By tid: the name of the one that is open. */
	bool has_interrupts;
	StNotes *notes;
};

StLttngKernel *st_lttng_kernel_new(const StLttngTraceFacts *facts, StNotes *notes)
{
	StLttngKernel *kernel = g_new(StLttngKernel, 1);
	*kernel = (StLttngKernel){
		st_sched_new(),
		.lossy_cpus = g_ptr_array_new(),
		.syscalls = g_hash_table_new(NULL, NULL),
		.has_interrupts = facts->has_event(facts->trace, "*irq_*entry") ||
				  facts->has_event(facts->trace, "sched:*"),
		.notes = notes,
	};
	st_slots_init(&kernel->cpus, sizeof(Cpu), NULL);
	return kernel;
}

void st_lttng_kernel_free(StLttngKernel *kernel)
{
	st_sched_free(kernel->sched);
	st_slots_clear(&kernel->cpus);
	g_ptr_array_unref(kernel->lossy_cpus);
	g_hash_table_unref(kernel->syscalls);
	g_free(kernel);
}

static Cpu *find_cpu(StLttngKernel *kernel, int64_t number)
{
	Cpu *cpu = st_slots_get(&kernel->cpus, CLAMP(number, 0, MAX_CPUS));
	cpu->number = number;
	return cpu;
}

static int64_t running_tid(const Cpu *cpu)
{
	return cpu->is_known ? cpu->tid : ST_ID_NONE;
}

/* A CPU's own track, and its idle task, have no tid of their own. */
static void *syscall_key(const Cpu *cpu)
{
	return GSIZE_TO_POINTER(running_tid(cpu) > 0 ? cpu->tid : -1 - cpu->number);
}

static StRecord on_cpu(StRecordKind kind, const Cpu *cpu, int64_t time_ns)
{
	return (StRecord){ST_RECORD(kind, time_ns, ST_ID_NONE, running_tid(cpu), cpu->number)};
}

/* The ends of the calls that are open on the CPU will not be seen. */
static void cut_calls(StLttngKernel *kernel, Cpu *cpu, int64_t time_ns, StCollector *collector)
{
	if (!g_hash_table_remove(kernel->syscalls, syscall_key(cpu)) && !cpu->interrupts)
		return;
	StRecord exit = on_cpu(ST_RECORD_EXIT, cpu, time_ns);
	exit.how = ST_CUT;
	st_record_put(collector, &exit);
	cpu->interrupts = 0;
}

/* "read", from "syscall_entry_read" or from "sys_read"; NULL from "exit_syscall". */
static const char *syscall_name(const char *event)
{
	static const char *const prefixes[] = {"syscall_entry_", "syscall_exit_", "sys_"};
	for (size_t i = 0; i < G_N_ELEMENTS(prefixes); i++) {
		const char *at = strstr(event, prefixes[i]);
		if (at)
			return at + strlen(prefixes[i]);
	}
	return NULL;
}

static void put_syscall(StLttngKernel *kernel, Cpu *cpu, const StLttngClass *class,
			StCollector *collector)
{
	const StLttngEvent *event = &class->event;
	bool is_entry = class->role == ST_LTTNG_SYSCALL_ENTRY;
	const char *open = g_hash_table_lookup(kernel->syscalls, syscall_key(cpu));
	const char *name = syscall_name(class->name);
	/* sigreturn() and execve() may end under another name, or under none. */
	bool is_other = open && name && !g_str_equal(name, "unknown") && !g_str_equal(name, open) &&
			!strstr(open, "exec");
	if (is_entry || is_other || cpu->interrupts)
		cut_calls(kernel, cpu, event->time_ns, collector);
	if (is_entry)
		g_hash_table_insert(kernel->syscalls, syscall_key(cpu), (void *)name);
	else
		g_hash_table_remove(kernel->syscalls, syscall_key(cpu));

	char function[NAME_BYTES] = "sys_";
	g_strlcat(function, name ? name : "unknown", sizeof(function));
	StRecord record = on_cpu(is_entry ? ST_RECORD_ENTRY : ST_RECORD_EXIT, cpu, event->time_ns);
	record.location = (StLocation){.name = function, .category = "syscall"};
	record.call_kind = ST_CALL_SYSTEM;
	StArg result;
	for (size_t i = 0; !is_entry && i < event->n_args; i++) {
		if (g_str_equal(event->args[i].name, "ret")) {
			result = event->args[i];
			result.name = "retval";
			record.args = &result;
			record.n_args = 1;
		}
	}
	if (is_entry) {
		record.args = event->args;
		record.n_args = event->n_args;
	}
	st_record_put(collector, &record);
}

static void name_interrupt(const StLttngClass *class, char name[static NAME_BYTES])
{
	static const char *const softirqs[] = {"HI",	   "TIMER",   "NET_TX", "NET_RX",  "BLOCK",
					       "IRQ_POLL", "TASKLET", "SCHED",	"HRTIMER", "RCU"};
	const StLttngEvent *event = &class->event;
	const char *vector = strstr(class->name, "irq_vectors");
	if (strstr(class->name, "softirq")) {
		g_snprintf(name, NAME_BYTES, "softirq_%s",
			   event->number < G_N_ELEMENTS(softirqs) ? softirqs[event->number]
								  : "unknown");
	} else if (vector) {
		g_snprintf(name, NAME_BYTES, "irq_%s", vector + strlen("irq_vectors_"));
		*strrchr(name, '_') = '\0';
	} else if (strstr(class->name, "hrtimer")) {
		g_strlcpy(name, "irq_hrtimer", NAME_BYTES);
	} else {
		g_snprintf(name, NAME_BYTES, "irq_%s", event->text ? event->text : "unknown");
	}
}

static void put_interrupt(Cpu *cpu, const StLttngClass *class, StCollector *collector)
{
	bool is_entry = class->role == ST_LTTNG_INTERRUPT_ENTRY;
	if (!is_entry && !cpu->interrupts)
		return;
	cpu->interrupts += is_entry ? 1 : -1;
	StRecord record =
		on_cpu(is_entry ? ST_RECORD_ENTRY : ST_RECORD_EXIT, cpu, class->event.time_ns);
	char name[NAME_BYTES];
	if (is_entry) {
		name_interrupt(class, name);
		record.location = (StLocation){.name = name, .category = "interrupt"};
		record.call_kind = ST_CALL_INTERRUPT;
	}
	st_record_put(collector, &record);
}

static void put_switch(StLttngKernel *kernel, Cpu *cpu, const StLttngEvent *event,
		       StCollector *collector)
{
	/* What was open on the CPU's own track goes on in a thread, where its start is unknown. */
	if (running_tid(cpu) != event->from_tid || cpu->interrupts)
		cut_calls(kernel, cpu, event->time_ns, collector);
	cpu->is_known = true;
	cpu->tid = event->from_tid;
	StSchedEvent change = {ST_SCHED_SWITCH,
			       event->time_ns,
			       event->cpu,
			       {ST_ID_NONE, event->from_tid, event->from_name},
			       {ST_ID_NONE, event->to_tid, event->to_name},
			       st_sched_state_of_number(event->number)};
	st_sched_put(kernel->sched, &change, collector);
	if (change.state == ST_STATE_UNKNOWN && event->from_tid > 0) {
		StRecord end = on_cpu(ST_RECORD_THREAD_EXIT, cpu, event->time_ns);
		st_record_put(collector, &end);
		g_hash_table_remove(kernel->syscalls, syscall_key(cpu));
		st_sched_forget(kernel->sched, event->from_tid);
	}

	cpu->tid = event->to_tid;
	/* It may have ended its system call, and begun another, on the CPU that loses events. */
	if (kernel->lossy_cpus->len > cpu->is_lossy)
		cut_calls(kernel, cpu, event->time_ns, collector);
}

static void put_wake(StLttngKernel *kernel, const Cpu *cpu, const StLttngClass *class,
		     StCollector *collector)
{
	const StLttngEvent *event = &class->event;
	StSchedEvent wake = {class->role == ST_LTTNG_WAKING ? ST_SCHED_WAKING : ST_SCHED_WAKEUP,
			     event->time_ns,
			     event->cpu,
			     {ST_ID_NONE, running_tid(cpu)},
			     {ST_ID_NONE, event->to_tid, event->to_name},
			     .context = st_sched_context_of_flags(event->flags)};
	/* Another CPU may have asked this one to finish its wake-up, by an untraced interrupt. */
	bool may_be_remote = wake.kind == ST_SCHED_WAKEUP && event->to_cpu == event->cpu &&
			     st_slots_count(&kernel->cpus) > 1 && !strchr(class->name, ':');
	if (cpu->interrupts)
		wake.context = ST_SCHED_IN_INTERRUPT;
	else if (!cpu->is_known || may_be_remote)
		wake.context = ST_SCHED_IN_UNKNOWN;
	if (!kernel->has_interrupts)
		st_notes_add(
			kernel->notes,
			"the kernel's trace has no interrupts, so a thread may be named as the "
			"waker where an interrupt was; enable the events irq_* and "
			"timer_hrtimer_expire_*");
	kernel->has_interrupts = true;
	st_sched_put(kernel->sched, &wake, collector);
}

/* The loss at the end of a packet may have begun, on each CPU that has been silent since. */
static void follow_losses(StLttngKernel *kernel, Cpu *cpu)
{
	for (size_t i = 0; i < kernel->lossy_cpus->len; i++) {
		Cpu *other = kernel->lossy_cpus->pdata[i];
		if (other != cpu && !other->is_losing)
			st_sched_lose(kernel->sched, other->number, other->last_ns);
		other->is_losing = other != cpu;
	}
}

void st_lttng_kernel_put(StLttngKernel *kernel, const StLttngClass *class, StCollector *collector)
{
	const StLttngEvent *event = &class->event;
	Cpu *cpu = find_cpu(kernel, event->cpu);
	follow_losses(kernel, cpu);
	cpu->last_ns = event->time_ns;
	if (event->tid >= 0 && event->tid != running_tid(cpu) && class->role != ST_LTTNG_SWITCH) {
		cut_calls(kernel, cpu, event->time_ns, collector);
		cpu->is_known = true;
		cpu->tid = event->tid;
	}

	if (class->role == ST_LTTNG_SWITCH) {
		put_switch(kernel, cpu, event, collector);
		return;
	}
	st_sched_see(kernel->sched, event->time_ns, event->cpu,
		     (StSchedThread){ST_ID_NONE, running_tid(cpu)}, collector);
	if (class->role == ST_LTTNG_WAKING || class->role == ST_LTTNG_WAKEUP)
		put_wake(kernel, cpu, class, collector);
	else if (class->role == ST_LTTNG_SYSCALL_ENTRY || class->role == ST_LTTNG_SYSCALL_EXIT)
		put_syscall(kernel, cpu, class, collector);
	else if (class->role == ST_LTTNG_INTERRUPT_ENTRY || class->role == ST_LTTNG_INTERRUPT_EXIT)
		put_interrupt(cpu, class, collector);
	else if (class->role == ST_LTTNG_MARK)
		st_lttng_put_mark(class, running_tid(cpu), collector);
	else if (event->to_tid > 0)
		st_record_put(collector,
			      &(StRecord){ST_RECORD(ST_RECORD_THREAD_NAME, event->time_ns,
						    event->to_pid, event->to_tid, event->cpu),
					  .name = event->to_name});
}

/* Events of the CPU are missing from its last one on. Any thread off the CPUs may have run. */
static void lose(StLttngKernel *kernel, Cpu *cpu, StCollector *collector)
{
	st_sched_lose(kernel->sched, cpu->number, cpu->last_ns);
	cut_calls(kernel, cpu, cpu->last_ns, collector);
	cpu->is_known = false;
	g_autoptr(GHashTable) running = g_hash_table_new(NULL, NULL);
	for (size_t i = 0; i < st_slots_count(&kernel->cpus); i++) {
		const Cpu *other = st_slots_peek(&kernel->cpus, i);
		if (other)
			g_hash_table_add(running, syscall_key(other));
	}
	g_autoptr(GList) keys = g_hash_table_get_keys(kernel->syscalls);
	for (GList *key = keys; key; key = key->next) {
		Cpu away = {true, (int64_t)GPOINTER_TO_SIZE(key->data), ST_ID_NONE};
		if (!g_hash_table_contains(running, key->data))
			cut_calls(kernel, &away, cpu->last_ns, collector);
	}
}

void st_lttng_kernel_put_buffer(StLttngKernel *kernel, const StRecord *record,
				StCollector *collector)
{
	if (record->cpu < 0)
		return;
	Cpu *cpu = find_cpu(kernel, record->cpu);
	switch (record->news) {
	case ST_BUFFER_PACKET_LOST_EVENTS:
		if (!cpu->is_lossy)
			g_ptr_array_add(kernel->lossy_cpus, cpu);
		cpu->is_lossy = true;
		/* If the last packet was exactly full, the loss lies before this one. */
		cpu->last_ns = record->time_ns;
		break;
	case ST_BUFFER_PACKET_BEGIN:
		if (cpu->is_lossy && record->time_ns > cpu->last_ns)
			lose(kernel, cpu, collector);
		break;
	case ST_BUFFER_PACKET_END:
	case ST_BUFFER_END:
		if (g_ptr_array_remove(kernel->lossy_cpus, cpu))
			lose(kernel, cpu, collector);
		cpu->is_lossy = false;
		break;
	case ST_BUFFER_LOST_EVENTS:
	case ST_BUFFER_LOST_PACKETS:
		lose(kernel, cpu, collector);
		break;
	}
}
