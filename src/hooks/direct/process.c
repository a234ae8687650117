#include "hooks/direct/process.h"

#include <errno.h>
#include <linux/futex.h>
#include <pthread.h>
#include <stdatomic.h>
#include <sys/mman.h>
#include <unwind.h>

#include "hooks/direct/functions.h"
#include "hooks/direct/lanes.h"
#include "hooks/direct/threads.h"

StHookProcess st_process;

void *st_process_map_unforked(size_t bytes)
{
	void *memory = st_system_map(-1, 0, bytes, PROT_READ | PROT_WRITE);
	if (memory)
		madvise(memory, bytes, MADV_WIPEONFORK);
	return memory;
}

enum { FREE, HELD, CONTENDED };

/* Not a pthread mutex, since tracers wrap those. */
StShield st_process_lock(void)
{
	StShield shield = st_shield_raise();
	_Atomic uint32_t *lock = &st_process.own->lock;
	if (!atomic_compare_exchange_strong(lock, &(uint32_t){FREE}, HELD))
		while (atomic_exchange(lock, CONTENDED) != FREE)
			syscall(SYS_futex, lock, FUTEX_WAIT_PRIVATE, CONTENDED, NULL);
	return shield;
}

void st_process_unlock(const StShield *shield)
{
	if (atomic_exchange(&st_process.own->lock, FREE) == CONTENDED)
		syscall(SYS_futex, &st_process.own->lock, FUTEX_WAKE_PRIVATE, 1);
	st_shield_lower(shield);
}

static void before_fork(void)
{
	st_lane_bequeath(st_thread.lane, true);
}

static void after_fork_in_parent(void)
{
	st_lane_bequeath(st_thread.lane, false);
}

static void after_fork_in_child(void)
{
	ST_SHIELDED;
	/* qemu-user accepts MADV_WIPEONFORK and does nothing. */
	*st_process.own = (StUnforked){0};
	bool will_resume_hook = st_lane_disown(st_thread.lane);
	st_thread.fast = &st_no_lane;
	st_thread.lane = NULL;
	if (will_resume_hook && st_process_know())
		st_process_start();
}

/* In a static program the unwinder allocates a table once, which a hook must not: it may be in a
 * handler. */
static void prepare_unwinder(void)
{
#ifdef ST_STATIC
	_Unwind_FindEnclosingFunction(__builtin_return_address(0));
#endif
}

/* The first hook or the constructor gets here, whichever is first. */
static void configure(void)
{
	static _Atomic bool has_begun;
	ST_SHIELDED;
	if (atomic_exchange(&has_begun, true)) {
		while (!__atomic_load_n(&st_process.own, __ATOMIC_ACQUIRE) && !st_process.is_off)
			syscall(SYS_sched_yield);
		return;
	}
	StUnforked *own = st_settings_read(&st_process.settings)
				  ? st_process_map_unforked(sizeof *own)
				  : NULL;
	if (own) {
		pthread_atfork(before_fork, after_fork_in_parent, after_fork_in_child);
		prepare_unwinder();
		st_threads_configure();
	}
	st_process.is_off = !own;
	__atomic_store_n(&st_process.own, own, __ATOMIC_RELEASE);
}

bool st_process_know(void)
{
	if (!st_process.is_off && !st_process.own)
		configure();
	if (st_process.is_off || st_process.own->is_known)
		return !st_process.is_off;
	ST_LOCKED;
	if (!st_process.own->is_known) {
		st_process.generation++;
		st_process.parent_pid = st_process.pid;
		st_process.pid = getpid();
		__atomic_store_n(&st_process.own->is_known, true, __ATOMIC_RELEASE);
	}
	return true;
}

__attribute__((constructor)) static void know_early(void)
{
	st_process_know();
}

static const char *explain(int error)
{
	switch (error) {
	case ESTALE:
		return "it holds another trace; name a new folder";
	case ENOENT:
		return "the folder above it does not exist";
	case ENOSPC:
	case EDQUOT:
	case EFBIG:
		return "the disk is full";
	default:
		return "cannot write there";
	}
}

static bool open_trace(void)
{
	const StSettings *settings = &st_process.settings;
	StCtfTrace *trace = &st_process.trace;
	StCtfOptions options = {.only_joins = settings->has_record};
	if (!st_ctf_trace_open(trace, settings->output, &options) &&
	    !(settings->has_record && st_ctf_trace_open(trace, settings->later_output, &options))) {
		/* The recording may have ended long ago, and the program's output is its own. */
		if (!settings->has_record)
			st_settings_complain(settings->output, explain(errno));
		st_process.is_off = true;
		return false;
	}
	st_process.min_ticks = st_ctf_ticks(trace, settings->min_duration_ns);
	st_process.trigger_ticks = st_ctf_ticks(trace, settings->trigger_ns);
	return true;
}

bool st_process_start(void)
{
	StUnforked *own = st_process.own;
	StCtfTrace *trace = &st_process.trace;
	if (own->is_started || st_process.is_off)
		return !st_process.is_off;
	if (trace->state)
		st_ctf_trace_forked(trace);
	else if (!open_trace())
		return false;

	own->facts.trace = trace;
	st_ctf_stream_start(&own->facts, st_process.pid, st_process.pid, st_ctf_now(trace));
	/* It ends what an earlier program with this pid left open. */
	ST_FACT(ST_CTF_EXEC, {0});
	if (st_process.parent_pid)
		ST_FACT(ST_CTF_FORK, {st_process.pid}, {st_process.pid}, {st_process.parent_pid},
			{-1});
	if (*st_process.settings.filter && !st_process.settings.has_record)
		ST_FACT(ST_CTF_FILTERED, {.text = st_process.settings.filter});
	own->is_started = st_functions_announce_all(st_process.pid);
	st_process.is_off = !own->is_started;
	return own->is_started;
}

/* Hooks may still run after this, in other destructors and threads. */
__attribute__((destructor)) static void finish(void)
{
	if (!st_process_know() || !st_process.own->is_started)
		return;
	ST_LOCKED;
	st_threads_finish();
	if (!st_process.settings.has_record)
		st_ctf_trace_calibrate(&st_process.trace);
}
