/* The environment variables that steer the direct hooks. docs/direct.md describes the first four.
 */
#pragma once

#define ST_DIRECT_LIBRARY "libbt2-stacktrace-direct.so"

#define ST_VARIABLE_OUTPUT "BT2_STACKTRACE_OUTPUT"
#define ST_VARIABLE_MIN_DURATION "BT2_STACKTRACE_MIN_DURATION"
#define ST_VARIABLE_MAX_DEPTH "BT2_STACKTRACE_MAX_DEPTH"
#define ST_VARIABLE_FLIGHT_RECORDER "BT2_STACKTRACE_FLIGHT_RECORDER"

/* The rest are for `record` alone. It has made the trace, and will move it to this path.
 */
#define ST_VARIABLE_RECORD "BT2_STACKTRACE_RECORD"
/* If set: ask `record` about the functions of each binary; keep only roots and all beneath them. */
#define ST_VARIABLE_ASKS "BT2_STACKTRACE_ASKS"
#define ST_VARIABLE_NEEDS_ROOT "BT2_STACKTRACE_NEEDS_ROOT"
/* If set: another tracer records marks, which must find the coroutine that made them. */
#define ST_VARIABLE_MARKS "BT2_STACKTRACE_MARKS"
#define ST_VARIABLE_TRIGGER_DURATION "BT2_STACKTRACE_TRIGGER_DURATION"
#define ST_VARIABLE_TRIGGER_COUNT "BT2_STACKTRACE_TRIGGER_COUNT"
