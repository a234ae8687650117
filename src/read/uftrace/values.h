/* The payloads of uftrace's records, as the arguments that `uftrace replay` would show. */
#pragma once

#include "read/uftrace/space.h"
#include "read/uftrace/spec.h"

/* Holds the arguments of one record; the next one reuses its memory. */
typedef struct {
	GArray *args;
	GString *text; /* The values that are text, each with its terminator. */
	size_t count;  /* Of `args` that are in use. */
} StUftraceValues;

void st_uftrace_values_init(StUftraceValues *values);
void st_uftrace_values_clear(StUftraceValues *values);

/* Both consume `payload`, without its last padding, and give `record` its arguments. */
void st_uftrace_values_read_call(StUftraceValues *values, const GArray *specs,
				 StUftraceSpace *space, StBytes *payload, StRecord *record);
void st_uftrace_values_read_event(StUftraceValues *values, uint64_t id, unsigned word_bytes,
				  StUftraceSpace *space, StBytes *payload, StRecord *record);
