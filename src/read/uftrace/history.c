#include "read/uftrace/history.h"

#include <inttypes.h>
#include <stdio.h>

#include "base/text.h"

/* QEMU numbers a task 100 × (CPU + 1) + privilege level. */
#define QEMU_TIDS_PER_CPU 100
#define MOST_TIDS_NAMED 5

typedef enum { SESSION, FORK, DLOPEN } ChangeKind;

typedef struct {
	ChangeKind kind;
	int64_t time_ns;
	int32_t id, parent_pid; /* `id` is a pid; for DLOPEN, a tid. */
	uint64_t base;
	const char *sid, *path;
} Change;

struct StUftraceHistory {
	bool is_qemu;
	GArray *changes;
	size_t applied;
	GHashTable *pids; /* By tid. */
	GHashTable *processes, *tasks;
	GStringChunk *strings;
	StUftraceAtlas *atlas;
};

static void process_free(StUftraceProcess *process)
{
	st_uftrace_space_free(process->space);
	g_ptr_array_unref(process->tasks);
	g_array_unref(process->fork_frames);
	g_free(process);
}

static StUftraceProcess *process_of(StUftraceHistory *history, int32_t pid)
{
	StUftraceProcess *process = g_hash_table_lookup(history->processes, GINT_TO_POINTER(pid));
	if (!process) {
		process = g_new(StUftraceProcess, 1);
		*process = (StUftraceProcess){pid,
					      INT64_MAX,
					      NULL,
					      st_uftrace_space_new(history->atlas, NULL),
					      g_ptr_array_new(),
					      g_array_new(FALSE, FALSE, sizeof(StUftraceFrame))};
		g_hash_table_insert(history->processes, GINT_TO_POINTER(pid), process);
	}
	return process;
}

/* Virtual CPUs share one address space, and have no pid. */
static StUftraceProcess *process_of_thread(StUftraceHistory *history, int32_t tid)
{
	int32_t pid = GPOINTER_TO_INT(g_hash_table_lookup(history->pids, GINT_TO_POINTER(tid)));
	if (history->is_qemu)
		return process_of(history, ST_ID_NONE);
	return process_of(history, pid ? pid : tid);
}

static const char *keep_quoted(StUftraceHistory *history, const char *line)
{
	const char *open = strchr(line, '"'), *close = strrchr(line, '"');
	return close > open
		       ? g_string_chunk_insert_len(history->strings, open + 1, close - open - 1)
		       : "";
}

static void parse_line(StUftraceHistory *history, const char *line)
{
	char kind[5], sid[17] = "";
	uint64_t seconds, nanoseconds;
	int at = 0;
	if (sscanf(line, "%4s timestamp=%" SCNu64 ".%" SCNu64 " %n", kind, &seconds, &nanoseconds,
		   &at) != 3)
		return;

	const char *rest = line + at;
	Change change = {.time_ns = MIN(seconds * 1000000000 + nanoseconds, ST_TIME_LIMIT_NS)};
	int32_t pid;
	if (g_str_equal(kind, "TASK") && sscanf(rest, "tid=%9d pid=%9d", &change.id, &pid) == 2) {
		g_hash_table_insert(history->pids, GINT_TO_POINTER(change.id),
				    GINT_TO_POINTER(pid));
		return;
	}
	/* Old versions name a session's process by `tid`. */
	if (g_str_equal(kind, "SESS") &&
	    sscanf(rest, "%*[pt]id=%9d sid=%16[^ /]", &change.id, sid) == 2)
		change.kind = SESSION;
	else if (g_str_equal(kind, "FORK") &&
		 sscanf(rest, "pid=%9d ppid=%9d", &change.id, &change.parent_pid) == 2)
		change.kind = FORK;
	else if (g_str_equal(kind, "DLOP") &&
		 sscanf(rest, "tid=%9d sid=%*s base=%" SCNx64, &change.id, &change.base) == 2)
		change.kind = DLOPEN;
	else
		return;
	if (change.kind == FORK &&
	    !g_hash_table_contains(history->pids, GINT_TO_POINTER(change.id)))
		g_hash_table_insert(history->pids, GINT_TO_POINTER(change.id),
				    GINT_TO_POINTER(change.id));
	change.sid = g_string_chunk_insert_const(history->strings, sid);
	change.path = keep_quoted(history, rest);
	g_array_append_val(history->changes, change);
}

static int earliest_first(const void *left, const void *right)
{
	const Change *a = left, *b = right;
	return (a->time_ns > b->time_ns) - (a->time_ns < b->time_ns);
}

