#include "model/record.h"

const char *const st_how_names[ST_HOWS] = {
	[ST_SEEN] = "seen",	      [ST_INFERRED] = "inferred", [ST_UNWOUND] = "unwound",
	[ST_TAIL_CALL] = "tail call", [ST_CUT] = "cut",		  [ST_SAMPLED] = "sampled",
};

const char *const st_arg_type_names[ST_ARG_TYPES] = {
	[ST_ARG_TEXT] = "text",
	[ST_ARG_INTEGER] = "integer",
	[ST_ARG_REAL] = "real",
	[ST_ARG_LITERAL] = "literal",
};

const char *const st_branch_names[ST_BRANCH_KINDS] = {
	[ST_BRANCH_JUMP] = "jump",     [ST_BRANCH_CALL] = "call",
	[ST_BRANCH_RETURN] = "return", [ST_BRANCH_SYSCALL] = "syscall",
	[ST_BRANCH_SYSRET] = "sysret", [ST_BRANCH_INTERRUPT] = "interrupt",
	[ST_BRANCH_IRET] = "iret",     [ST_BRANCH_PAUSE] = "pause",
	[ST_BRANCH_RESUME] = "resume",
};

const char *const st_time_unit_names[ST_TIME_UNITS] = {
	[ST_TIME_NS] = "ns",
	[ST_TIME_INSTRUCTIONS] = "instructions",
	[ST_TIME_RECORDS] = "records",
};
