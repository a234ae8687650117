#include "hooks/direct/calls.h"

#include <sys/mman.h>
#include <sys/param.h>

#define FIRST_FRAMES (4096 / sizeof(StHookFrame))
#define FULL_ENTRY_BYTES 25
#define FULL_EXIT_BYTES 17

static size_t capacity(const StCalls *calls)
{
	return calls->limit - calls->bottom + 1;
}

static bool resize(StCalls *calls, size_t count)
{
	ST_SHIELDED;
	StHookFrame *frames = st_system_map(-1, 0, count * sizeof *frames, PROT_READ | PROT_WRITE);
	if (!frames)
		return false;
	size_t depth = calls->top - calls->bottom;
	if (calls->bottom) {
		memcpy(frames, calls->bottom, (depth + 1) * sizeof *frames);
		st_system_unmap(calls->bottom, capacity(calls) * sizeof *frames);
	}
	calls->bottom = frames;
	calls->limit = frames + count - 1;
	st_calls_move(calls, frames + depth);
	return true;
}

bool st_calls_init(StCalls *calls, uintptr_t id)
{
	*calls = (StCalls){.id = id};
	if (!resize(calls, FIRST_FRAMES))
		return false;
	*calls->bottom = (StHookFrame){.address = UINTPTR_MAX,
				       .flags = st_process.settings.needs_root ? 0 : ST_IS_ROOT};
	return true;
}

void st_calls_copy(StCalls *calls, const StCalls *original)
{
	size_t depth = original->top - original->bottom;
	if (depth >= capacity(calls) && !resize(calls, capacity(original)))
		return;
	for (size_t i = 0; i <= depth; i++) {
		calls->bottom[i] = original->bottom[i];
		calls->bottom[i].entry_end = NULL;
		if (calls != original)
			calls->bottom[i].flags &= ~ST_FRAME_HOLDS_SWITCH;
	}
	calls->listed_by = NULL;
	st_calls_move(calls, calls->bottom + depth);
}

void st_calls_clear(StCalls *calls)
{
	st_system_unmap(calls->bottom, capacity(calls) * sizeof(StHookFrame));
	*calls = (StCalls){0};
}

/* Returns false if the list is too long for a packet. */
static bool list(StLane *lane, StCalls *calls, uint64_t time)
{
	StCtfStream *stream = &lane->stream;
	calls->listed_by = lane;
	calls->listed_epoch = stream->epoch;
	size_t count = calls->top->depth - calls->bottom->depth, bytes = 12 + 8 * count;
	if (bytes > st_ctf_max_event_bytes(stream)) {
		for (StHookFrame *frame = calls->top; frame > calls->bottom; frame--)
			frame->flags |= ST_FRAME_UNLISTED;
		return false;
	}
	uint8_t *at = st_ctf_begin(stream, ST_CTF_OPEN_CALLS, time, bytes);
	if (!at)
		return false;
	at = st_ctf_add(st_ctf_add(at, calls->id, 8), count, 4);
	for (const StHookFrame *frame = calls->top; frame > calls->bottom; frame--)
		if (frame->flags & ST_FRAME_KEPT)
			at = st_ctf_add(at, frame->function, 8);
	st_ctf_commit(stream, at, time);
	return true;
}

/* A reader that skips this packet would miss a coroutine that sleeps on. */
static void list_coroutine(StLane *lane, uint64_t time)
{
	StCalls *calls = lane->calls;
	if (!calls->id || calls == &lane->own ||
	    (calls->listed_by == lane && calls->listed_epoch == lane->stream.epoch))
		return;
	list(lane, calls, time);
	if (lane->stream.end)
		lane->stream.packet->flags &= ~ST_CTF_SKIPPABLE;
}

void st_calls_restate(StCtfStream *stream)
{
	StLane *lane = (StLane *)stream;
	bool is_first = stream->packet->content_bits == 8 * sizeof(StCtfPacket);
	if (lane->home) {
		bool is_listed = list(lane, lane->home, stream->last);
		if (is_first)
			stream->packet->flags =
				ST_CTF_SKIPPABLE | (is_listed ? ST_CTF_RESTATES : 0);
	}
	/* Otherwise the next hook lists it: another thread may have run it since `last`. */
	if (lane->calls->listed_by == lane)
		list_coroutine(lane, stream->last);
}

