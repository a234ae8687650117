/* task.txt: the threads of a uftrace directory, and what happened to their processes when. */
#pragma once

#include "base/notes.h"
#include "read/uftrace/task.h"

typedef struct StUftraceHistory StUftraceHistory;

StUftraceHistory *st_uftrace_history_load(const StUftraceInfo *info, GError **error);
void st_uftrace_history_free(StUftraceHistory *history);

bool st_uftrace_history_is_qemu(const StUftraceHistory *history);
/* A thread that task.txt does not list is a process of its own. */
StUftraceTask *st_uftrace_history_add_task(StUftraceHistory *history, int64_t tid);
/* NULL for a thread that was not added. */
StUftraceTask *st_uftrace_history_find_task(const StUftraceHistory *history, int64_t tid);

/* Once each process has its `first_ns`: uftrace may tell of one only after its first record. */
void st_uftrace_history_settle(StUftraceHistory *history);
/* Applies each fork(), exec() and dlopen() up to `time_ns`. Returns the time of the next one. */
int64_t st_uftrace_history_advance(StUftraceHistory *history, int64_t time_ns,
				   StCollector *collector);
/* Calls st_uftrace_task_lose_switches() for each thread. */
void st_uftrace_history_lose_switches(StUftraceHistory *history, int64_t from_ns, int64_t until_ns,
				      StCollector *collector);
/* At the end: tells of the threads whose files may be lost or cut short. */
void st_uftrace_history_summarize(const StUftraceHistory *history, const char *directory,
				  StNotes *notes);
