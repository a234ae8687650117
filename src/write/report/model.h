/* What a report says, whatever its format. */
#pragma once

#include "base/output.h"
#include "base/slots.h"
#include "model/event.h"
#include "write/names.h"
#include "write/report/histogram.h"

/* Those of calls, with those of timed calls in their midst; of samples; and of states. */
typedef enum {
	ST_FIGURE_CALLS,
	ST_FIGURE_TOTAL,
	ST_FIGURE_SELF,
	ST_FIGURE_MIN,
	ST_FIGURE_MAX,
	ST_FIGURE_MEAN,
	ST_FIGURE_P50,
	ST_FIGURE_P99,
	ST_FIGURE_UNTIMED,
	ST_FIGURE_SAMPLES,
	ST_FIGURE_SELF_SAMPLES,
	ST_FIGURE_SAMPLED_TOTAL,
	ST_FIGURE_SAMPLED_SELF,
	ST_FIGURE_RUNNING,
	ST_FIGURE_BLOCKED,
	ST_FIGURE_PREEMPTED,
	ST_FIGURE_SELF_RUNNING,
	ST_FIGURE_SELF_BLOCKED,
	ST_FIGURE_SELF_PREEMPTED,
	ST_FIGURES
} StFigure;

static inline bool st_figure_is_of_samples(StFigure figure)
{
	return figure >= ST_FIGURE_SAMPLES && figure <= ST_FIGURE_SAMPLED_SELF;
}

static inline bool st_figure_is_of_states(StFigure figure)
{
	return figure >= ST_FIGURE_RUNNING;
}

/* A figure that the trace cannot give. The others are never negative. */
#define ST_UNKNOWN (-1)

typedef struct {
	const char *key;   /* In JSON and CSV. */
	const char *param; /* In `sort` and `budgets`. */
	const char *heading;
	bool is_time;
} StFigureInfo;

extern const StFigureInfo st_figures[ST_FIGURES];
/* ST_FIGURES if there is none. */
StFigure st_figure_by_param(const char *param);

/* A function's figures; or, as a caller or callee, those of the calls between two functions. */
typedef struct {
	/* What each call updates comes first, to share cache lines. */
	StHistogram durations; /* Of the timed calls. */
	int64_t timed_ns;
	int64_t figures[ST_FIGURES];
	int64_t slowest_start_ns;
	const StTrack *slowest_track; /* NULL if no call was timed. */
	uint64_t last_sample;  /* A sample counts once, however often the function is in it. */
	int64_t n_with_states; /* The calls in which the thread's state is known throughout. */
	/* The earliest call that was cut and never seen to end, if `open_track` is set. */
	const StTrack *open_track;
	int64_t open_start_ns;
	int64_t innermost_since_ns; /* If it is its thread's innermost call; else INT64_MAX. */
	bool lacks_period;
	bool is_approximate;	      /* Its total includes a call that was not timed. */
	const StFunction *function;   /* NULL for a caller that is not in the trace. */
	GPtrArray *callers, *callees; /* Of StRow, for a function in `focus`. */
	const int64_t *baseline;      /* As stored there, or NULL. See st_baseline_figure(). */
} StRow;

/* The rows of the whole run, or of one thread. */
typedef struct {
	const StTrack *track;
	StSlots rows;	  /* By function. */
	GPtrArray *shown; /* In order; set by st_section_arrange(), like the counts. */
	size_t n_rows;
	int64_t calls, untimed, samples;
} StSection;

void st_section_init(StSection *section, const StTrack *track);
void st_section_clear(StSection *section);
/* Every row, in no order. */
GPtrArray *st_section_list(const StSection *section);

typedef struct StBaseline StBaseline;

typedef struct {
	const char *sort; /* A figure, "name" or "change". */
	bool has_focus;
	uint64_t top;
	const StBaseline *baseline; /* For the order "change". */
	StNamer *names;
} StArrangement;

void st_section_arrange(StSection *section, const StArrangement *arrangement);

typedef struct {
	const StRun *run;
	StSection *all;
	GPtrArray *threads; /* Of StSection, in order; NULL unless `per-thread`. */
	bool has_many_tracks, has_focus, has_states;
	StNamer *names;
	const StBaseline *baseline; /* Or NULL. */
	GPtrArray *failures;	    /* Of printable text; NULL without budgets. */
} StReport;

/* "1.500 us", or a bare count; "-" if unknown. Returns `text`. */
char *st_format_figure(char text[ST_PUT_MAX_BYTES + 1], int64_t value, bool is_ns);
/* From `before` to `after`: "+12.5%". Free it. */
char *st_format_change(int64_t before, int64_t after);

void st_report_write_table(StOutput *output, const StReport *report);
void st_report_write_csv(StOutput *output, const StReport *report);
void st_report_write_json(StOutput *output, const StReport *report);

/* What marks the JSON. Keys may be added to a version; none changes or goes. */
#define ST_REPORT_FORMAT "bt2-stacktrace-report"
#define ST_REPORT_VERSION 1
