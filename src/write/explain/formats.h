/* An explanation as text for people, or as JSON. */
#pragma once

#include "write/explain/account.h"
#include "write/writer.h"

typedef struct {
	StEvent leave;
	uint64_t n_earlier; /* How many of its track's calls ended before it, at the same time. */
	StEvent entry;	    /* For its arguments. */
	void *entry_memory;
	StAccount *account;
} StExplained;

typedef struct {
	StOutput *output;
	const StRun *run;
	StNamer *names;
	const GPtrArray *calls; /* Of StExplained, slowest first. */
	uint64_t n_matched;
	bool has_selection;
} StExplanation;

void st_explanation_write_text(const StExplanation *explanation);
void st_explanation_write_json(const StExplanation *explanation);