/* Each of QEMU's sessions only names a task. */
static void adopt_virtual_cpus(StUftraceHistory *history)
{
	static const char *const kernel_levels[] = {"*-EL1", "*-EL2", "* Ring0", NULL};
	for (size_t i = 0; i < history->changes->len; i++) {
		const Change *session = &g_array_index(history->changes, Change, i);
		StUftraceTask *task = st_uftrace_history_add_task(history, session->id);
		task->name = session->path;
		task->cpu = MAX(session->id / QEMU_TIDS_PER_CPU - 1, ST_ID_NONE);
		task->is_kernel = st_text_matches(kernel_levels, task->name);
	}
	g_array_set_size(history->changes, 1);
	Change *session = &g_array_index(history->changes, Change, 0);
	session->id = ST_ID_NONE;
	session->path = "qemu";
}

StUftraceHistory *st_uftrace_history_load(const StUftraceInfo *info, GError **error)
{
	g_autoptr(StInput) input = st_uftrace_info_open(info, "task.txt", error);
	if (!input)
		return NULL;

	StUftraceHistory *history = g_new0(StUftraceHistory, 1);
	history->changes = g_array_new(FALSE, FALSE, sizeof(Change));
	history->pids = g_hash_table_new(NULL, NULL);
	history->processes = g_hash_table_new_full(NULL, NULL, NULL, (GDestroyNotify)process_free);
	history->tasks =
		g_hash_table_new_full(NULL, NULL, NULL, (GDestroyNotify)st_uftrace_task_free);
	history->strings = g_string_chunk_new(4096);
	for (const char *line; (line = st_input_line(input));)
		parse_line(history, line);
	g_array_sort(history->changes, earliest_first);

	const Change *first = history->changes->len ? (Change *)history->changes->data : NULL;
	history->is_qemu =
		first && g_str_equal(first->sid, "0") && g_str_has_prefix(first->path, "cpu");
	history->atlas = st_uftrace_atlas_new(info, history->is_qemu);
	if (history->is_qemu)
		adopt_virtual_cpus(history);
	if (!st_input_check(input, error))
		g_clear_pointer(&history, st_uftrace_history_free);
	return history;
}

void st_uftrace_history_free(StUftraceHistory *history)
{
	g_hash_table_unref(history->tasks);
	g_hash_table_unref(history->processes);
	g_hash_table_unref(history->pids);
	g_array_unref(history->changes);
	st_uftrace_atlas_free(history->atlas);
	g_string_chunk_free(history->strings);
	g_free(history);
}

bool st_uftrace_history_is_qemu(const StUftraceHistory *history)
{
	return history->is_qemu;
}

StUftraceTask *st_uftrace_history_find_task(const StUftraceHistory *history, int64_t tid)
{
	return g_hash_table_lookup(history->tasks, GINT_TO_POINTER(tid));
}

StUftraceTask *st_uftrace_history_add_task(StUftraceHistory *history, int64_t tid)
{
	StUftraceTask *task = st_uftrace_history_find_task(history, tid);
	if (!task) {
		task = st_uftrace_task_new(tid, process_of_thread(history, (int32_t)tid));
		g_hash_table_insert(history->tasks, GINT_TO_POINTER(tid), task);
	}
	return task;
}

void st_uftrace_history_settle(StUftraceHistory *history)
{
	for (size_t i = 0; i < history->changes->len; i++) {
		Change *change = &g_array_index(history->changes, Change, i);
		if (change->kind == DLOPEN)
			continue;
		StUftraceProcess *process = process_of(history, change->id);
		change->time_ns = MIN(change->time_ns, process->first_ns);
		process->first_ns = INT64_MAX;
	}
	g_array_sort(history->changes, earliest_first);
}

/* A new program or, as pids are reused, a new process: what ran before is over. */
static void restart(StUftraceProcess *process, const char *name, StUftraceSpace *space,
		    int64_t time_ns, StCollector *collector)
{
	for (size_t i = 0; process->name && i < process->tasks->len; i++) {
		StUftraceTask *task = process->tasks->pdata[i];
		st_uftrace_task_leave(task, time_ns, collector);
		task->name = NULL;
		task->is_named = false;
		task->parent = NULL;
	}
	if (process->name)
		st_record_put(collector,
			      &(StRecord){ST_RECORD(ST_RECORD_EXEC, time_ns, process->pid,
						    process->pid, ST_ID_NONE)});
	st_uftrace_space_free(process->space);
	process->space = space;
	process->name = name;
	process->forks = 0;
}

