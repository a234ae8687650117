/* One stack whose frames a tracer has printed by name. It owns their text until it is emptied. */
#pragma once

#include "model/record.h"

typedef struct {
	GArray *locations; /* Of StLocation, innermost first. */
	GStringChunk *strings;
} StTextFrames;

void st_text_frames_init(StTextFrames *frames);
void st_text_frames_clear(StTextFrames *frames);
void st_text_frames_empty(StTextFrames *frames);

/*
 * Adds the next outer frame, with copies of its name and its binary, which may be NULL. Java's
 * "caller->callee" becomes two frames, and a half-demangled Rust name is mended.
 */
void st_text_frames_add(StTextFrames *frames, const char *name, const char *binary);

/* There must be one. */
static inline StLocation *st_text_frames_last(const StTextFrames *frames)
{
	return &g_array_index(frames->locations, StLocation, frames->locations->len - 1);
}
