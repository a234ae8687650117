#include "hooks/qemu/thread.h"

#include "base/error.h"

#define ADDRESS_BYTES 6
/* More than an `open` branch takes, with the longest name. */
#define RESTATED_CALL_BYTES 64

static inline bool is_short_address(uint64_t address)
{
	return address + (UINT64_C(1) << 47) < UINT64_C(1) << 48;
}

static void put_long_branch(StGuestThread *thread, StBranchKind kind, const StGuestCall *call,
			    uint64_t time)
{
	ST_CTF_PUT(&thread->stream, ST_CTF_LONG_BRANCH, time, {kind},
		   {call->return_address ? call->return_address - call->from : 0}, {call->from},
		   {call->entry}, {call->kind}, {.text = call->name});
}

/* `length` is that of the instruction, if the branch will be returned from. */
static inline void put_branch(StGuestThread *thread, StBranchKind kind, uint64_t from,
			      uint64_t length, uint64_t to, uint64_t time)
{
	StCtfStream *stream = &thread->stream;
	uint8_t *at;
	thread->counts->events++;
	if (G_UNLIKELY(!is_short_address(from) || !is_short_address(to))) {
		StGuestCall call = {.from = from, .return_address = from + length, .entry = to};
		put_long_branch(thread, kind, &call, time);
		return;
	}
	if (!from) {
		if ((at = st_ctf_begin(stream, ST_CTF_BRANCH_TO, time, 1 + ADDRESS_BYTES)))
			st_ctf_commit(stream, st_ctf_add(at, kind | to << 8, 1 + ADDRESS_BYTES),
				      time);
	} else if ((at = st_ctf_begin(stream, ST_CTF_BRANCH, time, 2 + 2 * ADDRESS_BYTES))) {
		at = st_ctf_add(at, kind | length << 8 | from << 16, 2 + ADDRESS_BYTES);
		st_ctf_commit(stream, st_ctf_add(at, to, ADDRESS_BYTES), time);
	}
}

/* The engine would take an unselected caller for one that was running when the trace began. */
static inline bool tells_caller(const StGuestThread *thread, const StGuestCall *call)
{
	return call > thread->calls && call[-1].is_written;
}

static void put_open_calls(StGuestThread *thread)
{
	StCtfStream *stream = &thread->stream;
	size_t room = st_ctf_max_event_bytes(stream) / RESTATED_CALL_BYTES;
	for (size_t i = thread->depth - MIN(thread->depth, room); i < thread->depth; i++)
		if (thread->calls[i].is_written)
			put_long_branch(thread, ST_BRANCH_OPEN, &thread->calls[i], stream->last);
}

static void put_switch(StGuestThread *thread, uint64_t time)
{
	ST_CTF_PUT(&thread->stream, ST_CTF_JUMP, time, {0}, {0},
		   {thread->coroutine ? thread->coroutine->id : 0});
}

static void restate(StCtfStream *stream)
{
	StGuestThread *thread = (StGuestThread *)stream;
	if (thread->own.tid)
		put_switch(thread, stream->last);
	put_open_calls(thread);
}

/* What is written from now on must not be taken back with a call that is open. */
static void keep_open_calls(StGuestThread *thread)
{
	for (size_t i = 0; st_session.min_duration && i < thread->depth; i++)
		thread->calls[i].stream_at = NULL;
}

void st_guest_thread_switch(StGuestThread *thread, StGuestStack *stack, uint64_t time)
{
	keep_open_calls(thread);
	StGuestStack *left = thread->coroutine ? thread->coroutine : &thread->own;
	g_free(left->calls); /* Only if two threads were taken to be on one stack. */
	*left = (StGuestStack){left->id,	 thread->calls, thread->depth,
			       thread->capacity, thread->tid,	thread->stream.epoch};
	thread->calls = g_steal_pointer(&stack->calls);
	thread->depth = stack->depth;
	thread->capacity = stack->capacity;
	stack->depth = stack->capacity = 0;
	thread->coroutine = stack->id ? stack : NULL;
	thread->has_coroutine_returned = false;
	put_switch(thread, time);
	if (stack->tid != thread->tid || stack->epoch != thread->stream.epoch)
		put_open_calls(thread);
}

