#include "record/companion.h"

#include "model/schema.h"

static void copy_clock(StCtfTrace *trace, const StCapture *capture)
{
	if (capture->counter_trace)
		trace->state->frequency = capture->counter_trace->state->frequency;
	st_ctf_trace_set_origin(trace, capture->origin_ns);
}

bool st_companion_open(StCtfTrace *trace, const StCapture *capture, const char *name,
		       GError **error)
{
	g_autofree char *path = g_build_filename(capture->workspace->draft, name, NULL);
	StCtfOptions options = {capture->counts_instructions ? ST_CTF_CLOCK_INSTRUCTIONS
							     : ST_CTF_CLOCK_GIVEN_NS,
				capture->origin_ns, "\t" ST_ENV_COMPANION " = 1;\n"};
	if (!st_ctf_trace_open(trace, path, &options))
		return st_fail_errno(error, "cannot write %s/%s",
				     st_params_string(capture->params, "path"), name);
	copy_clock(trace, capture);
	return true;
}

void st_companion_close(StCtfTrace *trace, const StCapture *capture)
{
	copy_clock(trace, capture);
	g_autofree char *state = g_build_filename(trace->path, ".state", NULL);
	st_ctf_trace_close(trace);
	/* Only writers need it, and there will be no more. */
	unlink(state);
}

bool st_companion_write_incomplete(const StCapture *capture, GError **error)
{
	if (!capture->incomplete->len)
		return true;
	StCtfTrace trace;
	if (!st_companion_open(&trace, capture, "incomplete", error))
		return false;

	StCtfMoment now = st_ctf_trace_moment(capture->counter_trace);
	uint64_t time = capture->counts_instructions ? 0 : st_ctf_time_at(&now, capture->end_ns);
	StCtfStream stream = {.trace = &trace};
	st_ctf_stream_start(&stream, -1, -1, time);
	/* An event that finds no room is shown as a gap, which tells readers as much. */
	for (size_t i = 0; i < capture->incomplete->len; i++)
		ST_CTF_PUT(&stream, ST_CTF_INCOMPLETE, time,
			   {.text = capture->incomplete->pdata[i]});
	st_ctf_stream_close(&stream);
	st_companion_close(&trace, capture);
	return true;
}
