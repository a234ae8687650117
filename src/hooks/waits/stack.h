/*
 * Tells `record` where a thread waits. perf samples a thread only while it runs, and gives an
 * ordinary user no sample of a context switch, so beside --sample a thread unwinds itself.
 */
#pragma once

#include "hooks/waits/queue.h"

/*
 * Adds the calling thread's stack to `stacks`, from the frame that `return_address` lies in, and
 * says in `message` where it is.
 */
void st_wait_stack_take(StWaitStacks *stacks, const void *return_address, StWaitMessage *message);
