/* A step between the engine and a writer: events in, events out. */
#pragma once

#include "base/params.h"
#include "model/event.h"

typedef struct StStage StStage;
struct StStage {
	StConsumer consumer;
	StConsumer *next;
	/* Time has reached `now_ns`. Returns the time of the oldest event still held. May be NULL.
	 */
	int64_t (*advance)(StStage *stage, int64_t now_ns);
	/* Puts what is held. May be NULL. */
	void (*finish)(StStage *stage);
	void (*free)(StStage *stage);
};

/* Drops the samples and marks whose names the parameters `samples` and `marks` do not match. */
StStage *st_instants_new(const StParams *params, StNotes *notes, StConsumer *next);
/* Gives `frames` to the entries, or the marks, that match. */
StStage *st_backtrace_new(const char *const *globs, StEventKind kind, StConsumer *next);
/* Merges consecutive samples into calls. */
StStage *st_sampled_new(StNotes *notes, StConsumer *next);
/*
 * Drops short calls, and their marks unless it `keeps_marks` or a mark has a backtrace. Depths and
 * self times are right again only after st_select_new().
 */
StStage *st_duration_new(int64_t min_ns, bool keeps_marks, StConsumer *next);
/* Replaces the functions that share a short name with one function of that name. */
StStage *st_merge_names_new(StConsumer *next);

extern const StParamSpec st_select_params[];
/* Whether `params` selects anything. */
bool st_select_is_active(const StParams *params);
/* The rest of st_select_params. */
StStage *st_select_new(const StParams *params, StNotes *notes, const StRun *run, StConsumer *next,
		       GError **error);

typedef struct {
	int64_t begin_ns, end_ns; /* INT64_MIN and INT64_MAX where there is no limit. */
} StTimeWindow;

/* The times of `begin` and `end`, once the run has had its first event. */
StTimeWindow st_select_find_window(StStage *stage);
