/* Which binary lies where in a process of a uftrace directory, and so which function. */
#pragma once

#include "model/record.h"
#include "read/uftrace/module.h"

/* The maps and modules of a directory, each read once, at first use. */
typedef struct StUftraceAtlas StUftraceAtlas;

StUftraceAtlas *st_uftrace_atlas_new(const StUftraceInfo *info, bool is_qemu);
void st_uftrace_atlas_free(StUftraceAtlas *atlas);

typedef struct StUftraceSpace StUftraceSpace;

/* The address space that a session begins with. `sid` may be NULL: nothing is known. */
StUftraceSpace *st_uftrace_space_new(StUftraceAtlas *atlas, const char *sid);
StUftraceSpace *st_uftrace_space_copy(const StUftraceSpace *parent);
void st_uftrace_space_free(StUftraceSpace *space);

/* dlopen(). `path` must outlive the space. */
void st_uftrace_space_add_library(StUftraceSpace *space, uint64_t base, const char *path);

/* The function or variable at `address`, or NULL. Not cached. */
StUftraceSymbol *st_uftrace_space_find(StUftraceSpace *space, uint64_t address);

/*
 * The same for the address of a call, cached. The first time, it also tells the engine what lies
 * there, in records that have the time and track of `call`.
 */
StUftraceSymbol *st_uftrace_space_declare(StUftraceSpace *space, const StRecord *call,
					  StCollector *collector);
