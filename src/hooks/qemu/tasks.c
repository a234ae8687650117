#include "hooks/qemu/tasks.h"

static GHashTable *tasks; /* Threads, by address. */
static int32_t last_tid;

static void start_thread(StGuestThread *thread, const char *kind, unsigned number, uint64_t time)
{
	g_autofree char *name = g_strdup_printf("%s %u", kind, number);
	st_guest_thread_start(thread, ++last_tid, time);
	st_session_put_thread_name(time - 1, thread->tid, name);
}

void st_tasks_start_cpu(StGuestCpu *cpu)
{
	ST_SESSION_LOCKED;
	cpu->thread = g_new0(StGuestThread, 1);
	start_thread(cpu->thread, "CPU", cpu->index, st_guest_cpu_now(cpu));
}

bool st_tasks_switch(StGuestCpu *cpu, const StGuestTarget *to)
{
	ST_SESSION_LOCKED;
	if (!tasks)
		tasks = g_hash_table_new(NULL, NULL);
	cpu->switch_depth = 0;
	if (!g_hash_table_contains(tasks, (void *)cpu->old_task))
		g_hash_table_insert(tasks, (void *)cpu->old_task, cpu->thread);
	StGuestThread *thread = g_hash_table_lookup(tasks, (void *)cpu->new_task);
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
		g_hash_table_insert(tasks, (void *)cpu->new_task,
				    thread = g_new0(StGuestThread, 1));
	cpu->thread = thread;
	start_thread(thread, "task", last_tid + 1, to->time);
	return false;
}
