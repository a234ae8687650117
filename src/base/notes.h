/*
 * Notes are the warnings and advice that a component prints on standard error when its run ends.
 * They never fail a run. What a recording lacks is not a note: a reader reports that with
 * st_record_incomplete(), so that the outputs and the gate learn of it.
 */
#pragma once

#include <glib.h>

typedef struct StNotes StNotes;

StNotes *st_notes_new(void);
/* Each line will begin with `subject`, which outlives the notes. */
StNotes *st_notes_new_about(const char *subject);
void st_notes_free(StNotes *notes);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(StNotes, st_notes_free)

/*
 * Adds one line: what happened, then the remedy. A repeated line is kept once. The text may hold
 * anything from a trace. With NULL `notes`, nothing happens.
 */
void st_notes_add(StNotes *notes, const char *format, ...) G_GNUC_PRINTF(2, 3);

/* Prints the lines that have not been printed yet. */
void st_notes_print(StNotes *notes);
