#include "read/ftrace/line.h"

#include "base/text.h"
#include "read/ftrace/body.h"
#include "read/scan.h"
#include "read/sched-text.h"

#define MICROSECOND_NS 1000
#define DIGITS "0123456789"
/* Long durations are flagged with one of these. */
#define OVERHEAD_MARKS "+!#*@$"
#define MAX_NAME_BYTES 16
/* trace-cmd may put the name of an instance or of a file before that of the task. */
#define MAX_PREFIX_BYTES 128

static bool take_decimal(char **at, int64_t unit_ns, int64_t *value_ns)
{
	int64_t value;
	const char *end = st_text_parse_decimal(*at, unit_ns, &value);
	if (!end || value > ST_TIME_LIMIT_NS)
		return false;
	*at += end - *at;
	*value_ns = value;
	return true;
}

/* Consumes the blanks and the bar that end a column. */
static bool end_column(char **at, char *end)
{
	end = st_scan_blanks(end);
	if (*end == '|')
		*at = end + 1;
	return *end == '|';
}

/*
 * A task is "name-123", and its name can hold any character. This returns the first dash from
 * `from` on that digits and then a blank or the end follow, within `limit` bytes of `start`.
 */
static char *find_task_dash(const char *start, char *from, size_t limit)
{
	for (char *at = from; (at = strchr(at, '-')) && (size_t)(at - start) <= limit; at++) {
		const char *end = st_scan_digits(at + 1);
		if (end > at + 1 && (!*end || st_scan_is_blank(*end) || *end == '|'))
			return at;
	}
	return NULL;
}

static char *after_tid(char *dash)
{
	return st_scan_blanks(st_scan_digits(dash + 1));
}

static bool take_task(char *start, char *dash, StFtraceTask *task)
{
	char *digits = dash + 1;
	if (!st_scan_number(&digits, &task->tid))
		return false;
	*dash = '\0';
	task->name = start;
	return true;
}

/* The dash of the task at `start` that `sequel` follows; or NULL. An empty one is the line's end.
 */
static char *find_task(char *start, const char *sequel)
{
	for (char *dash = start; (dash = find_task_dash(start, dash, MAX_NAME_BYTES)); dash++) {
		char *after = after_tid(dash);
		if (*sequel ? st_scan_literal(&after, sequel) : !*after)
			return g_strstr_len(start, dash - start, "/* ") ? NULL : dash;
	}
	return NULL;
}

static bool take_duration(char **at, StFtraceLine *line)
{
	char *next = st_scan_blanks(*at);
	int64_t duration_ns = -1;
	if (*next && next[1] == ' ' && strchr(OVERHEAD_MARKS, *next))
		next = st_scan_blanks(next + 1);
	if (take_decimal(&next, MICROSECOND_NS, &duration_ns)) {
		next = st_scan_blanks(next);
		if (!st_scan_literal(&next, "us"))
			return false;
	}
	if (!end_column(at, next))
		return false;
	line->duration_ns = duration_ns;
	line->columns |= ST_FTRACE_HAS_DURATION;
	return true;
}

/* Such as "d.h1.": interrupts off, a wish to reschedule, in an interrupt, and one or two depths. */
static size_t count_flags(const char *text)
{
	static const char *const letters[] = {".dXDb", ".NnpLlBb", ".hHsZz", "." DIGITS "abcdef",
					      "." DIGITS "abcdef"};
	size_t count = 0;
	while (count < G_N_ELEMENTS(letters) && text[count] && strchr(letters[count], text[count]))
		count++;
	return count >= 3 && text[count] && strchr(" \t|" OVERHEAD_MARKS, text[count]) ? count : 0;
}

static bool take_flags(char **at, StFtraceLine *line)
{
	char *flags = st_scan_blanks(*at);
	size_t count = count_flags(flags);
	if (count) {
		line->context = st_sched_context_of_letters(flags, count);
		*at = flags + count;
	}
	return count;
}

/* Some kernels print no bar after the flags, and then a bar far to the right is the duration's. */
static void take_graph_flags(char **at, StFtraceLine *line)
{
	if (take_flags(at, line) && st_scan_blanks(*at) - *at <= 1)
		end_column(at, *at);
}

/* "a-1  =>  b-2" */
static bool parse_switch(char *start, StFtraceLine *line)
{
	char *dash = find_task(start, "=>");
	char *next = dash ? st_scan_blanks(after_tid(dash) + strlen("=>")) : NULL;
	char *next_dash = next ? find_task(next, "") : NULL;
	return next_dash && take_task(start, dash, &line->task) &&
	       take_task(next, next_dash, &line->next_task);
}

