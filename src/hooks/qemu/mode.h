/*
 * What differs between running one program (user.c) and running a whole machine (system.c).
 * plugin.c translates blocks, and flow.c follows them, in the same way for both.
 */
#pragma once

#include "hooks/qemu/cpu.h"

typedef struct {
	/* Takes an argument of the plugin that only this mode knows. */
	bool (*take_argument)(const char *name, const char *value, GError **error);
	/* The trace is open. */
	void (*start)(StQemuId id, const StQemuInfo *info);

	/* With the session's lock. `host` is where QEMU has the block's code, or NULL. */
	void (*find_code)(StGuestBlock *block, const uint8_t *host);
	/* With the lock, after find_code(): describes an address in or near the block. */
	StGuestPlace (*describe)(const StGuestBlock *block, uint64_t address);

	StQemuOnRun *on_block, *on_branch;
	StQemuOnAccess *on_access; /* Its data is from st_access_pack(). */

	/* Whether interrupts or signals are known to go to this block. */
	bool (*is_handler)(const StGuestBlock *block, uint64_t address);
	/* Only in system mode: an interrupt has gone to this block. */
	void (*learn_vector)(StGuestBlock *block);
} StGuestMode;

extern const StGuestMode st_user_mode, st_system_mode;
extern const StGuestMode *st_guest_mode;

#define ST_ACCESS_BITS 8

static inline void *st_access_pack(const StGuestInstruction *instruction)
{
	return (void *)((uintptr_t)instruction->adjustment << ST_ACCESS_BITS | instruction->access);
}

static inline StAccess st_access_unpack(const void *data, uint64_t *address)
{
	*address += (intptr_t)data >> ST_ACCESS_BITS;
	return (uintptr_t)data % (1 << ST_ACCESS_BITS);
}
