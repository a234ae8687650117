/* How `record` knows the program's descendants. */
#pragma once

/* Holds the path of an empty file that is the recording's own. */
#define ST_MARK_VARIABLE "BT2_STACKTRACE_RECORDING"
