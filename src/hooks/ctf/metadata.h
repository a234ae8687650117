/* The text of a trace's `metadata` file, which describes layout.h and events.def in CTF 1.8. */
#pragma once

#include "hooks/ctf/system.h"
#include "hooks/ctf/trace.h"

/* The text up to the clock's last line. Its length never changes, so it can be written again. */
void st_ctf_metadata_add_head(StFixedText *text, const StCtfState *state);
void st_ctf_metadata_add_rest(StFixedText *text, const StCtfOptions *options);
/* A class with the name and the fields of `base`, and then the fields that `more` declares. */
void st_ctf_metadata_add_class(StFixedText *text, unsigned id, StCtfEvent base, const char *more);
