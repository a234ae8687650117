/*
 * There are two layouts: the kernel's own, and that of libtraceevent's plugin.
 *
 *   prev_comm=a prev_pid=1 prev_prio=120 prev_state=S ==> next_comm=b next_pid=2 next_prio=120
 *   a:1 [120] S ==> b:2 [120]
 *
 *   comm=b pid=2 prio=120 target_cpu=000
 *   b:2 [120] CPU:000
 *
 * A name can hold any character, so each thread is read from its end.
 */
#include "read/sched-text.h"

#include "read/scan.h"

/* Reads "NAME" `before_tid` "TID" `after_tid`, with the last `after_tid` in `text`. */
static bool parse_thread(char *text, const char *before_tid, const char *after_tid,
			 StSchedThread *thread)
{
	char *end = g_strrstr(text, after_tid);
	if (!end)
		return false;
	*end = '\0';
	char *name_end = g_strrstr(g_strchomp(text), before_tid);
	char *digits = name_end ? name_end + strlen(before_tid) : NULL;
	if (!digits || !st_scan_number(&digits, &thread->tid) || *digits || thread->tid > INT32_MAX)
		return false;
	*name_end = '\0';
	thread->name = g_strchomp(text);
	return true;
}

/* The plugin's letters are those of an old kernel, so it swaps X and Z, and prints I as W. */
static StState parse_state(const char *text)
{
	if (g_ascii_isdigit(*text))
		return st_sched_state_of_number(g_ascii_strtoull(text, NULL, 0));
	if (*text == 'R')
		return ST_STATE_PREEMPTED;
	return strpbrk(text, "XZx") || !g_ascii_isalpha(*text) ? ST_STATE_UNKNOWN
							       : ST_STATE_BLOCKED;
}

/* `trace-cmd report -R` prints the kernel's layout with no arrow. */
static bool parse_kernels_switch(char *text, StSchedEvent *event)
{
	char *state = g_strrstr(text, "prev_state=");
	char *next = state ? strstr(state, "next_comm=") : NULL;
	if (!next)
		return false;
	*state = '\0';
	state += strlen("prev_state=");
	char *state_end = st_scan_word(state);
	if (state_end >= next)
		return false;
	*state_end = '\0';
	event->state = parse_state(state);
	return parse_thread(text, "prev_pid=", "prev_prio=", &event->from) &&
	       parse_thread(next + strlen("next_comm="), "next_pid=", "next_prio=", &event->to);
}

static bool parse_switch(char *text, StSchedEvent *event)
{
	if (st_scan_literal(&text, "prev_comm="))
		return parse_kernels_switch(text, event);
	/* The true arrow comes after a priority and a state. */
	char *priority_end = strchr(text, ']');
	char *arrow = priority_end ? strstr(priority_end, "==>") : NULL;
	if (!arrow)
		return false;
	*arrow = '\0';
	event->state = parse_state(st_scan_blanks(strrchr(text, ']') + 1));
	return parse_thread(text, ":", "[", &event->from) &&
	       parse_thread(st_scan_blanks(arrow + strlen("==>")), ":", "[", &event->to);
}

bool st_sched_parse_fields(char *text, StSchedEvent *event)
{
	text = st_scan_blanks(text);
	event->to = ST_SCHED_NO_THREAD;
	if (event->kind == ST_SCHED_SWITCH)
		return parse_switch(text, event);
	if (st_scan_literal(&text, "comm="))
		return parse_thread(text, "pid=", "prio=", &event->to);
	return parse_thread(text, ":", "[", &event->to);
}

StSchedContext st_sched_context_of_letters(const char *flags, size_t length)
{
	enum { INTERRUPT_COLUMN = 2 };
	if (length <= INTERRUPT_COLUMN)
		return ST_SCHED_IN_UNKNOWN;
	return flags[INTERRUPT_COLUMN] == '.' ? ST_SCHED_IN_THREAD : ST_SCHED_IN_INTERRUPT;
}
