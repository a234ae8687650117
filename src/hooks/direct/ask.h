/*
 * How the hooks learn what the user's globs mean for a binary. Names need a symbol table, a
 * demangler and perhaps DWARF, none of which belong in the traced program. So the hooks ask
 * `record` (record/answer.h), which writes the answer to a hidden file of the trace. Later
 * processes find that file, and need not ask again.
 */
#pragma once

#include <sys/stat.h>

#include "hooks/ctf/system.h"
#include "hooks/ctf/trace.h"
#include "hooks/direct/plan.h"

/* The options whose globs can match a function. */
typedef enum {
	ST_ROLE_ROOT, /* --functions */
	ST_ROLE_EXCLUDED,
	ST_ROLE_HIDDEN,
	ST_ROLE_TRIGGER,
	ST_ROLE_ARGUMENTS,
	ST_ROLE_PATCHED,
	ST_ROLES
} StRole;

typedef struct {
	uint64_t address; /* In the binary's own addresses. */
	uint32_t roles;	  /* A bit for each StRole. */
	/* How many bytes after this row the plan for each lies; 0 if there is none. */
	uint32_t plans[ST_PLAN_KINDS];
} StAnswerRow;

typedef struct {
	uint32_t given_roles; /* Those that have any glob. */
	uint32_t n_rows;
	StAnswerRow unlisted; /* It holds for every function that has no row. */
	StAnswerRow rows[];   /* By address. The plans follow. */
} StAnswer;

/*
 * The caller is shielded, and `path` is absolute. Returns NULL if `record` is absent or has died.
 * An answer stays mapped for good, and asking again for the same file gives the same one.
 */
const StAnswer *st_ask(const StCtfTrace *trace, const char *path);
/* Never NULL, even if `answer` is. It calls no other function. */
const StAnswerRow *st_answer_find(const StAnswer *answer, uint64_t address);

static inline const StPlan *st_answer_plan(const StAnswerRow *row, StPlanKind kind)
{
	return row->plans[kind] ? (const StPlan *)((const char *)row + row->plans[kind]) : NULL;
}

static inline bool st_has_role(uint32_t roles, StRole role)
{
	return roles >> role & 1;
}

static inline bool st_answer_has_glob(const StAnswer *answer, StRole role)
{
	return answer && st_has_role(answer->given_roles, role);
}

/* The rest is shared with `record`. */

#define ST_MAILBOX_FILE ".questions"

/*
 * An asker holds flock() on the file, writes `path`, raises `asked`, and waits until `answered`
 * equals it. Both are futexes. For as long as it answers, `record` holds an OFD lock on the file.
 */
typedef struct {
	_Atomic uint32_t asked, answered;
	char path[PATH_MAX];
} StMailbox;

#define ST_ANSWER_NAME_BYTES 96

/* The name of the answer's file, which differs once the binary is rebuilt. */
static inline void st_answer_name(const struct stat *binary, char name[ST_ANSWER_NAME_BYTES])
{
	const uint64_t parts[] = {binary->st_dev, binary->st_ino, binary->st_mtim.tv_sec,
				  binary->st_mtim.tv_nsec};
	StFixedText line = {name, name + ST_ANSWER_NAME_BYTES};
	st_line_add(&line, ".answer");
	for (size_t i = 0; i < sizeof parts / sizeof *parts; i++) {
		st_line_add(&line, "-");
		st_line_add_number(&line, parts[i], 0);
	}
}
