/* The parts of an event's meaning that need a memory of earlier events. Private to this folder. */
#pragma once

#include "read/lttng/meaning/meaning.h"

/* A record of the event's thread. */
#define ST_LTTNG_RECORD(kind, event) \
	ST_RECORD(kind, (event)->time_ns, (event)->pid, (event)->tid, (event)->cpu), \
		.pid_namespace = (event)->pid_namespace

/* Which binaries each process has, and when it becomes another program. */
typedef struct StLttngBinaries StLttngBinaries;
StLttngBinaries *st_lttng_binaries_new(void);
void st_lttng_binaries_free(StLttngBinaries *binaries);
void st_lttng_binaries_put(StLttngBinaries *binaries, const StLttngClass *class,
			   StCollector *collector);

/* Who holds each mutex. It also puts the marks of these events. */
typedef struct StLttngLocks StLttngLocks;
StLttngLocks *st_lttng_locks_new(void);
void st_lttng_locks_free(StLttngLocks *locks);
void st_lttng_locks_put(StLttngLocks *locks, const StLttngClass *class, StCollector *collector);

/* Which thread each CPU runs, and which system calls and interrupts it is in. */
typedef struct StLttngKernel StLttngKernel;
StLttngKernel *st_lttng_kernel_new(const StLttngTraceFacts *facts, StNotes *notes);
void st_lttng_kernel_free(StLttngKernel *kernel);
void st_lttng_kernel_put(StLttngKernel *kernel, const StLttngClass *class, StCollector *collector);
void st_lttng_kernel_put_buffer(StLttngKernel *kernel, const StRecord *record,
				StCollector *collector);

/* The event as a mark of the thread `tid`. */
void st_lttng_put_mark(const StLttngClass *class, int64_t tid, StCollector *collector);

/* Gives a class that has its trace and its name the role and the tables that go with them. */
void st_lttng_classify(StLttngClass *class);
