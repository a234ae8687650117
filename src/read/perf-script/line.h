/* What a line of `perf script` that is not part of a stack says, whichever columns were chosen. */
#pragma once

#include "read/perf-script/head.h"

typedef enum {
	ST_SCRIPT_BRANCH,
	ST_SCRIPT_ERROR,   /* Of perf's decoder. */
	ST_SCRIPT_IGNORED, /* A comment, or an event that says nothing of calls. */
	ST_SCRIPT_NO_FLAGS,
	ST_SCRIPT_NO_TARGET,
	ST_SCRIPT_RECORD, /* One of the kernel's other records, such as PERF_RECORD_LOST. */
	ST_SCRIPT_OTHER,  /* The first line of a sample; or, unless its head is sure, any text. */
} StScriptKind;

typedef struct {
	uint64_t address, offset;
	bool has_offset;
	bool has_symbol_column;
	char *symbol, *binary; /* NULL is unknown. */
} StScriptPlace;

typedef struct {
	StScriptHead head;
	char *rest; /* After the head, with its leading blanks; or an error's reason. */

	StBranchKind branch; /* ST_BRANCH_KINDS when tracing only starts or stops. */
	bool starts, stops;
	StScriptPlace from, to;
} StScriptLine;

/* `line` points into `text`, which is changed only if it is a branch. */
StScriptKind st_script_parse(char *text, StScriptLine *line);
/* Reads "401150 symbol+0x1f (binary)". `text` is changed, unless it begins with no address. */
bool st_script_parse_place(char *text, StScriptPlace *place);
