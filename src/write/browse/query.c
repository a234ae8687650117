#include "write/browse/query.h"

#include <string.h>

typedef struct {
	bool is_known, matches;
} Verdict;

void st_query_init(StQuery *query, const char *text)
{
	query->text = g_string_new(text);
	st_slots_init(&query->verdicts, sizeof(Verdict), NULL);
}

void st_query_clear(StQuery *query)
{
	g_string_free(query->text, TRUE);
	st_slots_clear(&query->verdicts);
}

bool st_query_matches(const StQuery *query, const char *text)
{
	const char *wanted = query->text->str;
	return strpbrk(wanted, G_CSET_A_2_Z) ? strstr(text, wanted) : strcasestr(text, wanted);
}

/* The types in a hint are no part of the name. */
bool st_query_matches_function(StQuery *query, const StFunction *function, StNamer *names)
{
	Verdict *verdict = st_slots_get(&query->verdicts, function->index);
	if (G_UNLIKELY(!verdict->is_known))
		*verdict = (Verdict){true, st_query_matches(query, names ? function->short_name
									 : function->name)};
	return verdict->matches;
}
