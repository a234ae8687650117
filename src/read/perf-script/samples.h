/*
 * Turns the samples and the other records that `perf script` printed into ours. A sample with a
 * place stays a sample, and a tracepoint with none becomes a mark. The scheduler's events also give
 * states.
 */
#pragma once

#include "read/perf-script/line.h"
#include "read/reader.h"
#include "read/text-frames.h"

typedef struct {
	StScriptHead head;
	char *fields; /* What a tracepoint printed; or "". */
	StTextFrames frames;
	const char *problem;
} StScriptSample;

/* The first event's line decides whether the text has times. If it has none, events are counted. */
typedef struct {
	StReader *reader;
	bool has_begun;
	int64_t now_ns;
} StScriptClock;

/* Gives `head` the time of its event. */
void st_script_clock_tick(StScriptClock *clock, StScriptHead *head);

typedef struct StScriptSamples StScriptSamples;

/* `events` holds globs, or is empty for all events. The arguments outlive the result. */
StScriptSamples *st_script_samples_new(StScriptClock *clock, const char *const *events,
				       const char *path);
void st_script_samples_free(StScriptSamples *samples);

/* The text has branches, whose calls samples would only blur; so only `events` are read now. */
void st_script_samples_yield(StScriptSamples *samples);
void st_script_samples_put(StScriptSamples *samples, StScriptSample *sample,
			   StCollector *collector);
/* Takes a line of the kind ST_SCRIPT_RECORD. Returns whether it said anything of use. */
bool st_script_samples_put_record(StScriptSamples *samples, StScriptLine *line,
				  StCollector *collector);
/* Adds notes. Returns false if there were only samples with no place. */
bool st_script_samples_finish(const StScriptSamples *samples, const char *input_name,
			      StNotes *notes);
