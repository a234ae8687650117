/* The shadow stacks of a process's coroutines, which may move between its threads. */
#pragma once

#include "hooks/direct/calls.h"

/* `id` is the lowest address of the coroutine's stack. Returns NULL if there is no memory. */
StCalls *st_coroutines_find(uintptr_t id);
