/* Prints the lines of the call trace, which docs/outputs.md describes. */
#pragma once

#include "write/writer.h"

typedef struct {
	StEvent event;
	/* An entry whose call had nothing inside, and has ended. */
	bool is_leaf;
	StHow end;
	int64_t duration_ns;
	uint64_t repeats;
	const StArg *results;
	size_t n_results;
	const char *track_name; /* As it was at the event. */
} StLine;

typedef struct StLayout StLayout;

StLayout *st_layout_new(const StWriterContext *context);
void st_layout_free(StLayout *layout);

void st_layout_put(StLayout *layout, const StLine *line);
/* Prints the stacks that were still open. */
void st_layout_finish(StLayout *layout);
