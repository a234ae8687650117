/*
 * Gives the lines of the serial console their times. QEMU copies the console to a file; the plugin
 * looks at that file often, and writes each line to the log with the time of its first byte.
 */
#pragma once

#include "base/error.h"

/* QEMU may not have made the file at `copy_path` yet. */
bool st_console_open(const char *copy_path, const char *log_path, GError **error);
/* `time` is the trace's. Returns when to call it again. */
uint64_t st_console_poll(uint64_t time);
/* Also writes a last line that has no end. */
void st_console_finish(uint64_t time);
