#include "read/sysprof/processes.h"

#include "base/text.h"

struct StSysprofProcesses {
	bool sees_ahead;
	GHashTable *pids;   /* By tid. */
	GHashTable *listed; /* By pid: arrays of GBytes, the frames that came before their time. */
};

StSysprofProcesses *st_sysprof_processes_new(bool sees_ahead)
{
	StSysprofProcesses *processes = g_new(StSysprofProcesses, 1);
	*processes = (StSysprofProcesses){
		sees_ahead, g_hash_table_new(NULL, NULL),
		g_hash_table_new_full(NULL, NULL, NULL, (GDestroyNotify)g_ptr_array_unref)};
	return processes;
}

void st_sysprof_processes_free(StSysprofProcesses *processes)
{
	g_hash_table_unref(processes->pids);
	g_hash_table_unref(processes->listed);
	g_free(processes);
}

static void set_pid(StSysprofProcesses *processes, int64_t tid, int64_t pid)
{
	if (tid > 0 && pid > 0)
		g_hash_table_insert(processes->pids, GSIZE_TO_POINTER(tid), GSIZE_TO_POINTER(pid));
}

/* 0 is unknown. */
static int64_t find_pid(const StSysprofProcesses *processes, int64_t tid)
{
	return (int64_t)GPOINTER_TO_SIZE(
		g_hash_table_lookup(processes->pids, GSIZE_TO_POINTER(tid)));
}

void st_sysprof_processes_preview(StSysprofProcesses *processes, const StSysprofFrame *frame)
{
	if (frame->type != ST_SYSPROF_FORK)
		set_pid(processes, frame->pid, frame->pid);
	if (st_sysprof_is_sample(frame))
		set_pid(processes, st_sysprof_sample_tid(frame), frame->pid);
}

static bool read_mapping(StBytes body, StMap *map)
{
	map->address = st_bytes_u64(&body);
	uint64_t end = st_bytes_u64(&body);
	map->size = end - map->address;
	map->offset = st_bytes_u64(&body);
	st_bytes_u64(&body);
	map->path = st_bytes_string(&body);
	bool is_whole = !body.overrun && end > map->address;
	/* Since Sysprof 45. */
	if (st_bytes_u8(&body) == '@')
		map->build_id = st_bytes_string(&body);
	return is_whole;
}

static void put_name(StBytes body, StRecord *record, StCollector *collector)
{
	const char *command = st_bytes_string(&body);
	bool has_path = *command == '/';
	g_autofree char *program = g_strndup(command, strcspn(command, has_path ? " " : ""));
	record->kind = ST_RECORD_THREAD_NAME;
	record->name = has_path ? st_text_basename(program) : program;
	if (!body.overrun)
		st_record_put(collector, record);
}

/* Any change but a fork. */
static void put_change(const StSysprofFrame *frame, int64_t time_ns, StCollector *collector)
{
	StRecord record = {ST_RECORD(ST_RECORD_MAP, time_ns, frame->pid, frame->pid, frame->cpu)};
	if (frame->type == ST_SYSPROF_PROCESS) {
		put_name(frame->body, &record, collector);
	} else if (frame->type == ST_SYSPROF_EXIT) {
		record.kind = ST_RECORD_THREAD_EXIT;
		st_record_put(collector, &record);
	} else if (read_mapping(frame->body, &record.map)) {
		st_record_put(collector, &record);
	}
}

/* The fork has given the child its parent's mappings and name, in place of its own later ones. */
static void put_listed_again(StSysprofProcesses *processes, const StRecord *fork,
			     StCollector *collector)
{
	GPtrArray *frames = g_hash_table_lookup(processes->listed, GSIZE_TO_POINTER(fork->pid));
	for (size_t i = 0; frames && i < frames->len; i++) {
		gsize size;
		const void *bytes = g_bytes_get_data(frames->pdata[i], &size);
		StSysprofFrame frame = st_sysprof_frame(st_bytes(bytes, size));
		if (frame.time_ns >= fork->time_ns)
			put_change(&frame, fork->time_ns, collector);
	}
	g_hash_table_remove(processes->listed, GSIZE_TO_POINTER(fork->pid));
}

/* A child that no frame speaks of has no mappings of its own, so it may as well be a thread. */
static void put_fork(StSysprofProcesses *processes, const StSysprofFrame *frame, int64_t time_ns,
		     StCollector *collector)
{
	StBytes body = frame->body;
	int64_t child = (int32_t)st_bytes_u32(&body);
	if (child <= 0)
		return;
	int64_t parent_pid = find_pid(processes, frame->pid);
	if (!parent_pid)
		parent_pid = frame->pid;
	int64_t known_pid = find_pid(processes, child);
	bool is_thread = known_pid == parent_pid || (!known_pid && processes->sees_ahead);
	/* Only a process has a name to pass on, so its first thread stands for the parent. */
	StRecord record = {ST_RECORD(ST_RECORD_FORK, time_ns, is_thread ? parent_pid : child, child,
				     frame->cpu),
			   .parent_pid = parent_pid, .parent_tid = parent_pid};
	set_pid(processes, child, record.pid);
	st_record_put(collector, &record);
	if (!is_thread)
		put_listed_again(processes, &record, collector);
}

static void keep_listed(StSysprofProcesses *processes, const StSysprofFrame *frame)
{
	GPtrArray *frames = g_hash_table_lookup(processes->listed, GSIZE_TO_POINTER(frame->pid));
	if (!frames) {
		frames = g_ptr_array_new_with_free_func((GDestroyNotify)g_bytes_unref);
		g_hash_table_insert(processes->listed, GSIZE_TO_POINTER(frame->pid), frames);
	}
	g_ptr_array_add(frames, g_bytes_new(frame->whole.at, frame->whole.left));
}

void st_sysprof_processes_put(StSysprofProcesses *processes, const StSysprofFrame *frame,
			      int64_t time_ns, bool is_listed, StCollector *collector)
{
	if (frame->pid < 0)
		return;
	if (frame->type == ST_SYSPROF_FORK) {
		put_fork(processes, frame, time_ns, collector);
		return;
	}
	if (is_listed)
		keep_listed(processes, frame);
	put_change(frame, time_ns, collector);
}
