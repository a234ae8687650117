/*
 * Tells the hooks which functions of a binary the user's globs match, whenever a traced process
 * asks (hooks/direct/ask.h). A thread does this, since the program waits for each answer.
 */
#pragma once

#include "base/error.h"
#include "base/notes.h"
#include "hooks/direct/ask.h"

typedef struct StAnswerer StAnswerer;

/*
 * `globs` has a list that ends with NULL, or NULL, for each role. The lists and `trace` outlive the
 * result. Call it before the program runs.
 */
StAnswerer *st_answerer_start(const StCtfTrace *trace, const char *const *const globs[ST_ROLES],
			      GError **error);
/* Answers no more questions. Those that were answered stay so. */
void st_answerer_stop(StAnswerer *answerer);
/* Once it has stopped: names the globs that matched nothing, and what it could not do. */
void st_answerer_advise(const StAnswerer *answerer, StNotes *notes);
/* Stops it first, if need be. */
void st_answerer_free(StAnswerer *answerer);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(StAnswerer, st_answerer_free)
