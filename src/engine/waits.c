#include "engine/waits.h"

#include "engine/instants.h"
#include "engine/stack.h"

/* Two clocks may put a thread's last record this long after it has left its CPU. */
#define SKEW_NS 20000
#define MAX_HELD 8

typedef struct {
	StThread *thread; /* NULL if it is unknown, or no thread. */
	int64_t time_ns;
	bool has_come;
	const char *cause;
	uint64_t object;
} Wake;

/* Where a thread waits. It is counted by GRcBox, as one wait may block several times. */
typedef struct {
	const char *problem;
	uint32_t n_frames;
	StFrame frames[];
} Place;

/* What ended the state before this one: by the scheduler's account, and by the lock's. */
typedef struct {
	int64_t time_ns;
	StState state;
	Wake wake, lock;
	Place *place; /* Of the new state, or NULL. */
} Change;

typedef struct StWaitState {
	StState state; /* As the last event gave it. */
	int64_t since_ns;
	Change held[MAX_HELD];
	size_t n_held;
	Wake wake; /* The scheduler's, for the present wait. */

	/* The lock that it waits for, if `lock.cause` is set. */
	Wake lock;
	int64_t lock_since_ns;
	Place *place; /* Of the call that it waits in, or NULL. */
	/* Its states are from a tracer that reports every loss. */
	bool is_complete;
} StWaitState;

static StState latest_state(const StWaitState *waits)
{
	return waits->n_held ? waits->held[waits->n_held - 1].state : waits->state;
}

static void emit(StThread *thread, const Change *change)
{
	StWaitState *waits = thread->waits;
	int64_t time_ns = st_stack_advance(thread, change->time_ns);
	const StOpenCall *top = st_stack_top(thread);
	StEvent event = {
		.kind = ST_EVENT_STATE,
		.call_kind = top ? top->kind : ST_CALL_FUNCTION,
		.state = change->state,
		.past_state = waits->state,
		.start_ns = waits->state ? waits->since_ns : time_ns,
	};
	/* The lock that it waited for says more than the scheduler's wake-up. */
	const Wake *wake = change->lock.cause ? &change->lock : &change->wake;
	const Wake *waker = wake->thread ? wake : &change->wake;
	StArg lock = {"object", ST_ARG_HEX, .bits = wake->object};
	if (waits->state == ST_STATE_BLOCKED) {
		event.name = wake->cause;
		event.args = &lock;
		event.n_args = wake->object != 0;
		event.wake_ns =
			waker->has_come ? CLAMP(waker->time_ns, event.start_ns, time_ns) : time_ns;
	}
	if (waits->state == ST_STATE_BLOCKED && waker->thread) {
		if (!waker->thread->track.id)
			st_world_assign_ids(waker->thread);
		event.peer = &waker->thread->track;
		event.count = ++thread->engine->n_wakes;
	}
	if (change->place && !top) {
		event.frames = change->place->frames;
		event.n_frames = change->place->n_frames;
		event.problem = change->place->problem;
	}
	waits->state = change->state;
	waits->since_ns = time_ns;
	st_stack_put(thread, &event);
}

/* Puts the events of the first `count` changes that are held. */
static void release(StThread *thread, size_t count)
{
	StWaitState *waits = thread->waits;
	for (size_t i = 0; i < count; i++) {
		emit(thread, &waits->held[i]);
		g_clear_pointer(&waits->held[i].place, g_rc_box_release);
	}
	waits->n_held -= count;
	memmove(waits->held, waits->held + count, waits->n_held * sizeof(Change));
	thread->is_away = waits->n_held || waits->lock.cause;
}

static void end_lock_wait(StThread *thread)
{
	StWaitState *waits = thread->waits;
	release(thread, waits->n_held - st_state_is_off_cpu(latest_state(waits)));
	waits->lock = (Wake){0};
	thread->is_away = waits->n_held;
}

/* A long wait for a lock may be pre-empted often. Those changes need no waker, and go first. */
static void change_state(StThread *thread, StState state, int64_t time_ns)
{
	StWaitState *waits = thread->waits;
	if (state == latest_state(waits))
		return;
	if (waits->n_held == MAX_HELD)
		release(thread, MAX_HELD / 2);
	Place *place =
		waits->place && st_state_is_off_cpu(state) ? g_rc_box_acquire(waits->place) : NULL;
	waits->held[waits->n_held++] = (Change){time_ns, state, waits->wake, waits->lock, place};
	waits->wake = (Wake){0};
	release(thread, waits->lock.cause ? 0 : waits->n_held - st_state_is_off_cpu(state));
}

/* `record` shows that the thread runs. */
static void resume(StThread *thread, const StRecord *record)
{
	StWaitState *waits = thread->waits;
	int64_t time_ns = st_time_clamp(record->time_ns);
	Change *left = waits->n_held ? &waits->held[waits->n_held - 1] : NULL;
	if (!left || !st_state_is_off_cpu(left->state) || time_ns <= left->time_ns + SKEW_NS)
		return;
	/*
	 * No record has said so. That record may come a moment later, from another clock or behind
	 * a sample. Otherwise it is lost, and the wait's length too.
	 */
	const StOpenCall *top = st_stack_top(thread);
	bool comes_later = waits->is_complete || record->kind == ST_RECORD_SAMPLE ||
			   (top && top->kind == ST_CALL_WAIT);
	if (!comes_later) {
		left->state = ST_STATE_UNKNOWN;
		g_clear_pointer(&left->place, g_rc_box_release);
	}
	change_state(thread, ST_STATE_RUNNING, time_ns);
}

