/* User mode: one program, whose threads, signals and forks show in its system calls. */
#include <pthread.h>
#include <sys/prctl.h>
#include <unistd.h>

#include "base/error.h"
#include "base/text.h"
#include "hooks/qemu/exec.h"
#include "hooks/qemu/flow.h"
#include "hooks/qemu/image.h"
#include "hooks/qemu/landing.h"
#include "hooks/qemu/maps.h"
#include "hooks/qemu/mode.h"

#define SIGNALS 65
#define THREAD_NAME_BYTES 16
#define MAX_ERRNO 4095

/* The system calls that matter to the plugin itself. */
typedef enum { OTHER, MAP, UNMAP, SIGACTION, SIGRETURN, FORK, EXEC, EXEC_AT, EXIT, PRCTL } Effect;

typedef struct {
	const char *name;
	Effect effect;
	bool is_selected;
} Syscall;

typedef struct {
	StGuestCpu cpu;
	StGuestThread thread;
	_Atomic uint64_t clock;
	uint64_t arguments[2]; /* Of the system call that is under way. */
	char name[THREAD_NAME_BYTES];
	/* The stream before an exec was noted in it. */
	uint8_t *stream_at;
	uint64_t stream_last;
	uint32_t stream_epoch;
} Thread;

static struct {
	char *path;
	bool follows_exec;
	char emulator_name[THREAD_NAME_BYTES];
	uint64_t guest_base;
	Syscall *syscalls; /* By number, and then one for all others. */
	_Atomic uint64_t handlers[SIGNALS];
	_Atomic uint64_t handler_bits; /* A bit for each, by its address: most blocks have none. */
	_Atomic uint64_t newest_clock; /* That of the last thread to make another. */
} program;

/* QEMU runs each guest thread in a thread of its own, and gives it that thread's id. */
static _Thread_local __attribute__((tls_model("initial-exec"))) Thread *self;

static void note_name(Thread *thread)
{
	char name[THREAD_NAME_BYTES] = "";
	prctl(PR_GET_NAME, name);
	if (g_str_equal(name, thread->name))
		return;
	memcpy(thread->name, name, sizeof name);
	ST_SESSION_LOCKED;
	st_session_put_thread_name(
		st_session.counts_instructions ? 0 : st_guest_time_before(&thread->clock),
		thread->thread.tid,
		g_str_equal(name, program.emulator_name) ? st_text_basename(program.path) : name);
}

G_GNUC_NO_INLINE static Thread *start_thread(void)
{
	Thread *thread = self = g_new0(Thread, 1);
	if (!program.path)
		program.path = qemu_plugin_path_to_binary();
	thread->clock = program.newest_clock;
	thread->cpu = (StGuestCpu){st_flow_first_edge(), 0, &thread->thread, &thread->clock};
	st_guest_thread_start(&thread->thread, gettid(), st_guest_cpu_now(&thread->cpu));
	note_name(thread);
	return thread;
}

static void on_block(unsigned index G_GNUC_UNUSED, void *data)
{
	StGuestCpu *cpu = G_LIKELY(self) ? &self->cpu : &start_thread()->cpu;
	StGuestBlock *block = data;
	if (st_flow_pass(cpu, block))
		return;
	st_flow_arrive(cpu, block, block->address, st_guest_cpu_now(cpu));
	cpu->executed += block->n_instructions;
}

static void on_branch(unsigned index G_GNUC_UNUSED, void *data G_GNUC_UNUSED)
{
	self->cpu.edge.has_ended = true;
}

static void note_new_stack(StGuestCpu *cpu, StAccess access, uint64_t address)
{
	st_landing_settle(cpu, 0);
	/* The guest has just read it, so it can be read. */
	if (access == ST_ACCESS_SAVED_STACK)
		memcpy(&address, (void *)(uintptr_t)(address + program.guest_base), sizeof address);
	cpu->edge.stack_pointer = address;
}

/* QEMU 7.2 also calls this for accesses of later instructions, which the checks keep out. */
static void on_access(unsigned index G_GNUC_UNUSED, uint32_t info, uint64_t address, void *data)
{
	StGuestCpu *cpu = self ? &self->cpu : NULL;
	StAccess access = st_access_unpack(data, &address);
	if (cpu && (access == ST_ACCESS_NEW_STACK || access == ST_ACCESS_SAVED_STACK)) {
		note_new_stack(cpu, access, address);
		return;
	}
	if (!cpu || (access != ST_ACCESS_EPILOGUE) != qemu_plugin_mem_is_store(info) ||
	    (access == ST_ACCESS_CALL && !cpu->edge.has_ended))
		return;
	if (G_UNLIKELY(cpu->landing))
		st_landing_settle(cpu, address);
	if (access == ST_ACCESS_CALL)
		cpu->call_stack_pointer = address;
	else if (access == ST_ACCESS_PROLOGUE && !st_guest_thread_top(cpu->thread)->stack_pointer)
		st_guest_thread_top(cpu->thread)->stack_pointer = address;
}

