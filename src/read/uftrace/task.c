#include "read/uftrace/task.h"

#include "base/text.h"
#include "base/uftrace-format.h"

StUftraceTask *st_uftrace_task_new(int64_t tid, StUftraceProcess *process)
{
	StUftraceTask *task = g_new(StUftraceTask, 1);
	*task = (StUftraceTask){.tid = tid,
				.cpu = ST_ID_NONE,
				.process = process,
				.frames = g_array_new(FALSE, FALSE, sizeof(StUftraceFrame)),
				.shallowest = INT32_MAX,
				.states_from_ns = INT64_MAX,
				.rebuilt_ns = -1,
				.dropped_ns = -1};
	g_ptr_array_add(process->tasks, task);
	return task;
}

void st_uftrace_task_free(StUftraceTask *task)
{
	g_array_unref(task->frames);
	g_free(task);
}

static void end_off_cpu(StUftraceTask *task, int64_t time_ns, StHow how, StCollector *collector)
{
	if (task->is_off_cpu)
		st_record_put(
			collector,
			&(StRecord){ST_UFTRACE_RECORD(ST_RECORD_EXIT, time_ns, task), .how = how});
	task->is_off_cpu = false;
}

static void set_state(StUftraceTask *task, StState state, int64_t time_ns, StCollector *collector)
{
	if (state == task->state)
		return;
	task->state = state;
	task->state_ns = time_ns;
	st_record_put(collector, &(StRecord){ST_UFTRACE_RECORD(ST_RECORD_STATE, time_ns, task),
					     .state = state});
}

/* If the task seemed to be off the CPU, its return is missing, and nothing says when that was. */
static void find_running(StUftraceTask *task, int64_t time_ns, StCollector *collector)
{
	if (task->state != ST_STATE_RUNNING)
		set_state(task, ST_STATE_UNKNOWN, task->state_ns, collector);
	set_state(task, ST_STATE_RUNNING, time_ns, collector);
}

void st_uftrace_task_lose_switches(StUftraceTask *task, int64_t from_ns, int64_t until_ns,
				   StCollector *collector)
{
	set_state(task, ST_STATE_UNKNOWN, from_ns, collector);
	task->states_from_ns = MAX(task->states_from_ns, until_ns);
}

void st_uftrace_task_resume(StUftraceTask *task, int64_t time_ns, StCollector *collector)
{
	if (G_UNLIKELY(!task->is_named)) {
		st_record_put(collector,
			      &(StRecord){ST_UFTRACE_RECORD(ST_RECORD_THREAD_NAME, time_ns, task),
					  .name = task->name ? task->name : task->process->name});
		task->is_named = true;
	}
	if (G_UNLIKELY(task->loss)) {
		st_record_put(collector,
			      &(StRecord){ST_UFTRACE_RECORD(ST_RECORD_GAP, time_ns, task),
					  .name = task->loss, .count = task->lost});
		task->loss = NULL;
		task->lost = 0;
	}
	if (G_UNLIKELY(task->state != ST_STATE_RUNNING && time_ns >= task->states_from_ns))
		find_running(task, time_ns, collector);
	/* The kernel's record of the return to the CPU is missing. */
	end_off_cpu(task, time_ns, ST_INFERRED, collector);
}

/* The engine ends the open calls for a reason of its own. */
static void forget(StUftraceTask *task)
{
	g_array_set_size(task->frames, 0);
	task->shallowest = INT32_MAX;
	task->is_off_cpu = false;
}

void st_uftrace_task_lose(StUftraceTask *task, const char *reason, uint64_t count)
{
	forget(task);
	task->loss = reason;
	task->lost += count;
}

static bool is_fork(const StUftraceSymbol *symbol)
{
	return symbol && symbol->type == 'P' &&
	       (g_str_equal(symbol->name, "fork") || g_str_equal(symbol->name, "vfork") ||
		g_str_equal(symbol->name, "daemon"));
}

static bool same_function(const StUftraceFrame *a, const StUftraceFrame *b)
{
	return a->address == b->address ||
	       (a->symbol && b->symbol && g_str_equal(a->symbol->name, b->symbol->name));
}

static bool same_stack(const GArray *a, const GArray *b)
{
	for (size_t i = 0; i < a->len && a->len == b->len; i++)
		if (!same_function(&g_array_index(a, StUftraceFrame, i),
				   &g_array_index(b, StUftraceFrame, i)))
			return false;
	return a->len == b->len;
}

/* Nothing says which child came from which fork(), so differing stacks go to none of them. */
static void remember_fork(StUftraceTask *task)
{
	StUftraceProcess *process = task->process;
	bool is_certain = !process->forks++ || same_stack(process->fork_frames, task->frames);
	g_array_set_size(process->fork_frames, 0);
	if (is_certain)
		g_array_append_vals(process->fork_frames, task->frames->data, task->frames->len);
}

static void put_guess(StUftraceTask *task, StRecordKind kind, StHow how, uint64_t address,
		      int64_t time_ns, StCollector *collector)
{
	st_record_put(collector, &(StRecord){ST_UFTRACE_RECORD(kind, time_ns, task),
					     .location.address = address, .how = how});
}

static bool ends_thread(const StUftraceSymbol *symbol)
{
	/* Our own sink writes "libc:execve". */
	static const char *const names[] = {"exit",	    "_exit",	     "_Exit",  "quick_exit",
					    "abort",	    "__assert_fail", "err",    "errx",
					    "pthread_exit", "thrd_exit",     "execl",  "execlp",
					    "execle",	    "execv",	     "execve", "execvp",
					    "execvpe",	    "libc:exec*",    NULL};
	return symbol && st_text_matches(names, symbol->name);
}