/* Writes the entry of `frame`, and returns its end or NULL. */
static uint8_t *write_entry(StLane *lane, const StHookFrame *frame, StEnd begin,
			    const StValues *values, uint64_t time)
{
	/* An inlined function reports its host's return address. */
	bool is_inlined = frame->address && frame->address == frame[-1].address;
	uintptr_t site = is_inlined ? frame->hook_site : frame->call_site;
	uintptr_t stack = lane->calls->id;
	const StPlan *plan = st_calls_find_plan(frame, ST_PLAN_ARGUMENTS, values);
	uint8_t *at;
	if (!stack && !begin && !plan && !((frame->function | site) >> 48)) {
		at = st_ctf_begin(&lane->stream, ST_CTF_ENTRY, time, ST_ENTRY_BYTES);
		return at ? st_ctf_add(st_ctf_add(at, frame->function, 6), site, 6) : NULL;
	}
	at = st_ctf_begin(&lane->stream, plan ? plan->event_id + 1 : ST_CTF_FULL_ENTRY, time,
			  FULL_ENTRY_BYTES + (plan ? plan->max_bytes : 0));
	if (!at)
		return NULL;
	at = st_ctf_add(st_ctf_add(at, begin, 1), frame->function, 8);
	at = st_ctf_add(st_ctf_add(at, site, 8), stack, 8);
	return plan ? st_values_copy(plan, values, lane, at) : at;
}

static uint8_t *write_exit(StLane *lane, StEnd end, const StValues *values, uint64_t time)
{
	StCtfStream *stream = &lane->stream;
	const StCalls *calls = lane->calls;
	const StPlan *plan = st_calls_find_plan(calls->top, ST_PLAN_RESULT, end ? NULL : values);
	/* This begins the next packet if need be, which may find the stack too deep to list. */
	uint8_t *at = st_ctf_begin(stream, plan ? plan->event_id + 1 : ST_CTF_FULL_EXIT, time,
				   FULL_EXIT_BYTES + (plan ? plan->max_bytes : 0));
	if (!at)
		return NULL;
	bool is_unlisted = calls->top->flags & ST_FRAME_UNLISTED;
	if (calls->id || plan || is_unlisted) {
		at = st_ctf_add(st_ctf_add(at, end, 1), is_unlisted ? calls->top->function : 0, 8);
		at = st_ctf_add(at, calls->id, 8);
		return plan ? st_values_copy(plan, values, lane, at) : at;
	}
	if (end)
		return st_ctf_add(st_ctf_begin(stream, ST_CTF_ODD_EXIT, time, 1), end, 1);
	return st_ctf_begin(stream, ST_CTF_EXIT, time, 0);
}

static void turn_switch(StLane *lane, StHookFrame *frame)
{
	lane->idle_calls = 0;
	if (st_calls_needs_switch(frame)) {
		st_switch_hold();
		frame->flags |= ST_FRAME_HOLDS_SWITCH;
	} else {
		st_switch_turn_off();
	}
}

static void push(StLane *lane, const StHookCall *call, uintptr_t address, unsigned verdict,
		 StEnd begin, const StValues *values, uint64_t time)
{
	StCalls *calls = lane->calls;
	StHookFrame *frame = st_calls_prepare(calls->top, call, address, verdict);
	if (!st_calls_pass_switch(lane, frame)) {
		turn_switch(lane, frame);
		/* That was no part of this call, unless it ends here too. */
		time = begin ? time : st_ctf_now(&st_process.trace);
	}
	if (verdict & ST_HAS_VALUES && !(frame->row = st_function_find_row(call->function)))
		frame->row = st_function_learn_row(call->function);
	frame->start = time;
	frame->entry_end = NULL;
	uint8_t *end =
		frame->flags & ST_FRAME_KEPT ? write_entry(lane, frame, begin, values, time) : NULL;
	if (!end) {
		st_calls_move(calls, frame);
		return;
	}
	if (!begin)
		st_calls_note_entry(lane, frame, end, time);
	st_calls_publish(lane, calls, frame, end, MAX(time, lane->stream.last));
}

static void pull_trigger(StLane *lane, uint64_t time)
{
	StCtfTrace *trace = &st_process.trace;
	if (trace->state->triggers++ >= st_process.settings.trigger_count)
		return;
	st_ctf_trace_save_rings(trace);
	ST_CTF_PUT(&lane->stream, ST_CTF_MARK, time, {.text = "trigger"}, {lane->calls->id});
}

static void end_top(StLane *lane, StEnd how, const StValues *values, uint64_t time)
{
	StCalls *calls = lane->calls;
	StHookFrame *top = calls->top;
	if (top->flags & ST_IS_TRIGGER && time > top->start &&
	    time - top->start >= st_process.trigger_ticks)
		pull_trigger(lane, time);
	bool is_kept = top->flags & ST_FRAME_KEPT;
	if (is_kept && st_calls_take_back(lane, calls, time))
		return;
	uint8_t *end = is_kept ? write_exit(lane, how, values, time) : NULL;
	if (!end) {
		st_calls_move(calls, top - 1);
		return;
	}
	st_calls_publish(lane, calls, top - 1, end, MAX(time, lane->stream.last));
	/* Every open call is now too long to be taken back. */
	if (st_process.min_ticks && time - top->start >= st_process.min_ticks)
		st_ctf_stream_look_ahead(&lane->stream);
}

