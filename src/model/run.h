/* What holds for a run as a whole, and above all what its recording lacks. */
#pragma once

#include "model/record.h"

/* Starts as zeros. */
typedef struct {
	StTimeUnit time_unit; /* Settled before the first event. */
	/* These are of the input, before selection. */
	bool has_events;
	int64_t first_ns; /* The first event's time, from which `begin` and `end` count. */

	/* The rest is known once the engine has finished. Until then, a writer must not read it. */
	int64_t last_ns;
	bool has_stacks;
	bool has_branches; /* Its calls are from an emulator or from trace hardware. */
	uint64_t gaps;
	uint64_t lost_records;
	bool interrupted;
	/*
	 * Two lists of sentences, without capitals and full stops. They are valid UTF-8, may hold
	 * anything else, and end with NULL; an empty list is NULL. `incomplete` says all that the
	 * recording lacks, its gaps too. Every output shows it, and the gate fails unless it is
	 * empty. `filtered` says which calls the recorder was asked to leave out.
	 */
	char **incomplete, **filtered;
} StRun;

/* How the sentence begins that counts the gaps. */
#define ST_GAPS_SENTENCE "calls are missing in "

void st_run_clear(StRun *run);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(StRun, st_run_clear)

/* For a finished run that has no states: how to get them, as a clause. */
const char *st_run_advise_on_states(const StRun *run);

/* Adds to one of the two lists. A repeated sentence stands once, and a list has at most 21. */
void st_run_add_sentence(char ***list, const char *sentence);

/* What an output tells its reader: lines that start "Incomplete: " or "Filtered: ". Free it. */
GStrv st_run_list_caveats(const StRun *run);
/* The same without the count of gaps, for an output that shows each gap in its place. */
GStrv st_run_list_caveats_but_gaps(const StRun *run);