static void apply_fork(StUftraceHistory *history, const Change *change, StCollector *collector)
{
	StUftraceProcess *parent = process_of(history, change->parent_pid);
	restart(process_of(history, change->id), parent->name, st_uftrace_space_copy(parent->space),
		change->time_ns, collector);
	st_uftrace_history_add_task(history, change->id)->parent = parent;
	st_record_put(collector, &(StRecord){ST_RECORD(ST_RECORD_FORK, change->time_ns, change->id,
						       change->id, ST_ID_NONE),
					     .parent_pid = parent->pid, .parent_tid = parent->pid});
}

static void apply_session(StUftraceHistory *history, const Change *change, int64_t time_ns,
			  StCollector *collector)
{
	StUftraceProcess *process = process_of(history, change->id);
	restart(process, st_text_basename(change->path),
		st_uftrace_space_new(history->atlas, change->sid), change->time_ns, collector);
	/* A session may be dated 0, which is no time of the recording. */
	st_record_put(collector, &(StRecord){ST_RECORD(ST_RECORD_PROCESS_NAME,
						       change->time_ns ? change->time_ns : time_ns,
						       process->pid, ST_ID_NONE, ST_ID_NONE),
					     .name = process->name});
}

int64_t st_uftrace_history_advance(StUftraceHistory *history, int64_t time_ns,
				   StCollector *collector)
{
	for (; history->applied < history->changes->len; history->applied++) {
		const Change *change = &g_array_index(history->changes, Change, history->applied);
		if (change->time_ns > time_ns)
			return change->time_ns;
		if (change->kind == SESSION)
			apply_session(history, change, time_ns, collector);
		else if (change->kind == FORK)
			apply_fork(history, change, collector);
		else
			st_uftrace_space_add_library(process_of_thread(history, change->id)->space,
						     change->base, change->path);
	}
	return INT64_MAX;
}

static int least_first(const void *left, const void *right)
{
	int a = GPOINTER_TO_INT(left), b = GPOINTER_TO_INT(right);
	return (a > b) - (a < b);
}

/* "thread 7", "threads 7, 8, 9, 10, 11 and 3 more" */
static char *name_threads(GList **tids)
{
	*tids = g_list_sort(*tids, least_first);
	GList *tid = *tids;
	GString *text = g_string_new(tid->next ? "threads" : "thread");
	for (size_t i = 0; tid && i < MOST_TIDS_NAMED; i++, tid = tid->next)
		g_string_append_printf(text, "%s %d", i ? "," : "", GPOINTER_TO_INT(tid->data));
	if (tid)
		g_string_append_printf(text, " and %u more", g_list_length(tid));
	return g_string_free(text, FALSE);
}

void st_uftrace_history_lose_switches(StUftraceHistory *history, int64_t from_ns, int64_t until_ns,
				      StCollector *collector)
{
	GHashTableIter iterator;
	g_hash_table_iter_init(&iterator, history->tasks);
	for (void *task; g_hash_table_iter_next(&iterator, NULL, &task);)
		st_uftrace_task_lose_switches(task, from_ns, until_ns, collector);
}

void st_uftrace_history_summarize(const StUftraceHistory *history, const char *directory,
				  StNotes *notes)
{
	g_autoptr(GList) silent = NULL;
	g_autoptr(GList) unexplained = NULL;
	GHashTableIter iterator;
	g_hash_table_iter_init(&iterator, history->pids);
	for (void *tid; g_hash_table_iter_next(&iterator, &tid, NULL);) {
		const StUftraceTask *task = g_hash_table_lookup(history->tasks, tid);
		/* QEMU leaves an empty file for each privilege level that was not used. */
		if (!task || !(history->is_qemu ? task->has_file : task->has_records))
			silent = g_list_prepend(silent, tid);
	}
	g_hash_table_iter_init(&iterator, history->tasks);
	for (void *tid, *task; g_hash_table_iter_next(&iterator, &tid, &task);)
		if (((StUftraceTask *)task)->has_unexplained_end)
			unexplained = g_list_prepend(unexplained, tid);

	if (silent) {
		g_autofree char *threads = name_threads(&silent);
		st_notes_add(notes,
			     "%s has no records of %s, which task.txt lists: either nothing was "
			     "recorded there, as under a filter, or a TID.dat file is lost",
			     directory, threads);
	}
	if (unexplained) {
		g_autofree char *threads = name_threads(&unexplained);
		st_notes_add(notes,
			     "%s: the records of %s stop inside calls, whose ends are inferred: "
			     "either the thread exited or was killed there, or its TID.dat file is "
			     "cut short and their times are wrong",
			     directory, threads);
	}
}