static void pop(StLane *lane, StEnd how, const StValues *values, uint64_t time)
{
	bool holds_switch = lane->calls->top->flags & ST_FRAME_HOLDS_SWITCH;
	end_top(lane, how, values, time);
	if (holds_switch)
		st_switch_release();
}

static void unwind(StLane *lane, const StHookFrame *survivor, uint64_t time)
{
	while (lane->calls->top > survivor)
		pop(lane, ST_END_UNWOUND, NULL, time);
}

/* The time of a hook's events. What comes before them is written first. */
static uint64_t begin_events(StLane *lane)
{
	uint64_t time = st_ctf_now(&st_process.trace);
	list_coroutine(lane, time);
	return time;
}

/* Stacks grow down, and a call on a signal stack has the address 0. */
static StHookFrame *skip_deeper(StHookFrame *frame, uintptr_t address)
{
	while (frame->address < address)
		frame--;
	return frame;
}

/* The innermost call that is still open when `call` begins. */
static const StHookFrame *find_caller(StHookFrame *top, const StHookCall *call, uintptr_t address)
{
	top = skip_deeper(top, address);
	while (address && top->address == address && !st_calls_is_inlined(top, call))
		top--;
	return top;
}

static bool prepare_entry(StLane *lane, uintptr_t function, unsigned *verdict)
{
	StCalls *calls = lane->calls;
	*verdict = st_function_find(function);
	if (!*verdict)
		*verdict = st_function_learn(function);
	if (calls->top < calls->limit || resize(calls, 4 * capacity(calls)))
		return true;
	st_ctf_trace_count_loss(&st_process.trace, lane->stream.pid, lane->stream.tid,
				st_ctf_now(&st_process.trace));
	return false;
}

void st_calls_enter(StLane *lane, const StHookCall *call, uintptr_t address, const StValues *values)
{
	unsigned verdict;
	if (!prepare_entry(lane, call->function, &verdict))
		return;
	uint64_t time = begin_events(lane);
	unwind(lane, find_caller(lane->calls->top, call, address), time);
	push(lane, call, address, verdict, ST_END_SEEN, values, time);
}

static const StHookFrame *find_ended(const StCalls *calls, const StHookCall *call,
				     uintptr_t address)
{
	uintptr_t function = call->function;
	const StHookFrame *alive = skip_deeper(calls->top, address);
	for (const StHookFrame *frame = alive; frame > calls->bottom; frame--) {
		if (address && frame->address != address)
			break;
		if (function ? frame->function == function : frame->sp == call->sp)
			return frame;
	}
	if (!function)
		return NULL;
	/* gcc may split a function, and leave its entry in one frame and its exit in another. */
	if (alive->function == function)
		return alive;
	return calls->top->function == function ? calls->top : NULL;
}

void st_calls_leave(StLane *lane, const StHookCall *call, uintptr_t address, StEnd end,
		    const StValues *values)
{
	StCalls *calls = lane->calls;
	const StHookFrame *ended = find_ended(calls, call, address);
	unsigned verdict = 0;
	if (!ended && (!call->function || !prepare_entry(lane, call->function, &verdict)))
		return;
	uint64_t time = begin_events(lane);
	unwind(lane, ended ? ended : skip_deeper(calls->top, address), time);
	/* It was taken for dead, as when stacks are switched by means that we do not see. */
	if (!ended)
		push(lane, call, address, verdict, ST_END_INFERRED, NULL, time);
	pop(lane, end, values, time);
}

/*
 * clang runs no exit hooks for an exception. Only debug information tells which of the calls that
 * are inlined in the catching frame it has ended, so the reader gets to decide.
 */
static void leave_inlined_to_reader(StLane *lane, const StHookFrame *host, uintptr_t site,
				    uint64_t time)
{
	StHookFrame *top = lane->calls->top;
	if (top->depth == host->depth || !(host->flags & ST_FRAME_KEPT))
		return;
	bool ends_with_entry = st_process.min_ticks && top->entry_end == lane->stream.at;
	ST_CTF_PUT(&lane->stream, ST_CTF_JUMP, time, {site}, {top->depth - host->depth},
		   {lane->calls->id});
	if (ends_with_entry)
		top->entry_end = lane->stream.at;
}

void st_calls_land(StLane *lane, uintptr_t sp, uintptr_t site, bool is_catch)
{
	uint64_t time = begin_events(lane);
	const StHookFrame *top = skip_deeper(lane->calls->top, sp + 1), *host = top;
	while (host > lane->calls->bottom && host[-1].address == top->address)
		host--;
	/* A function that calls setjmp() is never inlined. */
	unwind(lane, !is_catch && top->sp == sp ? host : top, time);
	if (site)
		leave_inlined_to_reader(lane, host, site, time);
}
