#include <inttypes.h>

#include "write/explain/formats.h"

/* Of a longer stack, the middle is left out. */
#define MAX_FRAMES 8

static const char *const state_words[ST_STATES] = {
	[ST_STATE_UNKNOWN] = "in",
	[ST_STATE_RUNNING] = "running",
	[ST_STATE_BLOCKED] = "blocked",
	[ST_STATE_PREEMPTED] = "pre-empted",
};

/* Without the blanks that align a column of durations. */
static const char *format_time(const StExplanation *explanation, char text[ST_PUT_MAX_BYTES + 1],
			       int64_t time_ns)
{
	bool has_clock = explanation->run->time_unit == ST_TIME_NS;
	*(has_clock ? st_put_duration : st_put_i64)(text, time_ns) = '\0';
	char *gap = strstr(g_strchug(text), "  ");
	if (gap)
		memmove(gap, gap + 1, strlen(gap));
	return text;
}

static void write_line(const StExplanation *explanation, unsigned level, const GString *line)
{
	g_autofree char *printable = st_text_printable(line->str);
	st_output_printf(explanation->output, "%*s%s\n", (int)level * 4, "", printable);
}

static void append_stack(const StExplanation *explanation, GString *line, const GPtrArray *stack)
{
	if (!stack->len)
		g_string_append_printf(line, "code that was not recorded%s",
				       explanation->has_selection ? " or not selected" : "");
	for (size_t i = 0; i < stack->len; i++) {
		bool is_shown = i < MAX_FRAMES / 2 || i + MAX_FRAMES / 2 >= stack->len;
		if (is_shown)
			g_string_append_printf(
				line, "%s%s", i ? " > " : "",
				st_function_name(stack->pdata[i], explanation->names));
		else if (i == MAX_FRAMES / 2)
			g_string_append(line, " > ...");
	}
}

static void describe_item(const StExplanation *explanation, GString *line,
			  const StAccountItem *item)
{
	/* The thread may not even have existed yet. */
	if (!item->state && !item->stack->len) {
		g_string_append_printf(line, "of which the %s shows nothing",
				       explanation->has_selection ? "selection" : "trace");
		return;
	}
	g_autofree char *wait = item->is_long_wait ? st_event_describe_wait(&item->wait) : NULL;
	if (wait)
		g_string_append_printf(line, "%s, in ", wait);
	else if (item->state == ST_STATE_BLOCKED)
		g_string_append(line, "blocked in short waits, in ");
	else
		g_string_append_printf(line, "%s%s ", state_words[item->state],
				       item->state ? " in" : "");
	append_stack(explanation, line, item->stack);
	if (wait && !item->wait.peer && g_strcmp0(item->wait.name, "interrupt") != 0)
		g_string_append(line, "; the waker is unknown");
}

static void write_account(const StExplanation *explanation, const StAccount *account,
			  unsigned level)
{
	char time[ST_PUT_MAX_BYTES + 1];
	g_autoptr(GString) line = g_string_new(NULL);
	for (size_t i = 0; i < account->items->len; i++) {
		const StAccountItem *item = account->items->pdata[i];
		g_string_printf(line, "%12s  ", format_time(explanation, time, item->duration_ns));
		describe_item(explanation, line, item);
		write_line(explanation, level, line);
		if (!item->waker)
			continue;
		g_autofree char *waker = st_track_title(item->waker->track);
		g_string_printf(line, "%14sMeanwhile, %s:", "", waker);
		write_line(explanation, level, line);
		write_account(explanation, item->waker, level + 1);

		int64_t late_ns = item->duration_ns - (item->waker->end_ns - item->waker->start_ns);
		g_string_printf(line, "%12s  from the wake-up until the waiter had a CPU",
				format_time(explanation, time, late_ns));
		if (late_ns > item->duration_ns / 20)
			write_line(explanation, level + 1, line);
	}
	g_string_printf(line, "%12s  in all the rest",
			format_time(explanation, time, account->rest_ns));
	if (account->rest_ns)
		write_line(explanation, level, line);
}

static void append_call(const StExplanation *explanation, GString *line, const StExplained *call)
{
	g_string_append(line, st_function_name(call->leave.function, explanation->names));
	for (size_t i = 0; i < call->entry.n_args; i++) {
		const StArg *arg = &call->entry.args[i];
		g_string_append_printf(line, "%s%s=", i ? ", " : "(", arg->name);
		st_arg_append_shown(line, arg);
	}
	g_string_append(line, call->entry.n_args ? ")" : "");
}

static void write_heading(const StExplanation *explanation, const StExplained *call)
{
	const StAccount *account = call->account;
	char time[ST_PUT_MAX_BYTES + 1];
	g_autoptr(GString) line = g_string_new(NULL);
	append_call(explanation, line, call);
	const char *bound = call->leave.begin == ST_SAMPLED ? "about " : "at least ";
	g_autofree char *thread = st_track_title(account->track);
	g_string_append_printf(
		line, " took %s%s in %s", st_event_is_timed(&call->leave) ? "" : bound,
		format_time(explanation, time, account->end_ns - account->start_ns), thread);
	/* As `begin` takes it. */
	*st_put_fixed(time, account->start_ns - explanation->run->first_ns, 9) = '\0';
	g_string_append_printf(line, ", from %ss", time);
	write_line(explanation, 0, line);

	g_string_truncate(line, 0);
	for (StState state = ST_STATE_RUNNING; state < ST_STATES; state++)
		if (account->times.ns[state])
			g_string_append_printf(
				line, "%s%s %s", line->len ? ", " : "  ", state_words[state],
				format_time(explanation, time, account->times.ns[state]));
	if (line->len && account->times.ns[ST_STATE_UNKNOWN])
		g_string_append_printf(
			line, ", in an unknown state %s",
			format_time(explanation, time, account->times.ns[ST_STATE_UNKNOWN]));
	if (line->len)
		write_line(explanation, 0, line);
}

void st_explanation_write_text(const StExplanation *explanation)
{
	const GPtrArray *calls = explanation->calls;
	for (size_t i = 0; i < calls->len; i++) {
		const StExplained *call = calls->pdata[i];
		write_heading(explanation, call);
		write_account(explanation, call->account, 0);
		st_output_puts(explanation->output, "\n");
	}
	if (calls->len < explanation->n_matched)
		st_output_printf(explanation->output,
				 "These are the slowest %u of %" PRIu64 " calls.\n", calls->len,
				 explanation->n_matched);
	if (explanation->run->time_unit != ST_TIME_NS)
		st_output_printf(explanation->output,
				 "The trace has no clock: times are counts of %s.\n",
				 st_time_unit_names[explanation->run->time_unit]);
	g_auto(GStrv) caveats = st_run_list_caveats(explanation->run);
	for (char **caveat = caveats; *caveat; caveat++) {
		g_autoptr(GString) line = g_string_append_c(g_string_new(*caveat), '.');
		write_line(explanation, 0, line);
	}
}
