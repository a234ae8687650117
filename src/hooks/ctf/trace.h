/*
 * A folder that holds one CTF trace of `stacktrace:*` records: its metadata, its clock, and what
 * the processes that write to it share. Events go into streams (stream.h).
 *
 * The writer needs only libc. It never calls malloc(), keeps no descriptor open, and leaves the
 * trace valid after every instruction, so a process may be killed at any moment. Any number of
 * processes may open one folder: the first makes the trace, and the others join it.
 */
#pragma once

#include <limits.h>
#include <stdbool.h>
#include <time.h>

#include "hooks/ctf/layout.h"

typedef enum {
	ST_CTF_CLOCK_FASTEST,	/* The CPU's counter if the kernel trusts it, or else the next. */
	ST_CTF_CLOCK_MONOTONIC, /* Nanoseconds of CLOCK_MONOTONIC, which LTTng and perf can use. */
	ST_CTF_CLOCK_GIVEN_NS,	/* The caller has its own times, in nanoseconds, ... */
	ST_CTF_CLOCK_INSTRUCTIONS, /* ... or in instructions. */
} StCtfClock;

/* Only the process that makes the trace has a say. */
typedef struct {
	StCtfClock clock;
	uint64_t origin_ns; /* With ST_CTF_CLOCK_GIVEN_NS: time 0, since 1970. */
	const char
		*environment; /* NULL, or more lines for the metadata: "\tname = \"value\";\n". */
	bool only_joins;      /* Fail if there is no trace yet. */
} StCtfOptions;

/* The hidden file `.state`. It is no part of the trace, and only writers need it. */
typedef struct {
	char boot_id[40];
	uint64_t pid_namespace;
	StCtfClock clock;
	uint64_t frequency, origin_ns;
	uint64_t first_tick, first_monotonic_ns; /* Of the CPU's counter, read together. */
	_Atomic uint32_t saves;
	_Atomic uint64_t n_lost;   /* Events, in all streams. */
	_Atomic uint64_t triggers; /* How often a slow call asked for a save. */
	char later_path[PATH_MAX]; /* Empty, or where the folder will be moved to. */
} StCtfState;

typedef struct {
	bool uses_counter;
	uint64_t first_tick;
	uint32_t pid_namespace; /* For this process's packets. */
	StCtfState *state;
	uint64_t state_inode;
	uint8_t *losses;
	_Atomic uint32_t next_stream;
	char path[PATH_MAX];
} StCtfTrace;

/*
 * Makes the folder if it is missing, but not its parents. On failure it sets errno: ESTALE means
 * that the folder holds a trace that cannot be joined, since it is finished or of another boot.
 */
bool st_ctf_trace_open(StCtfTrace *trace, const char *path, const StCtfOptions *options);
/* Close its streams first. A process that ends need not call this. */
void st_ctf_trace_close(StCtfTrace *trace);
/* A forked child calls this. It has none of its parent's streams, and must open its own. */
void st_ctf_trace_forked(StCtfTrace *trace);

/* Measures the counter's rate again, over all the time since the start, for the metadata. */
void st_ctf_trace_calibrate(StCtfTrace *trace);
/* Both clocks at one moment, for a writer that has its times from CLOCK_MONOTONIC. */
typedef struct {
	uint64_t time, monotonic_ns;
	uint64_t frequency; /* Of `time`. */
} StCtfMoment;

/* `trace` uses the counter. With NULL, the times are those of CLOCK_MONOTONIC as they are. */
StCtfMoment st_ctf_trace_moment(const StCtfTrace *trace);

/* The trace's time at `monotonic_ns`, which should be near the moment. */
static inline uint64_t st_ctf_time_at(const StCtfMoment *moment, int64_t monotonic_ns)
{
	__int128 since_ns = monotonic_ns - (int64_t)moment->monotonic_ns;
	__int128 time = moment->time + since_ns * moment->frequency / 1000000000;
	return time > 0 ? (uint64_t)time : 0;
}

/* Says when time 0 was, since 1970: to agree with another tracer's idea of the same clock. */
void st_ctf_trace_set_origin(StCtfTrace *trace, uint64_t origin_ns);

/* What every ring of every process holds now will never be overwritten. */
static inline void st_ctf_trace_save_rings(StCtfTrace *trace)
{
	trace->state->saves++;
}

static inline uint64_t st_ctf_clock_ns(clockid_t clock)
{
	struct timespec now;
	clock_gettime(clock, &now);
	return (uint64_t)now.tv_sec * 1000000000 + now.tv_nsec;
}

static inline uint64_t st_ctf_counter(void)
{
#ifdef __x86_64__
	return __builtin_ia32_rdtsc();
#else
	return 0;
#endif
}

/* The time for an event, unless the caller has its own clock. */
static inline uint64_t st_ctf_now(const StCtfTrace *trace)
{
	if (__builtin_expect(trace->uses_counter, 1))
		return st_ctf_counter() - trace->first_tick;
	return st_ctf_clock_ns(CLOCK_MONOTONIC);
}

/* A duration in the unit of events' times. */
static inline uint64_t st_ctf_ticks(const StCtfTrace *trace, uint64_t duration_ns)
{
	return (unsigned __int128)duration_ns * trace->state->frequency / 1000000000;
}

/* Opens a file of the folder. It fails if the path now leads elsewhere, as after chroot(). */
int st_ctf_trace_open_file(const StCtfTrace *trace, const char *name, int flags);
/* Counts an event of a thread that has no stream file. The trace shows the count as a gap. */
void st_ctf_trace_count_loss(StCtfTrace *trace, int32_t pid, int32_t tid, uint64_t time);
/* Makes the trace say that a ring has overwritten events. */
void st_ctf_trace_note_overwrite(StCtfTrace *trace);