static uint64_t handler_bit(uint64_t address)
{
	return UINT64_C(1) << (address ^ address >> 4) % 64;
}

static bool is_handler(const StGuestBlock *block G_GNUC_UNUSED, uint64_t address)
{
	for (size_t i = 0; i < SIGNALS && program.handler_bits & handler_bit(address); i++)
		if (program.handlers[i] == address)
			return true;
	return false;
}

static void learn_handler(uint64_t number, uint64_t action)
{
	if (number >= SIGNALS || !action)
		return;
	uint64_t handler; /* The call has succeeded, so this can be read. */
	memcpy(&handler, (void *)(uintptr_t)(action + program.guest_base), sizeof handler);
	program.handlers[number] = handler;
	program.handler_bits |= handler_bit(handler);
}

static const Syscall *find_syscall(int64_t number)
{
	return &program.syscalls[MIN((uint64_t)number, st_session.architecture->n_syscalls)];
}

/* No code of ours runs after an exec that succeeds, so this is said first and then taken back. */
static void note_untraced_exec(Thread *thread, const char *path, uint64_t time)
{
	g_autofree char *reason = g_strdup_printf("%s was started by an exec, and ran untraced",
						  path && *path ? path : "a program");
	StCtfStream *stream = &thread->thread.stream;
	thread->stream_at = stream->at;
	thread->stream_last = stream->last;
	thread->stream_epoch = stream->epoch;
	ST_CTF_PUT(stream, ST_CTF_INCOMPLETE, time, {.text = reason});
	st_ctf_put(stream, ST_CTF_THREAD_EXIT, time, NULL);
	st_session.tally->untraced_programs++;
}

/* `arguments` begin with the path. */
static void exec(Thread *thread, const uint64_t *arguments, bool can_follow, uint64_t time)
{
	g_autofree char *path = st_exec_read_string(arguments[0] + program.guest_base);
	st_ctf_stream_trim(&thread->thread.stream);
	if (path && can_follow)
		st_exec_follow(g_str_equal(path, "/proc/self/exe") ? program.path : path,
			       arguments[1], arguments[2], program.guest_base, time + 2);
	note_untraced_exec(thread, path, time);
}

static void take_back_exec(Thread *thread)
{
	StCtfStream *stream = &thread->thread.stream;
	st_session.tally->untraced_programs--;
	if (stream->epoch == thread->stream_epoch && !stream->lost)
		st_ctf_set_end(stream, thread->stream_at, thread->stream_last);
}

static void end_thread(Thread *thread, uint64_t time)
{
	note_name(thread);
	st_guest_thread_end(&thread->thread, time);
	st_guest_thread_clear(&thread->thread);
	g_clear_pointer(&self, g_free);
}

static void on_syscall(StQemuId id G_GNUC_UNUSED, unsigned index G_GNUC_UNUSED, int64_t number,
		       uint64_t a1, uint64_t a2, uint64_t a3, uint64_t a4 G_GNUC_UNUSED,
		       uint64_t a5 G_GNUC_UNUSED, uint64_t a6 G_GNUC_UNUSED,
		       uint64_t a7 G_GNUC_UNUSED, uint64_t a8 G_GNUC_UNUSED)
{
	Thread *thread = self;
	StGuestCpu *cpu = &thread->cpu;
	const Syscall *syscall = find_syscall(number);
	st_landing_settle(cpu, 0);
	uint64_t time = st_guest_cpu_now(cpu);
	if (syscall->effect == SIGRETURN) {
		st_flow_leave_handler(cpu, time);
		return;
	}

	StGuestBranch from = {.address = cpu->edge.block->address + cpu->edge.block->last};
	StGuestTarget to = {0, time, {.is_selected = syscall->is_selected}, syscall->name};
	st_guest_thread_enter(cpu->thread, ST_CALL_SYSTEM, &from, &to);
	/* The instruction itself is the call's, so that it has a length when those are counted. */
	cpu->executed++;
	thread->arguments[0] = a1;
	thread->arguments[1] = a2;
	if (syscall->effect == FORK)
		program.newest_clock = time;
	else if (syscall->effect == EXEC)
		exec(thread, (const uint64_t[]){a1, a2, a3}, true, time);
	else if (syscall->effect == EXEC_AT)
		exec(thread, &a2, false, time);
	else if (syscall->effect == EXIT)
		end_thread(thread, st_guest_cpu_now(cpu));
}

