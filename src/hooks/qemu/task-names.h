/*
 * The names of Linux's tasks, from the guest's memory. The first task lies in the kernel's image,
 * at a known distance from its code, and is called "swapper". That gives both where QEMU keeps the
 * guest's memory and where a task keeps its name. All of this needs the session's lock.
 */
#pragma once

#include "hooks/qemu/api.h"

#define ST_TASK_NAME_BYTES 16

/* QEMU has the kernel's code of `address` at `host`. Only the first call counts. */
void st_task_names_note_kernel(uint64_t address, const uint8_t *host);
/* Returns the host's address of the name of the task whose stack pointer is accessed; or 0. */
uint64_t st_task_names_locate(uint32_t access, uint64_t address);
/* Returns false if no name is there. */
bool st_task_names_read(uint64_t host_address, char name[ST_TASK_NAME_BYTES]);
