/*
 * Follows a program's exec. QEMU would run the new program outside itself, untraced. So when that
 * program is one that this QEMU can run, the plugin makes the exec first: of QEMU, with the same
 * options, for the new program.
 */
#pragma once

#include <stdint.h>

/* Notes QEMU's command line. An exec is followed only if that has `-0` last among its options. */
void st_exec_init(void);
/* The guest's string, or NULL if its address is bad. The address is the host's. */
char *st_exec_read_string(uint64_t address);
/*
 * Returns only if the exec cannot be followed. `argv` and `envp` are the guest's addresses, and
 * `start` is the time at which the new program's instructions are to be counted on.
 */
void st_exec_follow(const char *path, uint64_t argv, uint64_t envp, uint64_t guest_base,
		    uint64_t start);