static void go_on_in_child(Thread *thread, uint64_t time)
{
	int32_t parent_pid = st_session.pid, pid = getpid();
	uint64_t before = st_session.counts_instructions ? time - 1 : time;
	st_ctf_trace_forked(&st_session.trace);
	st_session_start(pid, before);
	ST_CTF_PUT(&st_session.stream, ST_CTF_FORK, before, {pid}, {pid}, {parent_pid},
		   {thread->thread.tid});
	st_guest_thread_restart(&thread->thread, pid, st_guest_cpu_now(&thread->cpu));
}

static void on_result(StQemuId id G_GNUC_UNUSED, unsigned index G_GNUC_UNUSED, int64_t number,
		      int64_t result)
{
	Thread *thread = self;
	Effect effect = find_syscall(number)->effect;
	/* QEMU repeats an exit that a signal has interrupted. */
	if (!thread || effect == SIGRETURN)
		return;
	bool has_failed = result < 0 && result >= -MAX_ERRNO;
	if ((effect == MAP || effect == UNMAP) && !has_failed) {
		ST_SESSION_LOCKED;
		st_maps_forget(effect == MAP ? (uint64_t)result : thread->arguments[0],
			       thread->arguments[1]);
	} else if (effect == SIGACTION && !has_failed) {
		learn_handler(thread->arguments[0], thread->arguments[1]);
	} else if (effect == FORK && getpid() != st_session.pid) {
		go_on_in_child(thread, st_guest_cpu_now(&thread->cpu));
	} else if (effect == EXEC || effect == EXEC_AT) {
		take_back_exec(thread);
	} else if (effect == PRCTL) {
		note_name(thread);
	}
	st_guest_thread_leave(&thread->thread, st_guest_cpu_now(&thread->cpu));
}

static void find_code(StGuestBlock *block, const uint8_t *host)
{
	if (host)
		program.guest_base = (uintptr_t)host - block->address;
	st_maps_find(block->address, program.guest_base,
		     st_guest_time_before(self ? &self->clock : &program.newest_clock));
}

static StGuestPlace describe(const StGuestBlock *block G_GNUC_UNUSED, uint64_t address)
{
	return st_maps_describe(address);
}

static Effect find_effect(const char *name)
{
	static const struct {
		const char *name;
		Effect effect;
	} table[] = {
		{"mmap", MAP},	       {"munmap", UNMAP},
		{"mremap", UNMAP},     {"clone", FORK},
		{"clone3", FORK},      {"fork", FORK},
		{"vfork", FORK},       {"execve", EXEC},
		{"execveat", EXEC_AT}, {"exit", EXIT},
		{"exit_group", EXIT},  {"rt_sigaction", SIGACTION},
		{"prctl", PRCTL},      {"rt_sigreturn", SIGRETURN},
	};
	for (size_t i = 0; i < G_N_ELEMENTS(table); i++)
		if (g_str_equal(table[i].name, name))
			return table[i].effect;
	return OTHER;
}

static void list_syscalls(void)
{
	const StArchitecture *architecture = st_session.architecture;
	program.syscalls = g_new(Syscall, architecture->n_syscalls + 1);
	for (size_t i = 0; i <= architecture->n_syscalls; i++) {
		const char *known = i < architecture->n_syscalls ? architecture->syscalls[i] : NULL;
		const char *name = known ? g_strconcat("sys_", known, NULL) : "[syscall]";
		program.syscalls[i] =
			(Syscall){name, known ? find_effect(known) : OTHER, st_guest_selects(name)};
	}
}

static void lock(void)
{
	g_mutex_lock(&st_session.lock);
}

static void unlock(void)
{
	g_mutex_unlock(&st_session.lock);
}

static void start(StQemuId id, const StQemuInfo *info G_GNUC_UNUSED)
{
	program.newest_clock = MAX(program.newest_clock, ST_GUEST_FIRST_TIME);
	st_exec_init();
	prctl(PR_GET_NAME, program.emulator_name);
	list_syscalls();
	uint64_t time = st_guest_time_before(&program.newest_clock);
	st_session_start(getpid(), time);
	if (program.follows_exec)
		st_ctf_put(&st_session.stream, ST_CTF_EXEC, time, NULL);
	pthread_atfork(lock, unlock, unlock);
	qemu_plugin_register_vcpu_syscall_cb(id, on_syscall);
	qemu_plugin_register_vcpu_syscall_ret_cb(id, on_result);
}

static bool take_argument(const char *name, const char *value, GError **error)
{
	if (!g_str_equal(name, "exec-at"))
		return st_fail(error, ST_ERROR_PARAMETER, "`%s` is not for user mode", name);
	program.follows_exec = true;
	program.newest_clock = g_ascii_strtoull(value, NULL, 10);
	return true;
}

const StGuestMode st_user_mode = {take_argument, start,	    find_code, describe,
				  on_block,	 on_branch, on_access, is_handler};
