/*
 * The threads of a whole machine. Each CPU begins with one. When Linux switches tasks, the address
 * where it keeps a task's stack pointer identifies the task, and each gets a thread of its own.
 * They are numbered as they first run, which is not how Linux numbers them.
 */
#pragma once

#include "hooks/qemu/cpu.h"

void st_tasks_start_cpu(StGuestCpu *cpu);
/*
 * The switch routine returns to `to`, on the new task's stack: that task's thread becomes the
 * CPU's. Returns false if it runs for the first time, and so has no open call.
 */
bool st_tasks_switch(StGuestCpu *cpu, const StGuestTarget *to);
