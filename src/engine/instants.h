/* Turns marks and samples into events. Neither changes a thread's open calls. */
#pragma once

#include "engine/world.h"

void st_instant_put_mark(StThread *thread, const StRecord *record);
void st_instant_put_sample(StThread *thread, const StRecord *record);
/* An event with only a sample's `frames` and `problem`, which last until the next record. */
StEvent st_instant_name_frames(StThread *thread, const StRecord *record);
