#include "hooks/direct/threads.h"

#include <pthread.h>
#include <sys/prctl.h>

#include "hooks/direct/coroutines.h"
#include "hooks/direct/lanes.h"
#include "hooks/renames.h"
#include "hooks/stacks.h"

/* Handlers that interrupt hooks, one inside the other. */
#define MAX_NESTING 8

StLane st_no_lane;
_Thread_local StHookThread st_thread = {&st_no_lane};

static pthread_key_t exit_key;

/* Locked. */
static void note_name(int32_t pid, int32_t tid, char *known)
{
	char name[ST_NAME_BYTES] = "";
	syscall(SYS_prctl, PR_GET_NAME, name);
	if (!strcmp(name, known))
		return;
	memcpy(known, name, sizeof name);
	ST_FACT(ST_CTF_THREAD_NAME, {pid}, {tid}, {.text = name});
}

void st_hooks_renamed(int32_t tid, const char *name)
{
	if (!st_process_know() || !st_process.own->is_started || st_shield_is_up())
		return;
	char kept[ST_NAME_BYTES];
	st_line_add(&ST_LINE(kept), name);
	ST_LOCKED;
	ST_FACT(ST_CTF_THREAD_NAME, {getpid()}, {tid}, {.text = kept});
}

/* A forked child keeps its parent's open calls, and nothing else. */
static bool know_thread(StHookThread *thread)
{
	if (!st_process_know())
		return false;
	if (thread->generation != st_process.generation) {
		ST_SHIELDED;
		*thread = (StHookThread){&st_no_lane, thread->calls,
					 .generation = st_process.generation, .tid = gettid()};
		if (thread->calls.bottom)
			st_calls_copy(&thread->calls, &thread->calls);
	}
	return true;
}

/* Locked. */
static void dismiss_guests(StHookThread *thread)
{
	while (thread->guests) {
		StLane *guest = thread->guests;
		thread->guests = guest->next;
		st_lane_retire(guest);
	}
}

static void end_thread(void *unused)
{
	(void)unused;
	StHookThread *thread = &st_thread;
	/* Other destructors may have hooks, so this one asks to run again, after them. */
	if (!know_thread(thread) || !thread->lane ||
	    (++thread->destructor_rounds < PTHREAD_DESTRUCTOR_ITERATIONS &&
	     !pthread_setspecific(exit_key, thread)))
		return;
	ST_LOCKED;
	note_name(st_process.pid, thread->tid, thread->name);
	if (!thread->has_lasting_guest)
		dismiss_guests(thread);
	st_lane_end_thread(thread->lane);
	st_lane_retire(thread->lane);
	st_calls_clear(&thread->calls);
	thread->lane = NULL;
	thread->fast = &st_no_lane;
}

void st_threads_configure(void)
{
	pthread_key_create(&exit_key, end_thread);
}

void st_threads_finish(void)
{
	StHookThread *thread = &st_thread;
	if (thread->generation == st_process.generation && thread->lane &&
	    thread->tid == gettid()) {
		note_name(st_process.pid, thread->tid, thread->name);
		st_lane_trim(thread->lane);
	}
	for (StLane *lane = st_process.own->spare_lanes; lane; lane = lane->next)
		st_lane_trim(lane);
}

static StLane *begin_thread(StHookThread *thread)
{
	ST_LOCKED;
	if (thread->lane || !st_process_start() ||
	    (!thread->calls.bottom && !st_calls_init(&thread->calls, 0)))
		return thread->lane;
	note_name(st_process.pid, thread->tid, thread->name);
	pthread_setspecific(exit_key, thread);
	thread->lane = st_lane_new();
	if (thread->lane)
		st_lane_start(thread->lane, st_process.pid, thread->tid, &thread->calls);
	return thread->lane;
}

static StLane *find_guest(const StHookThread *thread, int32_t tid)
{
	StLane *guest = __atomic_load_n(&thread->guests, __ATOMIC_ACQUIRE);
	while (guest && __atomic_load_n(&guest->guest_tid, __ATOMIC_RELAXED) != tid)
		guest = guest->next;
	return guest;
}

/* Other guests may be walking the list, so an ended one stays in it, for the next to take. */
static StLane *begin_guest(StHookThread *thread, int32_t tid, const StCalls *inherited)
{
	ST_LOCKED;
	StLane *guest = find_guest(thread, tid);
	if (guest || !st_process_start())
		return guest;
	if (!(guest = find_guest(thread, 0))) {
		if (!(guest = st_lane_new()))
			return NULL;
		guest->next = thread->guests;
		__atomic_store_n(&thread->guests, guest, __ATOMIC_RELEASE);
	}
	int32_t pid = getpid();
	if (pid != st_process.pid) {
		ST_FACT(ST_CTF_FORK, {pid}, {tid}, {st_process.pid}, {thread->tid});
		st_functions_announce_all(pid);
	}
	note_name(pid, tid, (char[ST_NAME_BYTES]){""});
	st_calls_move(&guest->own, guest->own.bottom);
	if (inherited && inherited->bottom)
		st_calls_copy(&guest->own, inherited);
	st_lane_start(guest, pid, tid, &guest->own);
	guest->guest_tid = tid;
	return guest;
}

