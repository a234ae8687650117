/*
 * The columns with which `perf script` begins an event's line. Each of them is optional:
 *
 *   COMM  PID/TID or TID  [CPU]  MISC  DATE TIME-OF-DAY  SECONDS:  PERIOD  EVENT:
 *
 * A thread's name can look like any of the others, so they are found from the time or the event.
 */
#pragma once

#include "model/record.h"

typedef struct {
	int64_t pid, tid, cpu; /* ST_ID_NONE if missing. */
	bool has_time;
	int64_t time_ns;
	uint64_t period; /* 0 if missing. */
	char comm[64];	 /* "" if missing. */
	char event[256]; /* Without its colon: "cycles:u", "PERF_RECORD_LOST"; or "". */
} StScriptHead;

/*
 * Reads the columns from `text` up to at most `end`, and returns what follows them, with the blanks
 * before it. `text` is not changed. Any line fits: with no time and no event, it is all a thread.
 */
char *st_script_head_parse(char *text, const char *end, StScriptHead *head);

/* Whether the line is surely perf's. */
static inline bool st_script_head_is_sure(const StScriptHead *head)
{
	return head->has_time || (*head->event && head->tid != ST_ID_NONE);
}

/* Reads an id, which perf prints as -1 when it is unknown. Returns its end, or NULL. */
char *st_script_parse_id(char *at, int64_t *id);
/* Reads seconds with decimals. Returns their end, or NULL. */
const char *st_script_parse_time(const char *at, int64_t *time_ns);