static Wake read_wake(StThread *thread, const StRecord *record)
{
	StEngine *engine = thread->engine;
	Wake wake = {
		.time_ns = st_time_clamp(record->time_ns) -
			   (int64_t)MIN(record->duration_ns, ST_TIME_LIMIT_NS),
		.has_come = !record->object || record->duration_ns,
		.object = record->object,
	};
	if (record->name && *record->name)
		wake.cause = st_symbols_keep(engine->symbols, record->name);
	StRecord ids = {ST_RECORD(record->kind, 0, record->waker_pid, record->waker_tid, 0)};
	if (record->waker_tid > 0)
		wake.thread = st_world_thread_by_tid(engine, thread->key.recording, &ids);
	return wake;
}

/*
 * A thread may block several times in one wait, and `release` ended only one of those: the first
 * that was not over by then. Before that, other threads may have held the lock. After it, a thread
 * whose condition was signalled waits to have its mutex back.
 */
static void credit_release(StWaitState *waits, const Wake *release)
{
	Change *ended = NULL;
	StState before = waits->state;
	for (size_t i = 0; i < waits->n_held; before = waits->held[i++].state) {
		Change *change = &waits->held[i];
		if (before != ST_STATE_BLOCKED)
			continue;
		if (!ended || ended->time_ns < release->time_ns)
			ended = change;
		else if (g_str_equal(release->cause, "condition"))
			change->lock = (Wake){.cause = "mutex"};
	}
	if (ended)
		ended->lock = *release;
}

static void put_wake(StThread *thread, const StRecord *record)
{
	StWaitState *waits = thread->waits;
	Wake wake = read_wake(thread, record);
	if (!waits->lock.cause || record->object != waits->lock.object) {
		if (latest_state(waits) == ST_STATE_BLOCKED)
			waits->wake = wake;
		return;
	}

	wake.cause = waits->lock.cause;
	/* With no context switches, the wait for the lock is all that is known of its state. */
	if (!waits->state && !waits->n_held) {
		change_state(thread, ST_STATE_BLOCKED, waits->lock_since_ns);
		change_state(thread, ST_STATE_UNKNOWN, record->time_ns);
	} else if (st_state_is_off_cpu(latest_state(waits))) {
		resume(thread, record);
	}
	credit_release(waits, &wake);
	end_lock_wait(thread);
	g_clear_pointer(&waits->place, g_rc_box_release);
}

static void put_wait(StThread *thread, const StRecord *record)
{
	StWaitState *waits = thread->waits;
	if (thread->is_away)
		st_waits_see(thread, record);
	end_lock_wait(thread);
	if (!record->object)
		return;
	const char *cause = record->name && *record->name ? record->name : "lock";
	waits->lock = (Wake){.cause = st_symbols_keep(thread->engine->symbols, cause),
			     .object = record->object};
	waits->lock_since_ns = record->time_ns;
	thread->is_away = true;
}

static void put_place(StThread *thread, const StRecord *record)
{
	g_clear_pointer(&thread->waits->place, g_rc_box_release);
	if (!record->n_frames)
		return;
	StEvent named = st_instant_name_frames(thread, record);
	size_t bytes = named.n_frames * sizeof(StFrame);
	Place *place = thread->waits->place = g_rc_box_alloc(sizeof(Place) + bytes);
	place->problem =
		named.problem ? st_symbols_keep(thread->engine->symbols, named.problem) : NULL;
	place->n_frames = named.n_frames;
	memcpy(place->frames, named.frames, bytes);
}

/* A signal handler may leave a waiting call by longjmp(), and no record tells of that. */
void st_waits_see_sample(StThread *thread, const StEvent *sample)
{
	const Place *place = thread->waits->place;
	for (uint32_t i = 0; place && i < sample->n_frames; i++)
		if (sample->frames[i].function == place->frames[place->n_frames - 1].function)
			return;
	g_clear_pointer(&thread->waits->place, g_rc_box_release);
}

void st_waits_put(StThread *thread, const StFeed *feed, const StRecord *record)
{
	if (!thread->waits)
		thread->waits = g_new0(StWaitState, 1);
	if (record->kind == ST_RECORD_SAMPLE) {
		put_place(thread, record);
	} else if (record->kind == ST_RECORD_WAIT) {
		put_wait(thread, record);
	} else if (record->kind == ST_RECORD_WAKE) {
		put_wake(thread, record);
	} else if (record->state == ST_STATE_UNKNOWN) {
		/* It may have been killed, and then its wait for a lock has ended too. */
		st_waits_forget(thread, st_time_clamp(record->time_ns));
	} else {
		thread->waits->is_complete = feed->info.is_companion && !feed->info.advice;
		change_state(thread, record->state, st_time_clamp(record->time_ns));
	}
}

void st_waits_see(StThread *thread, const StRecord *record)
{
	StWaitState *waits = thread->waits;
	resume(thread, record);
	/* The events of its track must stay in order, so what is over can wait no longer. */
	release(thread, waits->n_held - st_state_is_off_cpu(latest_state(waits)));
}

void st_waits_forget(StThread *thread, int64_t time_ns)
{
	if (!thread->waits)
		return;
	/* A wait that never ends is what a user who looks for a deadlock wants to see. */
	StWaitState *waits = thread->waits;
	if (waits->lock.cause && !waits->state && !waits->n_held)
		change_state(thread, ST_STATE_BLOCKED, waits->lock_since_ns);
	change_state(thread, ST_STATE_UNKNOWN, time_ns);
	end_lock_wait(thread);
	g_clear_pointer(&waits->place, g_rc_box_release);
}

void st_waits_free(StWaitState *waits)
{
	for (size_t i = 0; i < waits->n_held; i++)
		g_clear_pointer(&waits->held[i].place, g_rc_box_release);
	g_clear_pointer(&waits->place, g_rc_box_release);
	g_free(waits);
}
