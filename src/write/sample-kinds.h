/* Notices when an aggregate adds up samples of different events, such as cycles and faults. */
#pragma once

#include "base/notes.h"
#include "model/event.h"

/* Starts as zeros. */
typedef struct {
	char *first, *other;
} StSampleKinds;

static inline void st_sample_kinds_clear(StSampleKinds *kinds)
{
	g_free(kinds->first);
	g_free(kinds->other);
}

static inline void st_sample_kinds_add(StSampleKinds *kinds, const StEvent *sample)
{
	if (!kinds->first)
		kinds->first = g_strdup(sample->name);
	else if (!kinds->other && !g_str_equal(kinds->first, sample->name))
		kinds->other = g_strdup(sample->name);
}

static inline void st_sample_kinds_explain(const StSampleKinds *kinds, StNotes *notes)
{
	if (kinds->other)
		st_notes_add(notes,
			     "samples of different events, such as %s and %s, are added up; choose "
			     "one with samples=\"%s\"",
			     kinds->first, kinds->other, kinds->first);
}