void st_thread_expect_guest(bool is_lasting)
{
	StHookThread *thread = &st_thread;
	if (!know_thread(thread))
		return;
	thread->has_guest = true;
	thread->has_lasting_guest |= is_lasting;
	thread->fast = &st_no_lane;
}

void st_thread_begin_clone(void)
{
	StHookThread *thread = &st_thread;
	if (!know_thread(thread))
		return;
	if (!thread->has_guest)
		st_calls_move(&thread->calls, thread->calls.bottom);
	else if (st_process.own->is_started)
		begin_guest(thread, gettid(), NULL);
}

void st_thread_end_clone(void)
{
	StLane *guest = st_thread.has_guest ? find_guest(&st_thread, gettid()) : NULL;
	if (!guest)
		return;
	ST_LOCKED;
	st_lane_end_thread(guest);
	guest->guest_tid = 0;
}

/* The first lane of the task that is running. */
static StLane *find_first_lane(StHookThread *thread)
{
	if (thread->has_guest) {
		int32_t tid = gettid();
		if (tid != thread->tid) {
			StLane *guest = find_guest(thread, tid);
			return guest ? guest : begin_guest(thread, tid, &thread->calls);
		}
		if (!thread->has_lasting_guest) {
			ST_LOCKED;
			dismiss_guests(thread);
			thread->has_guest = false;
		}
	}
	return thread->lane ? thread->lane : begin_thread(thread);
}

/* Whether a handler has jumped out of the hook that made the lane busy, and is now at `sp`. */
static bool is_abandoned(const StLane *lane, uintptr_t sp)
{
	if (lane->calls->id != st_stacks.coroutine.base)
		return false;
	bool was_on_signal_stack = st_stack_holds(st_stacks.signal, lane->guard);
	if (was_on_signal_stack != st_stack_holds(st_stacks.signal, sp))
		return was_on_signal_stack;
	return sp >= lane->guard;
}

/* The calls of the running stack, unless an interrupted hook is at work on them. */
static StCalls *choose_calls(StLane *first, StLane *lane)
{
	uintptr_t id = st_stacks.coroutine.base;
	const StCalls *interrupted = NULL;
	for (const StLane *outer = first; outer != lane; outer = outer->nested)
		if (outer->calls->id == id)
			interrupted = outer->calls;
	if (!interrupted)
		return id ? st_coroutines_find(id) : first->home;

	StCalls *own = &lane->own;
	if (own->top == own->bottom) {
		own->id = id;
		own->bottom->flags = interrupted->top->flags & ST_FRAME_INHERITED;
		own->bottom->depth = interrupted->top->depth;
	}
	return own;
}

static StLane *find_idle_lane(StLane *lane, uintptr_t sp)
{
	for (int level = 0; lane && lane->guard != ST_LANE_IDLE; level++) {
		if (is_abandoned(lane, sp)) {
			st_lane_recover(lane);
			break;
		}
		lane = level < MAX_NESTING ? st_lane_nest(lane) : NULL;
	}
	return lane;
}

StLane *st_thread_take_lane(uintptr_t sp)
{
	StHookThread *thread = &st_thread;
	if (st_process.is_off || st_shield_is_up() || !know_thread(thread))
		return NULL;
	StLane *first = find_first_lane(thread);
	StLane *lane = find_idle_lane(first, sp);
	StCalls *calls = lane ? choose_calls(first, lane) : NULL;
	if (!calls) {
		if (!st_process.is_off)
			st_ctf_trace_count_loss(&st_process.trace, st_process.pid, thread->tid,
						st_ctf_now(&st_process.trace));
		return NULL;
	}
	/* A handler that comes between these lines leaves the lane as it found it, but for `calls`.
	 */
	lane->calls = calls;
	ST_FENCE();
	lane->guard = sp;
	ST_FENCE();
	lane->calls = calls;
	return lane;
}

void st_thread_give_back(StLane *lane)
{
	StHookThread *thread = &st_thread;
	if (lane->home)
		lane->calls = lane->home;
	ST_FENCE();
	lane->guard = ST_LANE_IDLE;
	bool is_plain = !thread->has_guest && !st_stacks.coroutine.size && thread->lane &&
			st_process.trace.uses_counter;
	thread->fast = is_plain ? thread->lane : &st_no_lane;
}
