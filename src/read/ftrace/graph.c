#include "read/ftrace/graph.h"

#include <inttypes.h>
#include <string.h>

#include "read/ftrace/window.h"

/* With only exits, a caller comes after all its callees, and much may lie between them. */
#define WINDOW_STEPS 4096
#define EXITS_WINDOW_STEPS 131072

typedef struct {
	int32_t indent;
	const char *name;
	uint64_t step, first; /* Its entry and its first step; 0 if it encloses all before it. */
	int64_t start_ns;
} Frame;

typedef struct Task Task;

typedef struct {
	int64_t number;
	Task *current, *idle;
	uint64_t losses; /* How often it has lost events. */
	uint64_t lost;	 /* How many events, that no gap has reported yet. */
	bool owes_gap;
	int64_t last_ns; /* Its last timestamp. */
} Cpu;

struct Task {
	StFtraceTrack track;
	int64_t tid; /* Known even if the track had to begin without it. */
	GArray *frames;
	int32_t shallowest; /* The least indent since the start or the last gap. */
	bool is_interrupted;
	int64_t now_ns;
	Cpu *cpu;	 /* Where it ran last, ... */
	uint64_t losses; /* ... and that CPU's count then. */
};

struct StFtraceGraph {
	bool has_times, has_cpus, has_entries, counts_records;
	/* Text that has lost its indentation nests by its braces alone. */
	bool has_indentation;
	int32_t first_indent;
	int64_t latest_ns;
	uint64_t late_callers;
	GHashTable *cpus, *tids;
	Cpu *last_cpu;
	GPtrArray *tasks;
	GStringChunk *names;
	StSched *sched;
	StFtraceWindow *window;
	StCollector *collector;
};

static void task_free(Task *task)
{
	g_array_unref(task->track.starts);
	g_array_unref(task->frames);
	g_free(task);
}

StFtraceGraph *st_ftrace_graph_new(unsigned columns, bool has_entries)
{
	StFtraceGraph *graph = g_new(StFtraceGraph, 1);
	*graph = (StFtraceGraph){
		.has_times = columns & ST_FTRACE_HAS_TIME,
		.has_cpus = columns & ST_FTRACE_HAS_CPU,
		.has_entries = has_entries,
		.counts_records = !(columns & (ST_FTRACE_HAS_TIME | ST_FTRACE_HAS_DURATION)),
		.first_indent = -1,
		.cpus = g_hash_table_new_full(g_int64_hash, g_int64_equal, NULL, g_free),
		.tids = g_hash_table_new(g_int64_hash, g_int64_equal),
		.tasks = g_ptr_array_new_with_free_func((GDestroyNotify)task_free),
		.names = g_string_chunk_new(4096),
		.sched = st_sched_new(),
	};
	graph->window = st_ftrace_window_new(has_entries ? WINDOW_STEPS : EXITS_WINDOW_STEPS,
					     graph->has_times ? graph->sched : NULL);
	return graph;
}

void st_ftrace_graph_free(StFtraceGraph *graph)
{
	g_hash_table_unref(graph->cpus);
	g_hash_table_unref(graph->tids);
	g_ptr_array_unref(graph->tasks);
	g_string_chunk_free(graph->names);
	st_ftrace_window_free(graph->window);
	st_sched_free(graph->sched);
	g_free(graph);
}

static const char *keep(StFtraceGraph *graph, const char *text)
{
	return text ? g_string_chunk_insert_const(graph->names, text) : NULL;
}

static Cpu *find_cpu(StFtraceGraph *graph, int64_t number)
{
	Cpu *cpu = graph->last_cpu;
	if (!cpu || cpu->number != number)
		cpu = g_hash_table_lookup(graph->cpus, &number);
	if (!cpu) {
		cpu = g_memdup2(&(Cpu){number}, sizeof(Cpu));
		g_hash_table_add(graph->cpus, cpu);
	}
	return graph->last_cpu = cpu;
}

static Task *add_task(StFtraceGraph *graph, Cpu *cpu)
{
	Task *task = g_new(Task, 1);
	*task = (Task){
		.track = {.tid = ST_ID_NONE,
			  .home_cpu = cpu->number,
			  .starts = g_array_new(FALSE, FALSE, sizeof(int64_t))},
		.tid = ST_ID_NONE,
		.frames = g_array_new(FALSE, FALSE, sizeof(Frame)),
		.shallowest = INT32_MAX,
		.now_ns = graph->has_times ? 0 : graph->latest_ns,
		.cpu = cpu,
		.losses = cpu->losses,
	};
	g_ptr_array_add(graph->tasks, task);
	return task;
}