void st_guest_thread_start(StGuestThread *thread, int32_t tid, uint64_t time)
{
	StEmulationTally *tally = st_session.tally;
	thread->tid = tid;
	thread->counts = &tally->rows[tally->threads++ % ST_EMULATION_TALLY_ROWS];
	thread->stream.trace = &st_session.trace;
	thread->stream.ring_bytes = st_session.ring_bytes;
	thread->stream.restate = restate;
	st_ctf_stream_start(&thread->stream, st_session.pid, tid, time);
}

void st_guest_thread_restart(StGuestThread *thread, int32_t tid, uint64_t time)
{
	thread->stream = (StCtfStream){0};
	keep_open_calls(thread);
	st_guest_thread_start(thread, tid, time);
}

void st_guest_thread_end(StGuestThread *thread, uint64_t time)
{
	st_guest_thread_unwind(thread, 0, time);
	st_ctf_put(&thread->stream, ST_CTF_THREAD_EXIT, time, NULL);
}

void st_guest_thread_clear(StGuestThread *thread)
{
	st_ctf_stream_close(&thread->stream);
	g_free(thread->calls);
	g_free(thread->own.calls);
}

/* Notes what is needed to take back the call that is about to be written. */
static inline void mark_start(StGuestThread *thread, StGuestCall *call)
{
	if (G_LIKELY(!st_session.min_duration))
		return;
	call->stream_at = thread->stream.at;
	call->stream_last = thread->stream.last;
	call->stream_epoch = thread->stream.epoch;
	call->stream_events = thread->counts->events;
}

static inline bool is_too_short(const StGuestThread *thread, const StGuestCall *call, uint64_t time)
{
	return call->stream_at && time - call->start < st_session.min_duration &&
	       call->stream_epoch == thread->stream.epoch && !thread->stream.lost;
}

static inline void write_entry(StGuestThread *thread, StGuestCall *call)
{
	static const StBranchKind kinds[ST_CALL_KINDS] = {
		[ST_CALL_FUNCTION] = ST_BRANCH_CALL,
		[ST_CALL_SYSTEM] = ST_BRANCH_SYSCALL,
		[ST_CALL_INTERRUPT] = ST_BRANCH_INTERRUPT,
	};
	uint64_t from = tells_caller(thread, call) ? call->from : 0;
	uint64_t length = from && call->return_address ? call->return_address - from : 0;
	uint64_t time = call->start;
	mark_start(thread, call);
	if (G_LIKELY(!call->name)) {
		put_branch(thread, kinds[call->kind], from, length, call->entry, time);
	} else {
		thread->counts->events++;
		put_long_branch(thread, kinds[call->kind],
				&(StGuestCall){call->kind, .from = from, .name = call->name}, time);
	}
	call->is_written = true;
	call->is_tail_called = false;
}

static inline void put_end(StGuestThread *thread, const StGuestCall *call, bool returns,
			   uint64_t time)
{
	static const StBranchKind kinds[ST_CALL_KINDS] = {
		[ST_CALL_FUNCTION] = ST_BRANCH_RETURN,
		[ST_CALL_SYSTEM] = ST_BRANCH_SYSRET,
		[ST_CALL_INTERRUPT] = ST_BRANCH_IRET,
	};
	/* Without a target, the engine ends the innermost call of that kind. */
	bool has_target = call->kind == ST_CALL_FUNCTION && tells_caller(thread, call);
	put_branch(thread, returns ? kinds[call->kind] : ST_BRANCH_UNWIND, 0, 0,
		   has_target ? call->return_address : 0, time);
}

static inline void write_end(StGuestThread *thread, StGuestCall *call, bool returns, uint64_t time)
{
	if (!call->is_written)
		return;
	if (!is_too_short(thread, call, time)) {
		put_end(thread, call, returns, time);
		call->is_written = false;
		/* Its callers are long too, so nothing that is open will be taken back. */
		if (G_UNLIKELY(st_session.min_duration))
			st_ctf_stream_look_ahead(&thread->stream);
		return;
	}
	st_ctf_set_end(&thread->stream, call->stream_at, call->stream_last);
	thread->counts->events = call->stream_events;
	/* The jump that was taken back had also ended the function before. */
	if (call->is_tail_called)
		put_end(thread, call, true, call->start);
	call->is_written = false;
}

