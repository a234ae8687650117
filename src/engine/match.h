/* Matching entries and exits, when jumps skip some and the trace lacks others. */
#pragma once

#include "engine/world.h"

/* These advance the thread to the record's time. `oracle` may be NULL. */
void st_match_entry(StThread *thread, const StRecord *record, StOracle *oracle);
void st_match_exit(StThread *thread, const StRecord *record, StOracle *oracle);
void st_match_jump(StThread *thread, const StRecord *record);

/* Gives `event` the source line of `return_address`, if that lies in the innermost call. */
void st_match_place(StThread *thread, uint64_t return_address, StEvent *event);

/* A jump landed in the call that leaves `depth` open, or in an outer call of the same function. */
void st_match_doubt_recursion(StThread *thread, uint32_t depth);
