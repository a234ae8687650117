/*
 * What the threads of a traced process share: the settings, the trace, one lock, and the stream of
 * facts. Facts (binaries, names, forks) have a stream of their own, which no ring overwrites.
 *
 * Nothing is written before the first hook, so a process without hooks leaves no file. A forked
 * child is noticed by its memory that the kernel has wiped, and starts afresh.
 */
#pragma once

#include "hooks/ctf/stream.h"
#include "hooks/ctf/system.h"
#include "hooks/direct/settings.h"

#define ST_HIDDEN __attribute__((visibility("hidden")))

/* All zeroes in a forked child. */
typedef struct {
	_Atomic uint32_t lock;
	bool is_known, is_started;
	StCtfStream facts;
	struct StLane *spare_lanes;
} StUnforked;

typedef struct {
	uint64_t min_ticks, trigger_ticks;
	bool has_values;     /* Some answer may have plans for arguments. */
	bool is_off;	     /* Nothing is recorded, for good. */
	uint32_t generation; /* Rises in a forked child. */
	int32_t pid, parent_pid;
	StUnforked *own;
	StSettings settings;
	StCtfTrace trace;
} StHookProcess;

extern ST_HIDDEN StHookProcess st_process;

/* Reads the settings the first time, and notices a fork. Returns false if recording is off. */
bool st_process_know(void);
/* Locked: opens the trace and introduces the process, once. Returns false if recording is off. */
bool st_process_start(void);

/* Shields the thread and holds the process's lock, for the rest of the block. Needs a known one. */
#define ST_LOCKED \
	__attribute__((cleanup(st_process_unlock), unused)) StShield shield = st_process_lock()
StShield st_process_lock(void);
void st_process_unlock(const StShield *shield);

/* Locked, in a started process. */
#define ST_FACT(id, ...) \
	ST_CTF_PUT(&st_process.own->facts, id, st_ctf_now(&st_process.trace), __VA_ARGS__)

/* Zeroes that are zeroes again in a forked child, or NULL. */
void *st_process_map_unforked(size_t bytes);
