/* Turns marks and samples into events. Neither changes a thread's open calls. */
#pragma once

#include "engine/world.h"

void st_instant_put_mark(StThread *thread, const StRecord *record);
void st_instant_put_sample(StThread *thread, const StRecord *record);
