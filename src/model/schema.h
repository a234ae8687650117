/*
 * The stacktrace:* events, as docs/events.md describes them: which field holds which part of a
 * record. Encoding and decoding both follow these tables.
 */
#pragma once

#include "model/record.h"

/* In the trace's environment. A change that older releases would misread raises the version. */
#define ST_ENV_FORMAT "stacktrace_format"
#define ST_FORMAT_VERSION 1
#define ST_ENV_CONTENT "stacktrace_content" /* "records" or "calls" */
#define ST_ENV_TIME_UNIT "stacktrace_time_unit"
/* Both are optional, and are StFeedInfo's `recording` and `is_companion`. */
#define ST_ENV_RECORDING "stacktrace_recording"
#define ST_ENV_COMPANION "stacktrace_companion"
/* `record` adds this one to each trace that it has made, LTTng's too: how many streams it has. */
#define ST_ENV_STREAMS "stacktrace_streams"
/* A user attribute, which saving as CTF drops: the filter is in this graph, and will sum up. */
#define ST_ATTRIBUTE_SUMMARIZED "stacktrace-summarized"
/* Two more: the source's `target-prefix` and `debug-info-dir`, which serve for naming too. */
#define ST_ATTRIBUTE_PREFIX "stacktrace-target-prefix"
#define ST_ATTRIBUTE_DIRECTORIES "stacktrace-debug-info-dir"

#define ST_EVENT_PREFIX "stacktrace:"

/* What an event holds besides its record. */
typedef struct {
	int64_t late_ns; /* How long before the event's own time it happened. */
	uint64_t depth;
	uint64_t self_ns;
	StHow begin; /* Of the call that an exit ends. */
} StExtras;

typedef enum {
	ST_FIELD_ID, /* int64_t; absent is ST_ID_NONE. */
	ST_FIELD_SIGNED,
	ST_FIELD_COUNT,
	ST_FIELD_ADDRESS,
	ST_FIELD_OFFSET, /* Absent is ST_MAP_WHOLE. */
	ST_FIELD_STRING,
	ST_FIELD_BYTES, /* An array of bytes, as a string of hex digits. No event of ours has one.
			 */
	ST_FIELD_WORD,	/* An enum, as one of `names`. */
	ST_FIELD_ENUMERATION, /* An enum, as an integer labelled with `names`. */
	ST_FIELD_ARGS,	      /* These three are at no offset. */
	ST_FIELD_FRAMES,
	ST_FIELD_ADDRESSES,
} StFieldType;

/* A row of a table, which ends with an empty row. */
typedef struct {
	const char *name;
	StFieldType type;
	size_t offset;
	bool is_extra;	/* The offset is in StExtras. */
	bool is_always; /* In the filter's events. Otherwise a field is left out when it is zero. */
	const char *const *names;
	size_t n_names;
} StField;

typedef struct {
	const char *name; /* After the prefix; NULL for a record that is no event of ours. */
	const StField *fields;
} StEventSchema;

/* An element of `args`, as the events have it. */
typedef struct {
	const char *name, *value;
	StArgWord type;
} StShownArg;

extern const StEventSchema st_schema_events[ST_RECORD_KINDS];
/* The members of an element of `args`, and of `frames`. */
extern const StField st_schema_arg[], st_schema_frame[];

/* The record of an event that has no fields. */
StRecord st_schema_blank_record(StRecordKind kind);
/* The ids that a packet's or an event's context may give. Of two names for one, the first counts.
 */
extern const StField st_schema_context[];
/* Returns false for a name that is not that of one of our records. */
bool st_schema_find_kind(const char *event_name, StRecordKind *kind);
