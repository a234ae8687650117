/* One Perfetto trace. It lays events out on tracks, so that Perfetto nests them as they were. */
#pragma once

#include "base/notes.h"
#include "base/output.h"
#include "model/event.h"
#include "write/names.h"

typedef struct StPftrace StPftrace;

/* Perfetto has no negative times. This is what to add to those of a trace that starts then. */
int64_t st_pftrace_shift_ns(int64_t first_ns);

StPftrace *st_pftrace_new(StOutput *output, StTimeUnit time_unit, int64_t shift_ns, StNamer *names);
void st_pftrace_free(StPftrace *trace);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(StPftrace, st_pftrace_free)

/* Any event but a sample. A mark with no track is a line of a console file. */
void st_pftrace_put(StPftrace *trace, const StEvent *event);
/* Says what the recording lacks. */
void st_pftrace_put_caveats(StPftrace *trace, const StRun *run);
/* Every call has been left. */
void st_pftrace_finish(StPftrace *trace, StNotes *notes);
