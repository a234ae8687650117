/* The selection parameters, as questions about one track, CPU, function or time. */
#pragma once

#include "base/notes.h"
#include "base/params.h"
#include "base/slots.h"
#include "model/event.h"

typedef struct {
	bool is_root;	  /* By `functions`. */
	bool is_excluded; /* With all beneath it. */
	bool is_hidden;	  /* By `hide` or `images`. */
	bool is_judged;
} StVerdict;

typedef struct {
	const StParams *params;
	StSlots verdicts;
	GArray *cpu_ranges;
	bool needs_root;
	uint32_t max_depth;
	int64_t begin_ns, end_ns;
	bool begin_is_relative, end_is_relative;
} StCriteria;

/* Clear it after a failure too. */
bool st_criteria_init(StCriteria *criteria, const StParams *params, GError **error);
void st_criteria_clear(StCriteria *criteria);

/* Settles `begin_ns` and `end_ns`. */
void st_criteria_start(StCriteria *criteria, int64_t first_event_ns);
bool st_criteria_track(const StCriteria *criteria, const StTrack *track);
bool st_criteria_cpu(const StCriteria *criteria, int32_t cpu);
const StVerdict *st_criteria_function(StCriteria *criteria, const StFunction *function);

/* What came of a selection. */
typedef struct {
	bool lacks_cpus;			/* In its input. */
	bool has_stacks, has_marks, has_states; /* In its output. */
} StOutcome;

/* Tells the user of a parameter that cannot have done what was meant. */
void st_criteria_explain(const StCriteria *criteria, const StRun *run, StOutcome outcome,
			 StNotes *notes);
