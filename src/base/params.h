/*
 * Parameters. One table for each component drives checking, defaults, help and command flags.
 * Every scalar may also be given as a string, and a single value where a list is expected.
 */
#pragma once

#include "base/error.h"

typedef enum {
	ST_PARAM_STRING,
	ST_PARAM_CHOICE,
	ST_PARAM_BOOL,
	ST_PARAM_COUNT,	   /* An integer from 0 to INT64_MAX. */
	ST_PARAM_ADDRESS,  /* Any 64 bits, signed or unsigned. */
	ST_PARAM_DURATION, /* "50us" */
	ST_PARAM_OFFSET,   /* A duration that may be negative, or an integer of nanoseconds. */
	ST_PARAM_STRINGS,  /* A list; integers become their decimal text. */
	ST_PARAM_MAPS,	   /* A list of maps; a bare string stands for a map's first field. */
} StParamType;

/* A row of a table, which ends with an empty row. */
typedef struct StParamSpec {
	const char *name;
	StParamType type;
	const char *fallback; /* The default, as a user would write it in a string; or NULL. */
	const char *help;
	const char *choices;		  /* ST_PARAM_CHOICE: "svg|folded". */
	const struct StParamSpec *fields; /* ST_PARAM_MAPS. */
	bool required;
} StParamSpec;

typedef struct StParams StParams;

/* `tables` ends with NULL. `given` is a dictionary (a{sv}) or NULL; a floating one is consumed. */
StParams *st_params_new(const StParamSpec *const *tables, GVariant *given, GError **error);
/* As `base`, which outlives it, but for the rows of `table`. `given` must be valid for those. */
StParams *st_params_override(const StParams *base, const StParamSpec *table, GVariant *given);
void st_params_free(StParams *params);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(StParams, st_params_free)

/* Asking for a name that is in no table is a bug. With no value: false, 0, NULL or empty. */
bool st_params_given(const StParams *params, const char *name);
bool st_params_bool(const StParams *params, const char *name);
/* Counts, addresses, and durations and offsets in nanoseconds. */
int64_t st_params_int(const StParams *params, const char *name);
const char *st_params_string(const StParams *params, const char *name);
/* The place of a choice's value among the table's `choices`, from 0. */
size_t st_params_choice(const StParams *params, const char *name);
/* Whether a string or choice equals `value`. */
bool st_params_is(const StParams *params, const char *name, const char *value);
/* Ends with NULL. */
const char *const *st_params_strings(const StParams *params, const char *name);
/* Of StParams. */
const GPtrArray *st_params_maps(const StParams *params, const char *name);

/* "STRING", "svg|folded", "[{path, address}]": what a row accepts. */
char *st_params_describe_type(const StParamSpec *spec);
void st_params_append_help(GString *out, const StParamSpec *table);
/* Appends `text` in lines of at most 78 columns, each after `indent` blanks. */
void st_params_append_wrapped(GString *out, const char *text, unsigned indent);
