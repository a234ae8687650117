#include <inttypes.h>

#include "write/explain/formats.h"
#include "write/json.h"

static void write_text(StOutput *output, const char *key, const char *text)
{
	st_output_printf(output, "\"%s\": ", key);
	if (text)
		st_output_json(output, text);
	else
		st_output_puts(output, "null");
	st_output_puts(output, ", ");
}

static void write_account(const StExplanation *explanation, const StAccount *account, int level);

static void write_item(const StExplanation *explanation, const StAccountItem *item, int level)
{
	StOutput *output = explanation->output;
	st_output_printf(output, "\n%*s{\"state\": \"%s\", \"duration\": %" PRId64 ", \"stack\": [",
			 2 * level, "", st_state_names[item->state], item->duration_ns);
	for (size_t i = 0; i < item->stack->len; i++) {
		st_output_puts(output, i ? ", " : "");
		st_output_json(output, st_function_name(item->stack->pdata[i], explanation->names));
	}
	st_output_puts(output, "]");
	if (item->is_long_wait) {
		st_output_puts(output, ", ");
		write_text(output, "cause", item->wait.name);
		st_output_puts(output, item->waker ? "\"waker\": {" : "\"waker\": null");
	}
	if (item->waker)
		write_account(explanation, item->waker, level);
	st_output_puts(output, "}");
}

/* The rest of an object that is open. */
static void write_account(const StExplanation *explanation, const StAccount *account, int level)
{
	StOutput *output = explanation->output;
	g_autofree char *label = st_track_label(account->track);
	st_output_printf(output, "\"thread\": %d, ", account->track->id);
	write_text(output, "thread_name", label);
	st_output_printf(output, "\"start\": %" PRId64 ", \"duration\": %" PRId64 ", ",
			 account->start_ns - explanation->run->first_ns,
			 account->end_ns - account->start_ns);
	for (StState state = 0; state < ST_STATES; state++)
		st_output_printf(output, "\"%s\": %" PRId64 ", ", st_state_names[state],
				 account->times.ns[state]);
	st_output_printf(output, "\"rest\": %" PRId64 ", \"parts\": [", account->rest_ns);
	for (size_t i = 0; i < account->items->len; i++) {
		st_output_puts(output, i ? "," : "");
		write_item(explanation, account->items->pdata[i], level + 1);
	}
	st_output_puts(output, "]}");
}

static void write_call(const StExplanation *explanation, const StExplained *call)
{
	StOutput *output = explanation->output;
	st_output_puts(output, "\n    {");
	write_text(output, "name", st_function_name(call->leave.function, explanation->names));
	write_text(output, "begin", st_how_names[call->leave.begin]);
	write_text(output, "end", st_how_names[call->leave.end]);
	st_output_puts(output, "\"args\": {");
	for (size_t i = 0; i < call->entry.n_args; i++) {
		st_output_puts(output, i ? ", " : "");
		st_output_json(output, call->entry.args[i].name);
		st_output_puts(output, ": ");
		st_json_write_value(output, &call->entry.args[i]);
	}
	st_output_puts(output, "}, ");
	write_account(explanation, call->account, 2);
}

void st_explanation_write_json(const StExplanation *explanation)
{
	StOutput *output = explanation->output;
	const StRun *run = explanation->run;
	st_output_printf(output,
			 "{\n  \"format\": \"bt2-stacktrace-explain\", \"version\": 1,\n"
			 "  \"time_unit\": \"%s\", \"origin\": \"%" PRId64
			 "\", \"matched\": %" PRIu64 ",\n",
			 st_time_unit_names[run->time_unit], run->first_ns, explanation->n_matched);
	st_json_write_caveats(output, run);
	st_output_puts(output, "  \"calls\": [");
	for (size_t i = 0; i < explanation->calls->len; i++) {
		st_output_puts(output, i ? "," : "");
		write_call(explanation, explanation->calls->pdata[i]);
	}
	st_output_puts(output, "\n  ]\n}\n");
}
