#include "read/ftrace/body.h"

#include "read/scan.h"

/* In a comment, "= 0x0" or "ret=0x0"; from trace-cmd, "(ret=0x0)". */
static void find_retval(char *tail, StFtraceLine *line)
{
	char *value = strstr(tail, "ret=");
	if (value)
		value += strlen("ret=");
	else if ((value = strstr(tail, "= ")))
		value += strlen("= ");
	else
		return;
	char *end = strstr(value, " */");
	if (!end)
		end = strchr(value, ')');
	if (end) {
		*end = '\0';
		line->retval = value;
	}
}

/* Moves past "name" or "name [module]". Returns the name's end, where the caller must end it. */
static char *take_function(char **at, StFtraceLine *line)
{
	char *end = *at;
	while (g_ascii_isalnum(*end) || *end == '_' || *end == '.' || *end == '$')
		end++;
	line->name = end > *at ? *at : NULL;
	*at = end;
	char *close = end[0] == ' ' && end[1] == '[' ? strchr(end, ']') : NULL;
	if (close) {
		*close = '\0';
		line->module = end + 2;
		*at = close + 1;
	}
	return end;
}

static StFtraceKind parse_exit(char *at, StFtraceLine *line)
{
	at = st_scan_blanks(at);
	if (!*at)
		return ST_FTRACE_EXIT;
	if (*at != '/' && *at != '(')
		return ST_FTRACE_OTHER;

	char *end = NULL;
	if (st_scan_literal(&at, "/* "))
		end = take_function(&at, line);
	/* A name that no blank follows was cut short, or is "ret=". */
	bool is_named = end && *end == ' ';
	find_retval(is_named || !line->name ? at : (char *)line->name, line);
	if (is_named)
		*end = '\0';
	else
		line->name = NULL;
	return ST_FTRACE_EXIT;
}

StFtraceKind st_ftrace_parse_event(char *text, StFtraceLine *line)
{
	char *end = text;
	while (g_ascii_isalnum(*end) || *end == '_')
		end++;
	bool is_named = end > text && *end == ':';
	line->name = is_named ? text : "print";
	line->arguments = is_named ? st_scan_blanks(end + 1) : text;
	if (is_named)
		*end = '\0';
	return ST_FTRACE_EVENT;
}

static char *closing_parenthesis(char *open)
{
	for (unsigned depth = 0; *open; open++)
		if (*open == '(')
			depth++;
		else if (*open == ')' && !--depth)
			return open;
	return NULL;
}

StFtraceKind st_ftrace_parse_body(char *text, StFtraceLine *line)
{
	char *at = st_scan_blanks(text);
	line->indent = (int32_t)(at - text);
	if (*at == '}')
		return parse_exit(at + 1, line);
	if (st_scan_literal(&at, "==========>"))
		return ST_FTRACE_INTERRUPT;
	if (st_scan_literal(&at, "<=========="))
		return ST_FTRACE_DECORATION;
	if (line->columns && st_scan_literal(&at, "/* ")) {
		if (g_str_has_suffix(at, " */"))
			at[strlen(at) - strlen(" */")] = '\0';
		return st_ftrace_parse_event(at, line);
	}

	char *end = take_function(&at, line);
	char *close = line->name && *at == '(' ? closing_parenthesis(at) : NULL;
	if (!close)
		return ST_FTRACE_OTHER;
	char *tail = st_scan_blanks(close + 1);
	/* trace-cmd puts the caller before the brace. */
	if (g_str_has_prefix(tail, "/* <-") && strstr(tail, "*/"))
		tail = st_scan_blanks(strstr(tail, "*/") + strlen("*/"));
	if ((*tail != '{' && *tail != ';') || !strchr("/(", *st_scan_blanks(tail + 1)))
		return ST_FTRACE_OTHER;
	line->arguments = close > at + 1 ? at + 1 : NULL;
	*end = *close = '\0';
	if (*tail == '{')
		return ST_FTRACE_ENTRY;
	if (tail[1])
		find_retval(tail, line);
	return ST_FTRACE_LEAF;
}

StFtraceKind st_ftrace_parse_plain_call(char *text, StFtraceLine *line)
{
	bool is_entry = st_scan_literal(&text, "--> ");
	if (!is_entry && !st_scan_literal(&text, "<-- "))
		return ST_FTRACE_OTHER;
	char *end = take_function(&text, line);
	int64_t depth;
	if (!line->name || !st_scan_literal(&text, " (") || !st_scan_number(&text, &depth))
		return ST_FTRACE_OTHER;
	*end = '\0';
	line->indent = (int32_t)MIN(depth, ST_MAX_DEPTH);
	const char *from = strstr(text, "start: "), *to = strstr(text, "end: ");
	if (from && to) {
		uint64_t duration_ns = g_ascii_strtoull(to + strlen("end: "), NULL, 16) -
				       g_ascii_strtoull(from + strlen("start: "), NULL, 16);
		line->duration_ns = duration_ns < ST_TIME_LIMIT_NS ? (int64_t)duration_ns : -1;
	}
	return is_entry ? ST_FTRACE_ENTRY : ST_FTRACE_EXIT;
}