static inline bool selects(const StGuestThread *thread, const StGuestCall *call,
			   const StGuestTarget *to)
{
	return to->place.is_selected || (call > thread->calls && call[-1].is_selected);
}

static inline StGuestCall *push(StGuestThread *thread, StCallKind kind, const StGuestBranch *branch,
				const StGuestTarget *to)
{
	/* Code that calls and never returns, such as a hand-made loop, must not use up memory. */
	if (G_UNLIKELY(thread->depth == ST_MAX_DEPTH))
		st_guest_thread_unwind(thread, 1, to->time);
	if (G_UNLIKELY(thread->depth == thread->capacity)) {
		thread->capacity = MAX(32, 2 * thread->capacity);
		thread->calls = g_renew(StGuestCall, thread->calls, thread->capacity);
	}
	StGuestCall *call = &thread->calls[thread->depth++];
	call->kind = kind;
	call->is_selected = selects(thread, call, to);
	call->is_written = call->is_hidden = false;
	call->from = branch->address;
	call->return_address = branch->next;
	call->entry = to->address;
	call->name = to->name;
	call->function = to->place.function;
	call->caller = branch->function;
	call->is_in_stub = to->place.is_stub;
	call->start = to->time;
	call->stack_pointer = 0;
	call->stream_at = NULL;
	return call;
}

StGuestCall *st_guest_thread_enter(StGuestThread *thread, StCallKind kind,
				   const StGuestBranch *branch, const StGuestTarget *to)
{
	StGuestCall *call = push(thread, kind, branch, to);
	if (G_LIKELY(call->is_selected))
		write_entry(thread, call);
	return call;
}

void st_guest_thread_infer(StGuestThread *thread, const StGuestTarget *to, bool tells)
{
	StGuestCall *call = push(thread, ST_CALL_FUNCTION, &(StGuestBranch){0}, to);
	if (call->is_selected && tells)
		put_branch(thread, ST_BRANCH_RESUME, 0, 0, to->address, to->time);
	call->is_written = call->is_selected && (tells || !st_session_selects_functions());
}

void st_guest_thread_jump(StGuestThread *thread, uint64_t from, const StGuestTarget *to)
{
	StGuestCall *call = st_guest_thread_top(thread);
	call->function = to->place.function;
	if (!to->place.is_start) {
		if (call->is_written)
			put_branch(thread, ST_BRANCH_JUMP, from, 0, to->address, to->time);
		return;
	}

	call->is_selected = selects(thread, call, to);
	if (!call->is_selected || (!call->is_in_stub && is_too_short(thread, call, to->time)))
		write_end(thread, call, true, to->time);
	if (!call->is_in_stub) {
		call->start = to->time;
		call->is_tail_called = true;
		mark_start(thread, call);
	}
	if (call->is_written)
		put_branch(thread, ST_BRANCH_JUMP, from, 0, to->address, to->time);
	call->entry = to->address;
	call->is_in_stub = to->place.is_stub;
	if (call->is_selected && !call->is_written)
		write_entry(thread, call);
}

void st_guest_thread_leave(StGuestThread *thread, uint64_t time)
{
	write_end(thread, st_guest_thread_top(thread), true, time);
	thread->depth--;
}

void st_guest_thread_unwind(StGuestThread *thread, uint32_t depth, uint64_t time)
{
	for (; thread->depth > depth; thread->depth--)
		write_end(thread, st_guest_thread_top(thread), false, time);
}

void st_guest_thread_pass_on(StGuestThread *thread, StBranchKind kind, uint64_t from,
			     const StGuestTarget *to, uint32_t depth)
{
	/* The engine cannot reason about a stack of which it has only the selected part. */
	if (st_session_selects_functions() && !(depth && thread->calls[depth - 1].is_written)) {
		st_guest_thread_unwind(thread, depth, to->time);
		return;
	}
	put_branch(thread, kind, from, 0, to->address, to->time);
	thread->depth = depth;
}
