/* The names and fields of the events that mean something to us. */
#include "read/lttng/meaning/parts.h"

#define AT(member) offsetof(StLttngEvent, member)

/* clang-format off */
/* LTTng's helpers set `ip` to the function's address, which identifies a fast exit. */
static const StField program_context[] = {
	{"vpid", ST_FIELD_ID, AT(pid)},
	{"pid", ST_FIELD_ID, AT(pid)},
	{"vtid", ST_FIELD_ID, AT(tid)},
	{"tid", ST_FIELD_ID, AT(tid)},
	{"pthread_id", ST_FIELD_ID, AT(tid)},
	{"pid_ns", ST_FIELD_COUNT, AT(pid_namespace)},
	{"cpu_id", ST_FIELD_ID, AT(cpu)},
	{"ip", ST_FIELD_ADDRESS, AT(address)},
	{"procname", ST_FIELD_STRING, AT(procname)},
	{0},
};

/* Its scheduler knows threads by the ids of the first PID namespace. */
static const StField kernel_context[] = {{"tid", ST_FIELD_ID, AT(tid)}, {0}};

static const StField function[] = {
	{"addr", ST_FIELD_ADDRESS, AT(address)},
	{"call_site", ST_FIELD_ADDRESS, AT(call_site)},
	{"frame_address", ST_FIELD_ADDRESS, AT(frame_address)},
	{"hook_site", ST_FIELD_ADDRESS, AT(hook_site)},
	{"stack", ST_FIELD_ADDRESS, AT(stack_id)},
	{0},
};

static const StField binary[] = {
	{"baddr", ST_FIELD_ADDRESS, AT(address)},
	{"memsz", ST_FIELD_COUNT, AT(number)},
	{"path", ST_FIELD_STRING, AT(text)},
	{"sopath", ST_FIELD_STRING, AT(text)},
	{"has_build_id", ST_FIELD_COUNT, AT(flags)},
	{"build_id", ST_FIELD_BYTES, AT(text)},
	{0},
};

static const StField procname[] = {{"procname", ST_FIELD_STRING, AT(text)}, {0}};
static const StField lock[] = {
	{"mutex", ST_FIELD_ADDRESS, AT(lock)},
	{"status", ST_FIELD_COUNT, AT(number)},
	{0},
};

/* perf has in each payload what LTTng has in contexts. */
#define PERF \
	{"perf_tid", ST_FIELD_ID, AT(tid)}, \
	{"perf_cpu", ST_FIELD_ID, AT(cpu)}, \
	{"common_flags", ST_FIELD_COUNT, AT(flags)}

static const StField perf[] = {PERF, {0}};
static const StField interrupt[] = {
	{"name", ST_FIELD_STRING, AT(text)},
	{"vec", ST_FIELD_COUNT, AT(number)},
	PERF,
	{0},
};

static const StField switch_[] = {
	{"prev_tid", ST_FIELD_ID, AT(from_tid)},
	{"prev_pid", ST_FIELD_ID, AT(from_tid)},
	{"prev_comm", ST_FIELD_STRING, AT(from_name)},
	{"prev_state", ST_FIELD_COUNT, AT(number)},
	{"next_tid", ST_FIELD_ID, AT(to_tid)},
	{"next_pid", ST_FIELD_ID, AT(to_tid)},
	{"next_comm", ST_FIELD_STRING, AT(to_name)},
	PERF,
	{0},
};

static const StField wake[] = {
	{"tid", ST_FIELD_ID, AT(to_tid)},
	{"pid", ST_FIELD_ID, AT(to_tid)},
	{"comm", ST_FIELD_STRING, AT(to_name)},
	{"target_cpu", ST_FIELD_ID, AT(to_cpu)},
	PERF,
	{0},
};

static const StField task[] = {
	{"child_tid", ST_FIELD_ID, AT(to_tid)},
	{"child_pid", ST_FIELD_ID, AT(to_pid)},
	{"child_comm", ST_FIELD_STRING, AT(to_name)},
	{"tid", ST_FIELD_ID, AT(to_tid)},
	{"pid", ST_FIELD_ID, AT(to_pid)},
	{"name", ST_FIELD_STRING, AT(to_name)},
	{0},
};

typedef struct {
	const char *glob;
	StLttngRole role;
	const StField *fields;
} Row;

