/* What the user searches for: a part of a name. Case counts only if the query has a capital. */
#pragma once

#include "base/slots.h"
#include "write/names.h"

typedef struct {
	GString *text;
	StSlots verdicts; /* By function. */
} StQuery;

void st_query_init(StQuery *query, const char *text);
void st_query_clear(StQuery *query);
bool st_query_matches(const StQuery *query, const char *text);
bool st_query_matches_function(StQuery *query, const StFunction *function, StNamer *names);