/* [TIME |] [RELATIVE us |] [CPU)] */
static char *take_time_and_cpu(char *at, StFtraceLine *line)
{
	int64_t number;
	char *next = st_scan_blanks(at);
	if (take_decimal(&next, ST_SECOND_NS, &number) && end_column(&at, next)) {
		line->time_ns = number;
		line->columns |= ST_FTRACE_HAS_TIME;
	}
	/* Unlike a duration, the time since the start of the trace has no decimals. */
	next = st_scan_blanks(at);
	char *cpu = next;
	if (st_scan_number(&next, &number) && st_scan_literal(&next, " us |")) {
		cpu = st_scan_blanks(next);
		char *digits_end = st_scan_digits(cpu);
		if (digits_end > cpu && *digits_end == ')' && !line->columns &&
		    number < ST_TIME_LIMIT_NS / MICROSECOND_NS) {
			line->time_ns = number * MICROSECOND_NS;
			line->columns |= ST_FTRACE_HAS_TIME;
		}
	}
	if (st_scan_number(&cpu, &number) && *cpu == ')') {
		line->cpu = number;
		line->columns |= ST_FTRACE_HAS_CPU;
		at = cpu + 1;
	}
	return at;
}

/* [TIME and CPU] [TASK |] [FLAGS |] [DURATION |] BODY */
static StFtraceKind parse_tracefs(char *text, StFtraceLine *line)
{
	char *at = take_time_and_cpu(text, line);
	char *start = st_scan_blanks(at), *dash = find_task(start, "|");
	if (dash) {
		at = after_tid(dash) + 1;
		line->columns |= take_task(start, dash, &line->task) ? ST_FTRACE_HAS_TASK : 0;
	} else if (parse_switch(start, line)) {
		return ST_FTRACE_SWITCH;
	}
	take_graph_flags(&at, line);
	take_duration(&at, line);
	return st_ftrace_parse_body(at, line);
}

/* "12.000345:"; "345us+:" in the latency format; or "12345:" in the unknown ticks of a counter. */
static bool take_event_time(char **at, StFtraceLine *line)
{
	char *start = st_scan_blanks(*at), *end = st_scan_digits(start);
	if (end == start)
		return false;
	bool is_latency = end[0] == 'u' && end[1] == 's';
	if (*end == '.' || is_latency) {
		end = start;
		if (!take_decimal(&end, is_latency ? MICROSECOND_NS : ST_SECOND_NS, &line->time_ns))
			return false;
	}
	if (is_latency)
		end += strlen("us") + strspn(end + strlen("us"), " " OVERHEAD_MARKS);
	if (*end != ':' || (end[1] && !st_scan_is_blank(end[1])))
		return false;
	/* The "(+120)" of `trace-cmd report --ts-diff`. */
	end = st_scan_blanks(end + 1);
	*at = st_scan_literal(&end, "(+") ? st_scan_word(end) : end;
	return true;
}

/* After a task: [(TGID)] "[CPU]" [FLAGS] TIME or, in the latency format, CPUFLAGS TIME. */
static bool take_event_columns(char **at, StFtraceLine *line)
{
	char *next = *at;
	if (*next == '(') {
		next += 1 + strspn(next + 1, " -" DIGITS);
		if (!st_scan_literal(&next, ")"))
			return false;
		next = st_scan_blanks(next);
	}
	bool has_brackets = st_scan_literal(&next, "[");
	if (!st_scan_number(&next, &line->cpu) || (has_brackets && !st_scan_literal(&next, "]")))
		return false;
	if (!(take_flags(&next, line) || has_brackets) || !take_event_time(&next, line))
		return false;
	*at = next;
	return true;
}

/* Tasks are aligned to the right, so one that ends too far from the margin has a prefix. */
static char *skip_instance(char *text, const char *dash)
{
	char *start = st_scan_blanks(text), *end = st_scan_word(start);
	bool is_prefix =
		start == text && end < dash && end[-1] == ':' && dash - end > MAX_NAME_BYTES / 2;
	return is_prefix ? st_scan_blanks(end) : start;
}

/* The columns of an event, in tracefs and in `trace-cmd report`. Returns what follows, or NULL. */
static char *take_report_columns(char *text, StFtraceLine *line)
{
	for (char *dash = text; (dash = find_task_dash(text, dash, MAX_PREFIX_BYTES)); dash++) {
		char *at = after_tid(dash);
		if (*at == '|')
			return NULL;
		line->time_ns = -1;
		if (take_event_columns(&at, line))
			return take_task(skip_instance(text, dash), dash, &line->task) ? at : NULL;
	}
	return NULL;
}

/* "callee <-caller" */
static bool is_function(const char *text)
{
	const char *arrow = strstr(text, " <-");
	return arrow && g_ascii_isgraph(arrow[strlen(" <-")]) &&
	       (text + strcspn(text, " (") == arrow || arrow[-1] == ']' || arrow[-1] == ')') &&
	       !memchr(text, ':', arrow - text);
}