/* dlclose() is not here: it is logged before the destructors, even if the library stays. */
static const Row program_events[] = {
	{"lttng_ust_cyg_profile*:func_entry", ST_LTTNG_ENTRY, function},
	{"lttng_ust_cyg_profile*:func_exit", ST_LTTNG_EXIT, function},
	{"bt2_stacktrace:*entry", ST_LTTNG_ENTRY, function},
	{"bt2_stacktrace:*exit", ST_LTTNG_EXIT, function},
	{"bt2_stacktrace:jump", ST_LTTNG_JUMP, function},
	{"bt2_stacktrace_guard:thread_exit", ST_LTTNG_THREAD_EXIT},
	{"lttng_ust_statedump:start", ST_LTTNG_DUMP_START},
	{"lttng_ust_statedump:end", ST_LTTNG_DUMP_END},
	{"lttng_ust_statedump:procname", ST_LTTNG_PROCESS_NAME, procname},
	{"lttng_ust_statedump:bin_info", ST_LTTNG_BINARY, binary},
	{"lttng_ust_statedump:soinfo", ST_LTTNG_BINARY, binary},
	{"lttng_ust_lib:load", ST_LTTNG_BINARY, binary},
	{"lttng_ust_dl:dl*open", ST_LTTNG_BINARY, binary},
	{"lttng_ust_lib:unload", ST_LTTNG_UNLOAD, binary},
	{"lttng_ust_*:build_id", ST_LTTNG_BUILD_ID, binary},
	{"lttng_ust_statedump:*", ST_LTTNG_IGNORED},
	{"lttng_ust_lib:*", ST_LTTNG_IGNORED},
	{"lttng_ust_dl:*", ST_LTTNG_IGNORED},
	{"lttng_ust_pthread:*_lock_req", ST_LTTNG_LOCK_REQUEST, lock},
	{"lttng_ust_pthread:*_lock_acq", ST_LTTNG_LOCK_TAKEN, lock},
	{"lttng_ust_pthread:*_trylock", ST_LTTNG_LOCK_TAKEN, lock},
	{"lttng_ust_pthread:*_unlock", ST_LTTNG_LOCK_RELEASED, lock},
	{"*", ST_LTTNG_MARK},
};

/* perf puts a subsystem before each name, and so does LTTng for some from 2.7 on. */
static const Row kernel_events[] = {
	{"syscall_entry_*", ST_LTTNG_SYSCALL_ENTRY},
	{"compat_syscall_entry_*", ST_LTTNG_SYSCALL_ENTRY},
	{"sys_*", ST_LTTNG_SYSCALL_ENTRY},
	{"compat_sys_*", ST_LTTNG_SYSCALL_ENTRY},
	{"syscall_exit_*", ST_LTTNG_SYSCALL_EXIT},
	{"compat_syscall_exit_*", ST_LTTNG_SYSCALL_EXIT},
	{"exit_syscall", ST_LTTNG_SYSCALL_EXIT},
	{"*irq_handler_entry", ST_LTTNG_INTERRUPT_ENTRY, interrupt},
	{"*softirq_entry", ST_LTTNG_INTERRUPT_ENTRY, interrupt},
	{"*irq_vectors*_entry", ST_LTTNG_INTERRUPT_ENTRY, interrupt},
	{"*hrtimer_expire_entry", ST_LTTNG_INTERRUPT_ENTRY, interrupt},
	{"*irq_handler_exit", ST_LTTNG_INTERRUPT_EXIT, interrupt},
	{"*softirq_exit", ST_LTTNG_INTERRUPT_EXIT, interrupt},
	{"*irq_vectors*_exit", ST_LTTNG_INTERRUPT_EXIT, interrupt},
	{"*hrtimer_expire_exit", ST_LTTNG_INTERRUPT_EXIT, interrupt},
	{"*sched_switch", ST_LTTNG_SWITCH, switch_},
	{"*sched_waking", ST_LTTNG_WAKING, wake},
	{"*sched_wakeup", ST_LTTNG_WAKEUP, wake},
	{"sched_process_fork", ST_LTTNG_TASK, task},
	{"lttng_statedump_process_state", ST_LTTNG_TASK, task},
	{"lttng_statedump_*", ST_LTTNG_IGNORED},
	{"*", ST_LTTNG_MARK, perf},
};
/* clang-format on */

void st_lttng_classify(StLttngClass *class)
{
	bool is_kernel = class->trace->kernel != NULL;
	const Row *row = is_kernel ? kernel_events : program_events;
	while (!g_pattern_match_simple(row->glob, class->name))
		row++;
	class->role = row->role;
	class->payload_fields = row->fields;
	class->context_fields = is_kernel ? kernel_context : program_context;
}
