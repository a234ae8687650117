/*
 * Writes console.js, the lines that the page lists. They come from the marks that `console-marks`
 * matches, and from the file that `console` names. That file is read in step with the trace, so
 * that each of its lines also becomes a mark in the right part.
 */
#pragma once

#include "write/viewer/cutter.h"
#include "write/writer.h"

typedef struct StConsole StConsole;

/* Fails at once for a console file that holds no time. The cutter gets that file's lines. */
StConsole *st_console_new(const StWriterContext *context, StCutter *cutter, GError **error);
void st_console_free(StConsole *console);

/* Give it each event before the cutter. */
bool st_console_put(StConsole *console, const StEvent *event, GError **error);
bool st_console_finish(StConsole *console, GError **error);
/* The lines that were too many for the page. */
uint64_t st_console_count_omitted(const StConsole *console);
