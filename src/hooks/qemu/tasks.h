/*
 * The threads of a whole machine. Each CPU begins with one. When Linux switches tasks, the address
 * where it keeps a task's stack pointer identifies the task, and each gets a thread of its own.
 * They are numbered as they first run, which is not how Linux numbers them.
 */
#pragma once

#include "hooks/qemu/cpu.h"

void st_tasks_start_cpu(StGuestCpu *cpu);
/* The switch routine saves the old task's stack pointer, or loads the new one's. */
void st_tasks_note_access(StGuestCpu *cpu, StAccess access, uint32_t info, uint64_t address);
/*
 * The switch routine returns to `to`, on the new task's stack: that task's thread becomes the
 * CPU's. Returns false if it runs for the first time, and so has no open call.
 */
bool st_tasks_switch(StGuestCpu *cpu, const StGuestTarget *to);
/* Writes the name of the CPU's task, if that has changed. */
void st_tasks_update_name(StGuestCpu *cpu, uint64_t time);
