/* Turns the branches that perf decoded from a hardware trace into records, with perf's names. */
#pragma once

#include "read/perf-script/line.h"

typedef struct StScriptBranches StScriptBranches;

/* Free it with g_free(). */
StScriptBranches *st_script_branches_new(void);

/* Both take the time from the line's head, where the caller has put one if perf gave none. */
void st_script_branches_put(StScriptBranches *branches, StScriptLine *line, StCollector *collector);
void st_script_branches_put_error(StScriptBranches *branches, const StScriptLine *line,
				  StCollector *collector);
