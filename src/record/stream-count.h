/*
 * Writes how many streams a finished trace has into its environment, so that readers miss one that
 * is later deleted or emptied. Where that fails, as on a full disk, the trace stays as it was.
 */
#pragma once

#include <stddef.h>

/* `text` is the metadata, which replaces the file at `path`. */
void st_stream_count_keep(const char *path, const char *text, size_t count);
/* For each trace of our own stream writer in `directory`. */
void st_stream_count_keep_own(const char *directory);
