/*
 * Gives a capture's frames in order of time, which is not their order in the file.
 *
 * - Each CPU's buffer is drained in turn, so frames wait for a while for earlier ones.
 * - The processes that run already are listed first, with the time of the listing. They come first.
 * - Marks that a program recorded by itself are appended at the end. In a file, they are fetched
 * from there when their time has come.
 */
#pragma once

#include "read/sysprof/frame.h"

typedef struct StSysprofSequence StSysprofSequence;

/* `input` is at its first frame, and outlives the result. */
StSysprofSequence *st_sysprof_sequence_new(StInput *input);
void st_sysprof_sequence_free(StSysprofSequence *sequence);

/* A file's frames are all given to this first, in the file's order, with their offsets. */
void st_sysprof_sequence_preview(StSysprofSequence *sequence, const StSysprofFrame *frame,
				 uint64_t offset);
/* Takes the frames in the input's order. It ignores the types that mean nothing to us. */
void st_sysprof_sequence_add(StSysprofSequence *sequence, const StSysprofFrame *frame);
/* After the last frame: all that wait are due. */
void st_sysprof_sequence_end(StSysprofSequence *sequence);

/* Finds the next frame if it is due. It lasts until the next change. */
bool st_sysprof_sequence_peek(StSysprofSequence *sequence, StSysprofFrame *frame, bool *is_listed);
void st_sysprof_sequence_drop(StSysprofSequence *sequence);