/* `stranger`, if any, is the CPU's first task, whose tid no line had told. */
static Task *find_task(StFtraceGraph *graph, Cpu *cpu, const StFtraceTask *named, Task *stranger)
{
	Task *task = cpu->current;
	if (!task || task->tid != named->tid)
		task = named->tid ? g_hash_table_lookup(graph->tids, &named->tid) : cpu->idle;
	if (!task) {
		task = stranger ? stranger : add_task(graph, cpu);
		task->tid = named->tid;
		if (!task->track.has_records)
			task->track.tid = named->tid;
		if (named->tid)
			g_hash_table_insert(graph->tids, &task->tid, task);
		else
			cpu->idle = task;
	}
	if (g_strcmp0(named->name, task->track.name) && !g_str_equal(named->name, "<...>"))
		task->track.name = keep(graph, named->name);
	return task;
}

static void switch_task(StFtraceGraph *graph, Cpu *cpu, const StFtraceLine *line)
{
	Task *before = cpu->current;
	find_task(graph, cpu, &line->task, before && before->tid == ST_ID_NONE ? before : NULL);
	cpu->current = find_task(graph, cpu, &line->next_task, NULL);
	/* With no timestamps, a CPU at least runs its tasks in turn. */
	if (!graph->has_times && before && !cpu->current->frames->len)
		cpu->current->now_ns = MAX(cpu->current->now_ns, before->now_ns);
}

static uint64_t add_step(StFtraceGraph *graph, Task *task, StFtraceStep step)
{
	if (graph->counts_records && (step.how == ST_SEEN || task->now_ns < graph->latest_ns))
		task->now_ns = graph->latest_ns + (step.how == ST_SEEN);
	graph->latest_ns = MAX(graph->latest_ns, task->now_ns);
	step.track = &task->track;
	step.cpu = task->cpu->number;
	if (step.kind != ST_RECORD_ENTRY || !step.first)
		step.time_ns = task->now_ns;
	return st_ftrace_window_add(graph->window, &step, graph->collector);
}

/* What a CPU lost may be of any task that ran there last, or runs there next. */
static void arrive(StFtraceGraph *graph, Task *task, Cpu *cpu, int64_t time_ns)
{
	bool has_gap = cpu->owes_gap || task->losses != task->cpu->losses;
	task->cpu = cpu;
	task->losses = cpu->losses;
	if (G_LIKELY(!has_gap))
		return;
	task->now_ns = MAX(task->now_ns, time_ns);
	add_step(graph, task,
		 (StFtraceStep){ST_RECORD_GAP, .name = "ftrace lost events", .lost = cpu->lost});
	cpu->owes_gap = false;
	cpu->lost = 0;
	task->frames->len = 0;
	task->shallowest = INT32_MAX;
}

static Frame *top_of(const Task *task)
{
	return task->frames->len ? &g_array_index(task->frames, Frame, task->frames->len - 1)
				 : NULL;
}

static void pop(StFtraceGraph *graph, Task *task, StFtraceStep step)
{
	step.indent = top_of(task)->indent;
	step.first = top_of(task)->first;
	add_step(graph, task, step);
	task->frames->len--;
}

/* Ends the calls whose exits are missing: those that are indented at least this far. */
static void cut_from(StFtraceGraph *graph, Task *task, int32_t indent)
{
	while (graph->has_indentation && task->frames->len && top_of(task)->indent >= indent)
		pop(graph, task, (StFtraceStep){ST_RECORD_EXIT, ST_CUT, .duration_ns = -1});
}

static void enter(StFtraceGraph *graph, Task *task, const StFtraceLine *line, StFtraceStep step)
{
	step.name = keep(graph, line->name);
	step.module = keep(graph, line->module);
	uint64_t number = add_step(graph, task, step);
	Frame frame = {line->indent, step.name, number, step.encloses ? 0 : number, task->now_ns};
	if (step.first) {
		frame.first = step.first;
		frame.start_ns = step.time_ns;
	}
	g_array_append_val(task->frames, frame);
	task->shallowest = MIN(task->shallowest, line->indent);
}

