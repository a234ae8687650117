#include "model/record.h"

const char *const st_how_names[ST_HOWS] = {
	[ST_SEEN] = "seen",	      [ST_INFERRED] = "inferred", [ST_UNWOUND] = "unwound",
	[ST_TAIL_CALL] = "tail call", [ST_CUT] = "cut",		  [ST_SAMPLED] = "sampled",
};

const char *const st_call_kind_names[ST_CALL_KINDS] = {
	[ST_CALL_FUNCTION] = "function",
	[ST_CALL_SYSTEM] = "system call",
	[ST_CALL_INTERRUPT] = "interrupt",
	[ST_CALL_WAIT] = "wait",
};

const char *const st_state_names[ST_STATES] = {
	[ST_STATE_UNKNOWN] = "unknown",
	[ST_STATE_RUNNING] = "running",
	[ST_STATE_BLOCKED] = "blocked",
	[ST_STATE_PREEMPTED] = "preempted",
};

const char *const st_branch_names[ST_BRANCH_KINDS] = {
	[ST_BRANCH_JUMP] = "jump",     [ST_BRANCH_CALL] = "call",
	[ST_BRANCH_RETURN] = "return", [ST_BRANCH_SYSCALL] = "syscall",
	[ST_BRANCH_SYSRET] = "sysret", [ST_BRANCH_INTERRUPT] = "interrupt",
	[ST_BRANCH_IRET] = "iret",     [ST_BRANCH_PAUSE] = "pause",
	[ST_BRANCH_RESUME] = "resume", [ST_BRANCH_UNWIND] = "unwind",
	[ST_BRANCH_OPEN] = "open",
};

const char *const st_time_unit_names[ST_TIME_UNITS] = {
	[ST_TIME_NS] = "ns",
	[ST_TIME_INSTRUCTIONS] = "instructions",
	[ST_TIME_RECORDS] = "records",
};

void st_record_incomplete(StCollector *collector, int64_t time_ns, const char *format, ...)
{
	va_list args;
	va_start(args, format);
	g_autofree char *sentence = g_strdup_vprintf(format, args);
	va_end(args);
	st_record_put(collector, &(StRecord){ST_RECORD(ST_RECORD_INCOMPLETE, time_ns, ST_ID_NONE,
						       ST_ID_NONE, ST_ID_NONE),
					     .name = sentence});
}
