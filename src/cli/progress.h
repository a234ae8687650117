/*
 * A progress bar on standard error. It shows how far into their files the sources are, which the
 * kernel knows for any source: from a descriptor's position, or from the offset of a mapping.
 */
#pragma once

#include <glib.h>
#include <stdbool.h>

typedef struct StProgress StProgress;

/* Whether standard error is a terminal, and the command is in its foreground. */
bool st_progress_has_terminal(void);

StProgress *st_progress_new(const GPtrArray *paths);
/* Erases the bar. */
void st_progress_free(StProgress *progress);

/* Draws nothing during the first second. */
void st_progress_update(StProgress *progress);
