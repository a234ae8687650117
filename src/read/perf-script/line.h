/* One line of `perf script`, whichever of its columns were chosen. */
#pragma once

#include "model/record.h"

typedef enum {
	ST_SCRIPT_BRANCH,
	ST_SCRIPT_ERROR,   /* Of perf's decoder. */
	ST_SCRIPT_IGNORED, /* Blank, a comment, or an event that says nothing of calls. */
	ST_SCRIPT_NO_FLAGS,
	ST_SCRIPT_NO_TARGET,
	ST_SCRIPT_UNKNOWN,
} StScriptKind;

typedef struct {
	uint64_t address, offset;
	bool has_offset;
	char *symbol, *binary; /* NULL is unknown. */
} StScriptPlace;

typedef struct {
	int64_t pid, tid, cpu, time_ns;
	bool has_time, has_symbols;
	const char *comm; /* Or NULL. */

	StBranchKind branch; /* ST_BRANCH_KINDS when tracing only starts or stops. */
	bool starts, stops;
	StScriptPlace from, to;

	const char *reason; /* Of an error. */
} StScriptLine;

/* `text` is changed, and `line` points into it. */
StScriptKind st_script_parse(char *text, StScriptLine *line);