static StFtraceKind parse_report(char *at, StFtraceLine *line)
{
	line->columns = ST_FTRACE_HAS_CPU | ST_FTRACE_HAS_TASK | ST_FTRACE_HAS_DURATION;
	line->columns |= line->time_ns >= 0 ? ST_FTRACE_HAS_TIME : 0;
	at = st_scan_blanks(at);
	if (st_scan_literal(&at, "funcgraph_") || st_scan_literal(&at, "fgraph_retaddr_")) {
		at = st_scan_blanks(st_scan_word(at));
		return take_duration(&at, line) ? st_ftrace_parse_body(at, line)
						: st_ftrace_parse_plain_call(at, line);
	}
	if (g_str_has_prefix(at, "function: ") || is_function(at))
		return ST_FTRACE_FUNCTION;
	bool is_cut = g_str_has_prefix("funcgraph_", at);
	return is_cut ? ST_FTRACE_OTHER : st_ftrace_parse_event(at, line);
}

/* "CPU:2 [LOST 11745 EVENTS]", and trace-cmd's "CPU:2 [11745 EVENTS DROPPED]". */
static StFtraceKind parse_loss(char *at, StFtraceLine *line)
{
	if (!st_scan_number(&at, &line->cpu) || !st_scan_literal(&at, " [") ||
	    !strstr(at, "EVENTS"))
		return ST_FTRACE_OTHER;
	st_scan_literal(&at, "LOST ");
	st_scan_number(&at, &line->lost);
	return ST_FTRACE_LOSS;
}

/* "entries-in-buffer/entries-written: 224/769   #P:2", or "latency: 0 us, #224/769, ... #P:2)". */
static StFtraceKind parse_header(char *text, StFtraceLine *line)
{
	if (g_str_equal(text, "# tracer: function"))
		return ST_FTRACE_FUNCTION;
	char *cpus = strstr(text, "#P:"), *kept_text = strstr(text, "written: ");
	if (!kept_text)
		kept_text = strstr(text, " us, #");
	if (!cpus || !kept_text)
		return ST_FTRACE_DECORATION;
	kept_text += strcspn(kept_text, DIGITS);
	cpus += strlen("#P:");
	int64_t kept, written;
	if (!st_scan_number(&kept_text, &kept) || !st_scan_literal(&kept_text, "/") ||
	    !st_scan_number(&kept_text, &written) || !st_scan_number(&cpus, &line->n_cpus) ||
	    written <= kept)
		return ST_FTRACE_DECORATION;
	line->lost = written - kept;
	return ST_FTRACE_OVERWRITTEN;
}

static bool is_decoration(char *at)
{
	if (st_scan_literal(&at, "cpus=") || st_scan_literal(&at, "version = ") ||
	    st_scan_literal(&at, "(Overruns: "))
		return true;
	if (st_scan_literal(&at, "CPU "))
		return g_str_has_suffix(at, " is empty");
	/* A duration of over a millisecond has the mark "#". */
	if (*at == '#')
		return !strstr(at, " us ") && !strstr(at, " us\t");
	return !at[strspn(at, "-")];
}

/* "<0>[  12.345678][ T42]", with or without the level and the caller; or a date in the brackets. */
static char *skip_log_time(char *text)
{
	char *at = st_scan_blanks(text);
	if (at[0] == '<' && g_ascii_isdigit(at[1]) && at[2] == '>')
		text = at += strlen("<0>");
	char *close = *at == '[' ? strchr(at, ']') : NULL;
	if (!close || at + strcspn(at, ".:") > close)
		return text;
	char *caller_close = close[1] == '[' ? strchr(close + 1, ']') : NULL;
	return caller_close ? caller_close + 1 : close + 1;
}

/* What dmesg, a console, syslog or the journal puts before a line. Its time is that of the dump. */
static char *skip_log_prefix(char *text)
{
	static const char tag[] = " kernel";
	char *start = skip_log_time(text);
	if (start == text && st_scan_is_blank(*text))
		return text;
	for (char *colon = start; *(colon += strcspn(colon, ":|")) == ':'; colon++) {
		if (colon[1] && colon[1] != ' ')
			continue;
		bool is_tag = colon - start >= (ptrdiff_t)strlen(tag) &&
			      g_str_has_prefix(colon - strlen(tag), tag);
		return is_tag ? skip_log_time(colon + 1) : start;
	}
	return start;
}

bool st_ftrace_line_is_logged(char *text)
{
	return skip_log_prefix(text) != text;
}

void st_ftrace_line_parse(char *text, StFtraceLine *line)
{
	static const StFtraceLine empty = {
		.time_ns = -1, .duration_ns = -1, .cpu = ST_ID_NONE, .task.tid = ST_ID_NONE};
	*line = empty;
	char *start = skip_log_prefix(text);
	char *at = st_scan_blanks(start);
	char *event;
	if (!g_ascii_isdigit(*at) && is_decoration(at)) {
		line->kind = parse_header(at, line);
	} else if (st_scan_literal(&at, "CPU:")) {
		line->kind = parse_loss(at, line);
	} else if ((event = take_report_columns(start, line))) {
		line->kind = parse_report(event, line);
	} else {
		*line = empty;
		line->kind = parse_tracefs(start, line);
	}
}