static void leave(StFtraceGraph *graph, Task *task, const StFtraceLine *line)
{
	Frame *frame = top_of(task);
	if (line->duration_ns >= 0) {
		int64_t least_start_ns = task->now_ns - line->duration_ns;
		if (least_start_ns > frame->start_ns &&
		    least_start_ns - frame->start_ns <= ST_FTRACE_SLACK_NS &&
		    st_ftrace_window_delay(graph->window, frame->step, least_start_ns))
			frame->start_ns = least_start_ns;
		task->now_ns =
			CLAMP(frame->start_ns + line->duration_ns, task->now_ns, ST_TIME_LIMIT_NS);
	}
	if (line->duration_ns < 0 || line->time_ns - task->now_ns > ST_FTRACE_SLACK_NS)
		task->now_ns = MAX(task->now_ns, line->time_ns);
	/* A leaf's one timestamp is that of its entry. */
	bool is_untimed =
		line->kind == ST_FTRACE_LEAF && line->duration_ns < 0 && !graph->counts_records;
	pop(graph, task,
	    (StFtraceStep){ST_RECORD_EXIT, is_untimed ? ST_INFERRED : ST_SEEN,
			   .duration_ns = line->duration_ns, .retval = line->retval});
}

/* The call was running when the trace began, or began in a gap. */
static void leave_enclosing(StFtraceGraph *graph, Task *task, StFtraceLine line)
{
	task->now_ns = MAX(task->now_ns, line.time_ns);
	enter(graph, task, &line,
	      (StFtraceStep){ST_RECORD_ENTRY, ST_INFERRED, .encloses = true,
			     .duration_ns = line.duration_ns});
	line.duration_ns = -1;
	leave(graph, task, &line);
}

/* Moves `start_ns` to where the call has room. Returns false if the timestamps leave it none. */
static bool fit_start(const StFtraceGraph *graph, const Task *task, const StFtraceCallees *callees,
		      int64_t *start_ns)
{
	int64_t wanted_ns = *start_ns;
	int64_t before_ns = graph->has_times ? callees->before_ns : callees->first_ns;
	*start_ns = MAX(wanted_ns, callees->first ? before_ns : task->now_ns);
	return !graph->has_times ||
	       (*start_ns - ST_FTRACE_SLACK_NS <= wanted_ns &&
		(!callees->first || wanted_ns - ST_FTRACE_SLACK_NS <= callees->first_ns));
}

/* No line shows the entry. The duration tells when it was, and the indentation what it called. */
static void leave_unseen(StFtraceGraph *graph, Task *task, StFtraceLine line)
{
	bool is_outermost = !task->frames->len && line.indent < task->shallowest;
	if (graph->has_entries &&
	    (is_outermost || (!task->frames->len && !graph->has_indentation))) {
		leave_enclosing(graph, task, line);
		return;
	}
	bool has_duration = line.duration_ns >= 0;
	int64_t start_ns = MAX(task->now_ns, line.time_ns) - MAX(line.duration_ns, 0);
	StFtraceCallees callees = st_ftrace_window_callees(
		graph->window, &task->track,
		(StFtraceCaller){graph->has_indentation ? line.indent : -1,
				 graph->has_times && has_duration, start_ns});
	if (callees.is_partial && is_outermost) {
		leave_enclosing(graph, task, line);
		return;
	}

	graph->late_callers += callees.is_partial;
	bool is_exact =
		has_duration && !callees.is_partial && fit_start(graph, task, &callees, &start_ns);
	if (!is_exact) {
		start_ns = callees.first ? callees.first_ns : start_ns;
		line.duration_ns = -1;
	}
	task->now_ns = MAX(task->now_ns, start_ns);
	enter(graph, task, &line,
	      (StFtraceStep){ST_RECORD_ENTRY, is_exact ? ST_SEEN : ST_INFERRED,
			     .first = callees.first, .time_ns = start_ns});
	leave(graph, task, &line);
}

static void add_exit(StFtraceGraph *graph, Task *task, const StFtraceLine *line)
{
	cut_from(graph, task, line->indent + 1);
	const Frame *top = top_of(task);
	bool is_level = top && (top->indent == line->indent || !graph->has_indentation);
	if (is_level && (!line->name || g_str_equal(line->name, top->name))) {
		leave(graph, task, line);
		return;
	}
	cut_from(graph, task, line->indent);
	leave_unseen(graph, task, *line);
}

static void add_call(StFtraceGraph *graph, Task *task, const StFtraceLine *line)
{
	if (graph->first_indent < 0)
		graph->first_indent = line->indent;
	graph->has_indentation |= line->indent != graph->first_indent;
	if (line->kind == ST_FTRACE_EXIT) {
		add_exit(graph, task, line);
		return;
	}

	/* An interrupt can come after a call's depth is given up and before its exit is written. */
	cut_from(graph, task, line->indent + task->is_interrupted);
	task->is_interrupted = false;
	graph->has_entries = true;
	task->now_ns = MAX(task->now_ns, line->time_ns);
	enter(graph, task, line, (StFtraceStep){ST_RECORD_ENTRY, .arguments = line->arguments});
	if (line->kind == ST_FTRACE_LEAF)
		leave(graph, task, line);
}