void st_uftrace_task_leave(StUftraceTask *task, int64_t time_ns, StCollector *collector)
{
	end_off_cpu(task, time_ns, ST_INFERRED, collector);
	for (const StUftraceFrame *top;
	     task->is_read && (top = st_uftrace_task_top(task)) && !ends_thread(top->symbol);
	     task->frames->len--) {
		put_guess(task, ST_RECORD_EXIT, ST_INFERRED, 0, time_ns, collector);
		task->has_unexplained_end = true;
	}
	forget(task);
	task->state = ST_STATE_UNKNOWN;
}

/* A child begins with the exit from fork(), inside its parent's calls. */
static void inherit(StUftraceTask *task, const StUftraceFrame *first, const StRecord *record,
		    StCollector *collector)
{
	StUftraceProcess *parent = g_steal_pointer(&task->parent);
	const GArray *frames = parent->fork_frames;
	const StUftraceFrame *all = (StUftraceFrame *)frames->data;
	bool matches = parent->forks && frames->len && record->kind == ST_RECORD_EXIT &&
		       all[frames->len - 1].depth == first->depth &&
		       same_function(&all[frames->len - 1], first);
	parent->forks -= parent->forks > 0;
	if (!matches)
		return;
	for (size_t i = 0; i < frames->len; i++)
		put_guess(task, ST_RECORD_ENTRY, ST_INFERRED, all[i].address, record->time_ns,
			  collector);
	g_array_append_vals(task->frames, all, frames->len);
	task->shallowest = all[0].depth;
}

/* The field has ten bits. */
static int32_t unwrap_depth(const StUftraceFrame *top, int32_t depth)
{
	const int32_t half = ST_UFTRACE_DEPTHS / 2;
	if (G_LIKELY(!top || top->depth < ST_UFTRACE_DEPTHS - 1))
		return depth;
	return top->depth + ((depth - top->depth + half) & (ST_UFTRACE_DEPTHS - 1)) - half;
}

void st_uftrace_task_put(StUftraceTask *task, StUftraceFrame *frame, StRecord *record,
			 StCollector *collector)
{
	if (G_UNLIKELY(task->parent))
		inherit(task, frame, record, collector);

	bool is_exit = record->kind == ST_RECORD_EXIT;
	const StUftraceFrame *top = st_uftrace_task_top(task);
	frame->depth = unwrap_depth(top, frame->depth);
	for (; top && top->depth >= frame->depth; top = st_uftrace_task_top(task)) {
		bool ends_top = is_exit && top->depth == frame->depth && same_function(top, frame);
		task->frames->len--;
		if (ends_top) {
			/* The engine's innermost call is this one too, so the address need not be
			 * sent. */
			record->location.address = 0;
			st_record_put(collector, record);
			return;
		}
		put_guess(task, ST_RECORD_EXIT, ST_UNWOUND, 0, record->time_ns, collector);
	}

	/* The second return of setjmp(); whereas a shallower exit is that of an earlier caller. */
	if (is_exit && (top || frame->depth >= task->shallowest))
		put_guess(task, ST_RECORD_ENTRY, ST_INFERRED, frame->address, record->time_ns,
			  collector);
	task->shallowest = MIN(task->shallowest, frame->depth);
	st_record_put(collector, record);
	if (is_exit)
		return;
	g_array_append_vals(task->frames, frame, 1);
	if (G_UNLIKELY(is_fork(frame->symbol)))
		remember_fork(task);
}

/* States are put from the task's first record to its last, or for as long as calls stay open. */
static void follow_switch(StUftraceTask *task, uint64_t id, int64_t time_ns, StCollector *collector)
{
	if (!task->is_named || (task->is_read && !task->frames->len) ||
	    time_ns < task->states_from_ns)
		return;
	if (id == ST_UFTRACE_SCHED_IN) {
		set_state(task, ST_STATE_RUNNING, time_ns, collector);
	} else if (id != ST_UFTRACE_TASK_EXIT) {
		find_running(task, time_ns, collector);
		set_state(task, id == ST_UFTRACE_PREEMPTED ? ST_STATE_PREEMPTED : ST_STATE_BLOCKED,
			  time_ns, collector);
	}
}

/* As in uftrace, a time off the CPU is a call, and only those inside a function count. */
void st_uftrace_task_schedule(StUftraceTask *task, uint64_t id, int64_t time_ns,
			      StCollector *collector)
{
	follow_switch(task, id, time_ns, collector);
	end_off_cpu(task, time_ns, id == ST_UFTRACE_SCHED_IN ? ST_SEEN : ST_INFERRED, collector);
	if (!task->frames->len || id == ST_UFTRACE_SCHED_IN)
		return;

	StRecord record = {ST_UFTRACE_RECORD(ST_RECORD_ENTRY, time_ns, task)};
	if (id == ST_UFTRACE_TASK_EXIT) {
		record.kind = ST_RECORD_MARK;
		record.name = ST_UFTRACE_TASK_EXIT_NAME;
		st_record_put(collector, &record);
		record.kind = ST_RECORD_THREAD_EXIT;
		st_uftrace_task_leave(task, time_ns, collector);
	} else {
		record.location.name = id == ST_UFTRACE_PREEMPTED ? ST_UFTRACE_PREEMPTED_NAME
								  : ST_UFTRACE_SCHEDULE_NAME;
		record.location.category = "sched";
		record.call_kind = ST_CALL_WAIT;
		task->is_off_cpu = true;
	}
	st_record_put(collector, &record);
}
