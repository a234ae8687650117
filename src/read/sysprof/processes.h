/*
 * The frames that change a capture's processes: MAP, PROCESS, FORK and EXIT.
 *
 * A FORK frame has the ids of two threads, and does not say whether the child is a new process. So
 * the process of each thread is learnt from the other frames: in a file, from all of them
 * beforehand.
 */
#pragma once

#include "read/sysprof/frame.h"

typedef struct StSysprofProcesses StSysprofProcesses;

/* `sees_ahead` says that all frames will be previewed before the first is put. */
StSysprofProcesses *st_sysprof_processes_new(bool sees_ahead);
void st_sysprof_processes_free(StSysprofProcesses *processes);

/* Takes any frame. */
void st_sysprof_processes_preview(StSysprofProcesses *processes, const StSysprofFrame *frame);
/* Takes a change at `time_ns`. One that `is_listed` has come before its own time. */
void st_sysprof_processes_put(StSysprofProcesses *processes, const StSysprofFrame *frame,
			      int64_t time_ns, bool is_listed, StCollector *collector);
