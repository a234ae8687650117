/*
 * Between perf.data and the decoders of its AUX data (hardware traces). Each AUXTRACE_INFO type
 * has one StAuxClass and one row in aux.def.
 *
 * All buffers of a recording are indexed before a decoder is opened, so files and pipes look the
 * same. The reader then merges by time: before it applies a mapping or a context switch of time
 * T, it steps every stream whose `time_ns` is below T, the earliest first. So st_aux_space() and
 * st_aux_thread_on() describe the time of the stream that is being stepped. The reader itself
 * puts the records for mappings, names, forks and exits.
 */
#pragma once

#include "read/reader.h"

/* The reader's side. */
typedef struct StAuxHost StAuxHost;

/* The `type` of PERF_RECORD_AUXTRACE_INFO. */
typedef enum { ST_AUX_INTEL_PT = 1, ST_AUX_CORESIGHT = 3, ST_AUX_SPE = 4 } StAuxType;

/* PERF_RECORD_TIME_CONV. */
typedef struct {
	bool is_known;
	uint64_t shift, mult, zero;
	uint64_t cycles, mask; /* For a counter of under 64 bits; otherwise `mask` is 0. */
} StAuxClock;

/* A TSC or Arm counter value in the time of the other records. */
static inline int64_t st_aux_clock_ns(const StAuxClock *clock, uint64_t ticks)
{
	unsigned shift = clock->shift & 63;
	if (clock->mask)
		ticks = clock->cycles + ((ticks - clock->cycles) & clock->mask);
	uint64_t rest = ticks & ((UINT64_C(1) << shift) - 1);
	return (int64_t)(clock->zero + (ticks >> shift) * clock->mult +
			 (rest * clock->mult >> shift));
}

/* Of a perf_event_attr. */
typedef struct {
	uint32_t type;
	uint64_t config, config1, config2;
	bool excludes_user, excludes_kernel;
	bool has_time; /* Its mappings and switches have times; `--per-thread` leaves them out. */
	const char *name;
} StAuxEvent;

/* PERF_RECORD_AUX_OUTPUT_HW_ID: a CPU's CoreSight trace id, from Linux 6.4. */
typedef struct {
	int64_t cpu;
	uint64_t hw_id;
} StAuxHardwareId;

/* All of this outlives the decoder. */
typedef struct {
	StAuxHost *host;
	const char *name; /* Of the input, for messages. */
	const StParams *params;
	StNotes *notes;
	StBytes info;	   /* AUXTRACE_INFO's private words, after its type and padding. */
	const char *cpuid; /* "GenuineIntel,6,85,4" or a MIDR, "0x00000000410fd0c0"; or "". */
	const char *arch;  /* "x86_64", "aarch64"; or "". */
	StAuxClock clock;
	const StAuxHardwareId *hardware_ids;
	size_t n_hardware_ids;
} StAuxSetup;

/* The first event of the PMU whose type AUXTRACE_INFO gives; or NULL. */
const StAuxEvent *st_aux_event(StAuxHost *host, uint64_t pmu_type);
/* Never NULL, and lasts as long as the host. It includes the kernel; ST_ID_NONE has only that. */
StSpace *st_aux_space(StAuxHost *host, int64_t pid);
/* The process of a thread, such as a context id names; or ST_ID_NONE. */
int64_t st_aux_pid_of(StAuxHost *host, int64_t tid);

typedef struct {
	int64_t pid, tid;
} StAuxThread;

/* The last to be switched in (SWITCH, SWITCH_CPU_WIDE, ITRACE_START); or ST_ID_NONE twice. */
StAuxThread st_aux_thread_on(StAuxHost *host, int64_t cpu);

/* As a stream's `time_ns`. It is decoded once its thread is about to exit, or at the end. */
#define ST_AUX_TIMELESS INT64_MAX

/* The buffers with one `idx`: those of a CPU, or with `--per-thread` of a thread. */
typedef struct {
	uint32_t idx;
	int64_t cpu; /* Or ST_ID_NONE. */
	int64_t tid; /* Or ST_ID_NONE. With a CPU it is only perf's target, not who ran. */
	/*
	 * The decoder keeps this at the time of what it would put next. It starts at INT64_MIN, so
	 * the first step comes before any mapping, and should only find the first time.
	 */
	int64_t time_ns;
	uint64_t format; /* The bits of PERF_AUX_FLAG_PMU_FORMAT_TYPE_MASK in its AUX records. */
	void *state;	 /* The decoder's own; NULL at first. */
} StAuxStream;

/* A format of CoreSight's: a TRBE's bytes, which have no frames. */
#define ST_AUX_UNFRAMED 0x100

/* PERF_RECORD_AUX: bytes that the hardware wrote between being started and stopped. */
typedef struct {
	uint64_t offset, size; /* Counted as a buffer's are. It can reach beyond the buffer. */
	uint64_t flags;	       /* PERF_AUX_FLAG_TRUNCATED: trace was lost after these bytes. */
	int64_t time_ns;       /* When it was stopped; 0 is unknown. */
	StAuxThread thread;
} StAuxFragment;

/* PERF_RECORD_AUXTRACE. */
typedef struct {
	uint64_t offset; /* In all that the hardware wrote to this stream. */
	uint64_t size;	 /* With perf's zero padding to 8 bytes. Less if the file is cut short. */
	uint64_t reference;		/* The counter when perf copied it: a TSC's upper bits. */
	const StAuxFragment *fragments; /* Those that overlap it, by offset; perhaps none. */
	size_t n_fragments;
} StAuxBuffer;

/* Moves to the first or next buffer; NULL after the last. It lasts until the next call. */
const StAuxBuffer *st_aux_next_buffer(StAuxStream *stream);
/* Copies the current buffer's next bytes and returns how many: under `size` only at its end. */
size_t st_aux_read(StAuxStream *stream, void *bytes, size_t size);

/* The first member of each decoder's own structure. */
typedef struct {
	/* Set by `open`. Without a clock, the reader's records take the decoder's latest time. */
	StTimeUnit time_unit;
	bool is_snapshot; /* The recording was made with `perf record --snapshot`. */
} StAuxDecoder;

typedef struct {
	StAuxType type;
	StAuxDecoder *(*open)(const StAuxSetup *setup, GError **error);
	/*
	 * Does a small piece of work on one stream (up to some thousands of records) and updates
	 * its `time_ns`. It should stop once that passes `until_ns`, where another stream or a
	 * change of the world is due; `time_ns` <= `until_ns` when it is called. Every step must
	 * make progress. END is of this stream alone.
	 */
	StReadStatus (*step)(StAuxDecoder *decoder, StAuxStream *stream, int64_t until_ns,
			     StCollector *collector, GError **error);
	/* Given each `state` that is not NULL, before `free`. */
	void (*free_state)(void *state);
	/* Called when the reader is freed; `notes` can still be added to. */
	void (*free)(StAuxDecoder *decoder);
	/* Once all streams have ended: puts what the recording lacks, besides its gaps. Or NULL. */
	void (*put_lacks)(StAuxDecoder *decoder, StCollector *collector, int64_t time_ns);
} StAuxClass;
