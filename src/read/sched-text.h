/* The scheduler's events as ftrace, `trace-cmd report` and `perf script` print them. */
#pragma once

#include "read/sched.h"

/*
 * Parses `text`, the fields of an event of the kind `event->kind`. It sets the thread `to`, and for
 * a switch also `state` and the tid and name of `from`. Their names point into `text`, which is
 * changed. Returns false for fields that are cut short, or in a layout that is unknown here.
 */
bool st_sched_parse_fields(char *text, StSchedEvent *event);

/* The meaning of ftrace's column of flags, such as "d.h2.". */
StSchedContext st_sched_context_of_letters(const char *flags, size_t length);
