/* The open calls of one thread of a uftrace directory, or of one of QEMU's virtual CPUs. */
#pragma once

#include "read/uftrace/space.h"

typedef struct {
	int64_t pid;
	int64_t first_ns; /* Of its earliest record. */
	const char *name;
	StUftraceSpace *space;
	GPtrArray *tasks;
	/* The stack at the last fork(), and how many children have yet to take theirs. */
	GArray *fork_frames;
	unsigned forks;
} StUftraceProcess;

typedef struct {
	StUftraceSymbol *symbol; /* Or NULL. */
	uint64_t address;
	int32_t depth; /* As recorded, but not wrapped. */
} StUftraceFrame;

typedef struct {
	int64_t tid, cpu;
	const char *name; /* If it has one of its own. */
	StUftraceProcess *process;
	StUftraceProcess *parent; /* Between a fork() and the child's first record. */
	GArray *frames;
	int32_t shallowest; /* The least depth since the start or the last gap. */
	bool is_named, is_off_cpu, is_kernel;
	bool has_file, has_records;
	bool is_read; /* Its file has no more. */
	bool has_unexplained_end;
	const char *loss; /* The reason for a gap that is due, or NULL. */
	uint64_t lost;
	/* Its state was put at `state_ns`. None is known before `states_from_ns`. */
	StState state;
	int64_t state_ns, states_from_ns;
	/* QEMU: when the stack was last rebuilt, and last given up. */
	int64_t rebuilt_ns, dropped_ns;
} StUftraceTask;

StUftraceTask *st_uftrace_task_new(int64_t tid, StUftraceProcess *process);
void st_uftrace_task_free(StUftraceTask *task);

#define ST_UFTRACE_RECORD(kind, time_ns, task) \
	ST_RECORD(kind, time_ns, (task)->process->pid, (task)->tid, (task)->cpu)

static inline StUftraceFrame *st_uftrace_task_top(const StUftraceTask *task)
{
	return task->frames->len
		       ? &g_array_index(task->frames, StUftraceFrame, task->frames->len - 1)
		       : NULL;
}

/* Comes before each of the task's own records: puts its name, a gap or its state, if one is due. */
void st_uftrace_task_resume(StUftraceTask *task, int64_t time_ns, StCollector *collector);
/* The kernel's records of its switches are missing from `from_ns` until `until_ns`. */
void st_uftrace_task_lose_switches(StUftraceTask *task, int64_t from_ns, int64_t until_ns,
				   StCollector *collector);
/* The gap lasts until the task resumes. */
void st_uftrace_task_lose(StUftraceTask *task, const char *reason, uint64_t count);
/*
 * Before the thread's end, or exec(), unwinds its calls. A file that stops inside a call may also
 * be cut short, so there the ends that no call to exit() or the like explains are only inferred.
 */
void st_uftrace_task_leave(StUftraceTask *task, int64_t time_ns, StCollector *collector);

/* `record` is an entry or an exit of `frame`, whose depth is that of the record's field. */
void st_uftrace_task_put(StUftraceTask *task, StUftraceFrame *frame, StRecord *record,
			 StCollector *collector);
/* An event with one of the numbers for scheduling and for the thread's end. */
void st_uftrace_task_schedule(StUftraceTask *task, uint64_t id, int64_t time_ns,
			      StCollector *collector);
