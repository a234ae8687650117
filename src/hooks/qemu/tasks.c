#include "hooks/qemu/tasks.h"

#include "hooks/qemu/task-names.h"

typedef struct {
	StGuestThread thread;
	uint64_t name_address; /* 0 for a CPU's own thread, which keeps the CPU's name. */
	char name[ST_TASK_NAME_BYTES];
} Task;

static GHashTable *tasks; /* By the address of their stack pointer. */
static int32_t last_tid;

static void start_task(StGuestCpu *cpu, Task *task, const char *kind, unsigned number,
		       uint64_t time)
{
	cpu->thread = &task->thread;
	g_snprintf(task->name, sizeof task->name, "%s%u", kind, number);
	st_guest_thread_start(cpu->thread, ++last_tid, time);
	st_session_put_thread_name(time - 1, last_tid, task->name);
}

void st_tasks_start_cpu(StGuestCpu *cpu)
{
	ST_SESSION_LOCKED;
	if (!tasks)
		tasks = g_hash_table_new(NULL, NULL);
	start_task(cpu, g_new0(Task, 1), "cpu", cpu->index, st_guest_cpu_now(cpu));
}

static void update_name(Task *task, uint64_t time)
{
	char name[ST_TASK_NAME_BYTES];
	if (!task || !st_task_names_read(task->name_address, name) || g_str_equal(name, task->name))
		return;
	memcpy(task->name, name, sizeof name);
	st_session_put_thread_name(time, task->thread.tid, name);
}

void st_tasks_update_name(StGuestCpu *cpu, uint64_t time)
{
	ST_SESSION_LOCKED;
	update_name((Task *)cpu->thread, time);
}

void st_tasks_note_access(StGuestCpu *cpu, StAccess access, uint32_t info, uint64_t address)
{
	ST_SESSION_LOCKED;
	uint64_t name_address = st_task_names_locate(info, address);
	if (access == ST_ACCESS_NEW_TASK) {
		cpu->new_task = address;
		cpu->new_task_name = name_address;
		cpu->switch_depth = cpu->thread->depth;
	} else if (!g_hash_table_contains(tasks, (void *)address)) {
		g_hash_table_insert(tasks, (void *)address, cpu->thread);
	}
}

bool st_tasks_switch(StGuestCpu *cpu, const StGuestTarget *to)
{
	ST_SESSION_LOCKED;
	update_name((Task *)cpu->thread, to->time - 1);
	cpu->switch_depth = 0;
	Task *task = g_hash_table_lookup(tasks, (void *)cpu->new_task);
	StGuestThread *thread = task ? &task->thread : NULL;
	if (thread && thread->depth && st_guest_thread_top(thread)->return_address == to->address) {
		cpu->thread = thread;
		thread->counts->returns++;
		st_guest_thread_leave(thread, to->time);
		return true;
	}

	/* Linux gives the memory of a task that has ended to a new one. */
	if (thread)
		st_guest_thread_end(thread, thread->stream.last);
	else
		g_hash_table_insert(tasks, (void *)cpu->new_task, task = g_new0(Task, 1));
	task->name_address = cpu->new_task_name;
	start_task(cpu, task, "task", last_tid + 1, to->time);
	update_name(task, to->time - 1);
	return false;
}