/* With no column of flags, the open calls may show whether a system call or an interrupt wakes. */
static StSchedContext find_context(const Task *task)
{
	bool is_in_system_call = false, is_in_waker = false;
	for (size_t i = 0; i < task->frames->len; i++) {
		const char *name = g_array_index(task->frames, Frame, i).name;
		if (!name)
			continue;
		if (st_sched_is_interrupt(name))
			return ST_SCHED_IN_INTERRUPT;
		is_in_system_call |= strstr(name, "sys_") != NULL;
		is_in_waker |= g_str_equal(name, "try_to_wake_up");
	}
	return is_in_system_call && is_in_waker ? ST_SCHED_IN_THREAD : ST_SCHED_IN_UNKNOWN;
}

static void add_mark(StFtraceGraph *graph, Task *task, const StFtraceLine *line)
{
	task->is_interrupted = line->kind == ST_FTRACE_INTERRUPT;
	task->now_ns = MAX(task->now_ns, line->time_ns);
	StFtraceStep step = {ST_RECORD_MARK, .arguments = line->arguments, .context = line->context,
			     .name = task->is_interrupted ? "interrupt" : keep(graph, line->name)};
	StSchedKind kind;
	if (st_sched_find_kind(step.name, &kind)) {
		if (kind == ST_SCHED_SWITCH)
			st_sched_expect_switches(graph->sched);
		else if (step.context == ST_SCHED_IN_UNKNOWN)
			step.context = find_context(task);
	}
	add_step(graph, task, step);
}

void st_ftrace_graph_add(StFtraceGraph *graph, const StFtraceLine *line, StCollector *collector)
{
	graph->collector = collector;
	if (line->kind == ST_FTRACE_OVERWRITTEN) {
		for (int64_t i = 0; i < MIN(line->n_cpus, ST_SCHED_MAX_CPUS); i++)
			st_sched_lose(graph->sched, graph->has_cpus ? i : ST_ID_NONE, -1);
		return;
	}
	/* A switch and a loss name their CPU even where the other lines do not. */
	Cpu *cpu = find_cpu(graph, graph->has_cpus ? line->cpu : ST_ID_NONE);
	if (line->kind == ST_FTRACE_LOSS) {
		st_sched_lose(graph->sched, cpu->number, cpu->last_ns);
		cpu->losses++;
		cpu->lost += line->lost;
		cpu->owes_gap = true;
		return;
	}
	if (line->kind == ST_FTRACE_SWITCH) {
		switch_task(graph, cpu, line);
		return;
	}

	if (line->task.name)
		cpu->current = find_task(graph, cpu, &line->task, NULL);
	else if (!cpu->current)
		cpu->current = add_task(graph, cpu);
	Task *task = cpu->current;
	cpu->last_ns = line->time_ns;
	arrive(graph, task, cpu, line->time_ns);
	if (line->kind == ST_FTRACE_EVENT || line->kind == ST_FTRACE_INTERRUPT)
		add_mark(graph, task, line);
	else
		add_call(graph, task, line);
}

bool st_ftrace_graph_finish(StFtraceGraph *graph, StCollector *collector)
{
	graph->collector = collector;
	for (size_t i = 0; i < graph->tasks->len; i++) {
		Task *task = graph->tasks->pdata[i];
		if (task->cpu->owes_gap && task->cpu->current == task)
			arrive(graph, task, task->cpu, task->now_ns);
	}
	return st_ftrace_window_flush(graph->window, collector);
}

int64_t st_ftrace_graph_explain(const StFtraceGraph *graph, const char *input_name, StNotes *notes)
{
	if (graph->late_callers)
		st_notes_add(
			notes,
			"%s: calls with no opening line that closed too many lines after their "
			"first callees, which are shown before them: %" PRIu64
			"; trace fewer tasks, or raise `tracing_thresh`",
			input_name, graph->late_callers);
	if (st_sched_count_unsure_wakes(graph->sched))
		st_notes_add(
			notes,
			"%s does not tell a task's wake-ups from an interrupt's, so some wakers "
			"are "
			"unknown; set ftrace's option latency-format, or read trace.dat itself",
			input_name);
	return graph->latest_ns;
}
