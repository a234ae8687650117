/*
 * Reads CTF traces through source.ctf.fs, in a graph of their own. A sink does this for a baseline
 * that none of our readers can take, such as the filter's saved events.
 */
#pragma once

#include "write/writer.h"

/* An StReadCtf. */
bool st_ctf_graph_read(const char *const *paths, struct StPipeline *pipeline, StNotes *notes,
		       GError **error);
