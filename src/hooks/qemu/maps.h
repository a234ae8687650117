/*
 * The files that a program has mapped, in user mode. QEMU maps them for the guest, so they show in
 * its own /proc/self/maps. A mapping is looked up, and written to the trace, when code in it is
 * first translated. All of this needs the session's lock.
 */
#pragma once

#include "hooks/qemu/block.h"

/* `guest_base` is the host's address of the guest's address 0. */
void st_maps_find(uint64_t address, uint64_t guest_base, uint64_t time);
StGuestPlace st_maps_describe(uint64_t address);
/* The program has mapped or unmapped this range. */
void st_maps_forget(uint64_t address, uint64_t size);
