#include "symbols/function.h"

#include "base/text.h"
#include "symbols/name.h"

size_t st_function_bare_length(const char *name)
{
	const char *at = strrchr(name, ')');
	for (int open = 0; at && at > name; at--) {
		open += (*at == ')') - (*at == '(');
		/* Brackets before "::" are a scope's, such as "(anonymous namespace)". */
		if (!open)
			return strstr(strrchr(at, ')'), "::") ? strlen(name) : (size_t)(at - name);
	}
	return strlen(name);
}

static bool matches_between(const char *const *globs, const char *start, const char *end)
{
	g_autofree char *text = g_strndup(start, end - start);
	return st_text_matches(globs, g_strchomp(text));
}

bool st_function_matches(const StFunction *function, const char *const *globs)
{
	const char *text = function->name;
	if (st_text_matches(globs, text) || st_text_matches(globs, function->short_name))
		return true;
	if (!*globs || !strchr(text, '('))
		return false;
	if (matches_between(globs, text, text + st_function_bare_length(text)))
		return true;

	g_auto(StName) name = {0};
	return st_name_parse_text(&name, text) && *name.parameters == '(' &&
	       (st_text_matches(globs, name.start) ||
		matches_between(globs, name.start, name.parameters) ||
		matches_between(globs, name.start, name.arguments));
}

int st_function_compare(const StFunction *a, const StFunction *b)
{
	int order = strcmp(a->name, b->name);
	if (!order)
		order = strcmp(a->binary, b->binary);
	if (!order)
		order = strcmp(a->file, b->file);
	if (!order)
		order = (a->line > b->line) - (a->line < b->line);
	return order ? order : strcmp(a->category, b->category);
}
