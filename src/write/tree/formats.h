/* The two formats of the call tree. The writer decides which lines there are, and in what order. */
#pragma once

#include "write/rollup.h"
#include "write/writer.h"

typedef struct {
	StOutput *output;
	const StRun *run;
	StNamer *names;
	StWeight weight;
	bool is_inverted, has_focus;
	bool has_calls; /* Otherwise the stacks are those of samples or of waits. */
	int64_t total;	/* Of all stacks. */

	/* The formats' own. */
	uint32_t depth; /* Of the line before. */
	bool has_untimed;
} StTreeSheet;

/* A row; or, without a name, the sum of `n_omitted` siblings that are too small or too deep. */
typedef struct {
	StRollupRow row;
	uint32_t n_omitted;
} StTreeLine;

typedef struct {
	void (*begin)(StTreeSheet *sheet);
	void (*put)(StTreeSheet *sheet, const StTreeLine *line);
	void (*end)(StTreeSheet *sheet);
} StTreeFormat;

extern const StTreeFormat st_tree_text, st_tree_json;
