/* What the browser knows of a run: its call tree in memory, and all its events in a call store. */
#pragma once

#include "write/figures.h"
#include "write/profiles.h"
#include "write/rollup.h"
#include "write/store/cursor.h"

/* A function's longest call. It counts even if an end was not seen: a hung call is the slowest. */
typedef struct {
	const StTrack *track; /* NULL if there is none. */
	int64_t start_ns, duration_ns;
	bool is_timed;
} StSlowest;

typedef struct {
	const StRun *run;
	StNamer *names;
	StWeight weight;
	StRollup *rollup;
	StStore *events;
	StStore *states; /* Again, so that a long call's waits are found without reading its calls.
			  */
	const StTrack *filter; /* The one thread that the user has chosen, or NULL. */

	/* Private. */
	StProfiles profiles;
	StTree slowest_index; /* A node for each track and function, whose number indexes `slowest`.
			       */
	GArray *slowest;
	StSlots slowest_anywhere; /* By function. */
} StBrowsed;

void st_browsed_init(StBrowsed *trace, const StWriterContext *context);
void st_browsed_clear(StBrowsed *trace);
bool st_browsed_put(StBrowsed *trace, const StEvent *event, GError **error);
bool st_browsed_finish(StBrowsed *trace, StNotes *notes, GError **error);

/* On the chosen thread, or on any. */
StSlowest st_browsed_find_slowest(const StBrowsed *trace, const StFunction *function);

/* A duration, with "~" unless `is_timed`. Returns `cell`. */
char *st_browsed_duration(const StBrowsed *trace, char cell[static ST_CELL_BYTES],
			  int64_t duration_ns, bool is_timed);
/* A moment as `begin` takes it: "0.002641662s". Returns `cell`. */
char *st_browsed_moment(const StBrowsed *trace, char cell[static ST_CELL_BYTES], int64_t time_ns);
/* These append printable text: "name=1, path="/a"", and a function's name. */
void st_browsed_append_args(GString *out, const StEvent *event);
void st_browsed_append_name(const StBrowsed *trace, GString *out, const StFunction *function);

static inline bool st_browsed_shortens(const StBrowsed *trace, const StFunction *function)
{
	return trace->names && !g_str_equal(function->short_name, function->name);
}
