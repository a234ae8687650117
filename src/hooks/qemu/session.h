/*
 * What the whole plugin shares: its settings, the trace, and a stream for the records that belong
 * to no thread. QEMU loads a plugin once, and most of its callbacks carry no data of ours, so this
 * is a global.
 */
#pragma once

#include "hooks/ctf/stream.h"
#include "hooks/qemu/block.h"
#include "hooks/qemu/protocol.h"

typedef struct {
	const StArchitecture *architecture;
	bool is_system;

	/* The plugin's arguments. */
	char *directory;
	bool counts_instructions;
	uint64_t min_duration; /* In the clock's ticks, once the trace is open. */
	uint64_t ring_bytes;
	GPtrArray *functions; /* Globs, and then NULL. */

	StCtfTrace trace;
	StEmulationTally *tally;
	int32_t pid;

	/* The lock guards `stream`, and all that translating a block reads or changes. */
	GMutex lock;
	StCtfStream stream;
} StSession;

extern StSession st_session;

/* Holds the session's lock for the rest of the block. */
#define ST_SESSION_LOCKED \
	G_GNUC_UNUSED g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&st_session.lock)

bool st_session_open(GError **error);
/* Begins the session's own stream: at the start, and again in a forked child. */
void st_session_start(int32_t pid, uint64_t time);

static inline bool st_session_selects_functions(void)
{
	return st_session.functions->len > 1;
}

/* Reads memory of this process, at an address that the guest gave and so may be bad. */
bool st_session_read_memory(uint64_t address, void *bytes, size_t size);

/* These need the lock. */
void st_session_put_map(uint64_t time, uint64_t address, uint64_t size, uint64_t offset,
			const char *path, const char *build_id);
void st_session_put_unmap(uint64_t time, uint64_t address, uint64_t size);
void st_session_put_thread_name(uint64_t time, int32_t tid, const char *name);
