/* How the events of one class become a record. Fields are found by name once, here. */
#pragma once

#include "glue.h"
#include "model/schema.h"
#include "read/lttng/cursor.h"

typedef enum {
	ST_ROLE_IGNORED,
	ST_ROLE_OURS,	  /* stacktrace:* */
	ST_ROLE_RUN,	  /* stacktrace:calls */
	ST_ROLE_FUNCTION, /* An entry, exit or jump from LTTng-UST. */
	ST_ROLE_STATE,	  /* An unload, a process's name, or a state dump's start. */
	ST_ROLE_BINARY,	  /* Its build id may follow, in an event of its own. */
	ST_ROLE_BUILD_ID,
	ST_ROLE_DUMP_END,
	ST_ROLE_MARK,
} StRole;

typedef enum {
	ST_STEP_UNSIGNED,
	ST_STEP_SIGNED,
	ST_STEP_STRING,
	ST_STEP_WORD,
	ST_STEP_ENUMERATION,
	ST_STEP_ARRAY,
} StStepKind;

typedef struct StStep {
	StStepKind kind;
	uint32_t member;
	size_t offset;
	const StField *field;
	struct StSteps *elements;
} StStep;

typedef struct StSteps {
	size_t count;
	StStep steps[32];
} StSteps;

typedef struct {
	const bt_event_class *event_class;
	StRole role;
	/* Each event overwrites the same fields, so the rest is set once. Offsets count from here.
	 */
	struct {
		StRecord record;
		StExtras extras;
		uint64_t has_build_id;
	} out;
	StSteps context, payload;
	bool has_cpu, has_tid;
	bool is_unwanted;	      /* A mark that selection will drop: only its time matters. */
	int64_t procname, debug_info; /* Members of the common context, or -1. */
	GArray *args, *frames;
} StPlan;

/* `pid` is for events that have none. `marks` are the globs of the other events to keep. */
StPlan *st_plan_new(const bt_event_class *event_class, int64_t pid, const char *const *marks);
void st_plan_free(StPlan *plan);

/* Fills `plan->out`, which then points into `event`. */
void st_plan_run(StPlan *plan, const bt_event *event);
/* The same for an ST_ROLE_FUNCTION event that source.stacktrace.lttng has made no message of. */
void st_plan_run_item(StPlan *plan, const StLttngItem *item);

/* The index of a structure's member of that name and type, or -1. `structure` may be NULL. */
int64_t st_plan_find_member(const bt_field_class *structure, const char *name,
			    bt_field_class_type type);
